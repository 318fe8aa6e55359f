"""Declarations, the shapes of arrays, and array syntax."""

import pytest

from fortran_reading import read, reader_of, routine, view
from hotloop.ir.nest import Branch, Loop, Statement, walk_nodes
from hotloop.ir.variables import Step, Storage


@pytest.mark.parametrize(
    ("declaration", "before", "bounds"),
    [
        ("real :: u(-1:n+2, m)", "", ["1, m", "-1, n+4"]),
        ("real :: u(-1:n+2, m)", "n = n - 1", ["1, m", "-1, size(u,1)"]),
        ("real :: u(n, m)", "call q(m)", ["1, size(u,2)", "1, n"]),
        ("real :: u(n, 1)", "", ["1, ?", "1, n"]),
        ("real :: u(0:, :)", "", ["1, size(u,2)", "0, size(u,1)"]),
        ("real, pointer :: u(:,:)", "", ["lbound(u,2), size(u,2)", "lbound(u,1), size(u,1)"]),
    ],
)
def test_bounds(tmp_path, declaration, before, bounds):
    code = f"subroutine s(u, n, m)\n{declaration}\n{before}\ndo i = 1, 2\nu(i,i) = 0\nend do\nend"
    nest = read(tmp_path, code)
    assert nest.bounds("u") == bounds
    assert nest.model.actions


@pytest.mark.parametrize(
    ("declarations", "flags", "size", "spelling"),
    [
        ("use iso_fortran_env, only: wp => real64\nreal(wp) :: u(9)", [], 8, "real(wp)"),
        ("parameter (k = selected_real_kind(r=300))\nreal(kind=k) u(9)", [], 8, "real(kind=k)"),
        ("double precision u(9)", [], 8, "double precision"),
        ("complex*16 u(9)", [], 16, "complex*16"),
        ("dimension u(9)", ["-fdefault-real-8"], 8, "real"),
        ("integer u(9)", ["-fdefault-integer-8"], 8, "integer"),
        ("use m, only: u", [], 8, "real(kind=kind(u))"),
        ("use m, only: u => v, dp", [], 8, "real(dp)"),
    ],
)
def test_kinds(tmp_path, declarations, flags, size, spelling):
    module = "module m\ninteger, parameter :: dp = kind(1d0)\nreal(dp) :: u(9), v(9)\nend module\n"
    code = f"{module}subroutine s\n{declarations}\ndo i = 1, 9\nu(i) = 0\nend do\nend"
    type_ = read(tmp_path, code, flags=flags)["u"].type
    assert (type_.size, type_.spelling) == (size, spelling)


def test_a_name_from_a_module_without_source_is_never_guessed(tmp_path):
    files = {
        "m.f90": "module m\nreal(8) :: gain\nend module",
        "a.f90": "subroutine s(x)\nuse m\nreal x(9)\ndo i = 1, 9\nx(i) = sqrt(gain)\nend do\nend",
    }
    reader = reader_of(tmp_path, files, unlisted=["m.f90"])
    assert view(reader, "s").reasons == ["uses `gain`, whose declaration could not be read"]


TYPES = """\
module m
  type cell
    real :: x, v(3)
    real, allocatable :: u(:)
    real, pointer :: q(:)
  end type
  type(cell), allocatable :: p(:)
  type(cell) :: g
contains
  subroutine s(k)
    do i = 1, 9
      {}
    end do
  end subroutine
end module
"""


@pytest.mark.parametrize(
    ("target", "pattern", "steps", "has_own_rows"),
    [
        ("p(i)%x", "p({0})%x", [Step.NESTED], False),
        ("p(i)%v(2)", "p({0})%v({1})", [Step.NESTED] * 2, False),
        ("p(i)%u(2)", "p({0})%u({1})", [Step.TABLE, Step.NESTED], True),
        ("p(i)%q(2)", "p({0})%q({1})", [Step.TABLE, Step.NESTED], False),
        ("p(k)%u(i)", "p(k)%u({0})", [Step.NESTED], False),
        ("g%u(i)", "g%u({0})", [Step.NESTED], False),
    ],
)
def test_components(tmp_path, target, pattern, steps, has_own_rows):
    nest = read(tmp_path, TYPES.format(f"{target} = 1"))
    (array,) = (one for one in nest.nest.variables.values() if one.axes)
    assert (array.pattern, [axis.step for axis in array.axes]) == (pattern, steps)
    assert array.has_own_rows == has_own_rows
    assert nest.model.actions


def test_an_associate_name_may_be_its_selector(tmp_path):
    body = "associate (c => a(:,1))\ndo i = 1, n\nc(i) = a(i,2)\nend do\nend associate"
    nest = read(tmp_path, routine(body))
    assert (nest["c"].storage, nest.reasons) == (Storage.POINTER, [])
    assert nest.model.guard.overlaps.pairs


def test_an_allocatable_under_a_test_is_asked_whether_it_is_there(tmp_path):
    body = "do i = 1, n\nif (x(i) > 0) w(i,1) = 1\nend do\nprint *, w"
    nest = read(tmp_path, routine(body, "real, allocatable :: w(:,:)"))
    assert nest.show(nest.model.guard.tests[1]) == "merge(1,0,allocated(w))-1 == 0"


def test_an_array_assignment_becomes_loops(tmp_path):
    nest = read(tmp_path, routine("a(2:n-1,:) = t * abs(b(3:n,n:1:-1)) + x(k)"))
    assert nest.loops == ["jj=1; -jj+n >= 0; 1", "ii=2; -ii+n-1 >= 0; 1"]
    assert nest.elements == ["a[jj][ii]", "b[-jj+n+1][ii+1]", "x[k]"]
    (section,) = nest.references("b")
    assert (section.is_implied, nest.text(section.span)) == (True, "b(3:n,n:1:-1)")
    assert not nest.references("x")[0].is_implied
    assert len(nest.model.actions) == 1


@pytest.mark.parametrize(
    ("statement", "is_loop"),
    [
        ("x(1:n-1) = x(2:n)", True),
        ("x(2:n) = x(1:n-1)", False),
        ("x(n:2:-1) = x(n-1:1:-1)", True),
        ("x = x(n:1:-1)", False),
        ("x = x / x(1)", False),
        ("x(2:) = x(2:) / x(1)", True),
        ("x = x / sum(y)", False),
        ("a(:,j) = a(:,j) - a(:,k)", True),
        ("a(k+1:,j) = a(k+1:,j) - a(k+1:,k) * a(k,j)", True),
        ("a(:,j) = a(j,:)", False),
        ("a(2:,:n-1) = a(:n-1,2:)", True),
        ("a(:n-1,2:) = a(2:,:n-1)", False),
        ("a = transpose(b)", False),
        ("x = y(int(x))", False),
        ("x(1:2) = [t, t]", False),
        ("where (x(2:) > 0) x(:n-1) = 0", False),
    ],
)
def test_loops_must_mean_what_the_whole_statement_does(tmp_path, statement, is_loop):
    nest = read(tmp_path, routine(statement))
    assert type(nest.nest.body[0]) is (Loop if is_loop else Statement)
    assert not nest.reasons


def test_a_sections_bound_is_exact_even_where_it_seems_empty(tmp_path):
    nest = read(tmp_path, routine("w(0:k/2) = 0", "real :: w(0:9)"))
    assert list(map(nest.show, nest.nest.body[0].facts)) == ["k >= 0"]


def test_a_public_type_of_a_private_module(tmp_path):
    module = "module m\nprivate\ntype, public :: box\nreal :: u(9)\nend type\nend module\n"
    nest = read(tmp_path, f"{module}subroutine s(b)\nuse m\ntype(box) :: b\nb%u = 0\nend")
    assert (nest.elements, nest.reasons) == (["b%u[ii]"], [])


def test_where(tmp_path):
    body = "where (x > 0)\ny = x\nelsewhere (y > 1)\ny = 1\nelsewhere\nx = y\nend where"
    nest = read(tmp_path, routine(body))
    first, second = (node for node in walk_nodes(nest.nest.body) if isinstance(node, Branch))
    assert (nest.text(first.span), first.otherwise, len(second.otherwise)) == (body, (second,), 1)
    assert len(nest.model.actions) == 1


def test_an_allocatable_must_have_the_shape_of_its_value_already(tmp_path):
    code = routine("w = x\nw = 2 * w\nw = cshift(x, 1)", "real(8), allocatable :: w(:)")
    reader = reader_of(tmp_path, {"a.f90": code})
    nest = view(reader, "s")
    assert nest.facts == {"merge(1,0,allocated(w))-1 == 0", "-n+size(w,1,kind=8) == 0"}
    assert nest.model.guard.is_needed
    assert not view(reader, "s", 1).facts
    assert view(reader, "s", 2).reasons == ["may give `w` another shape"]


def test_a_reduction_names_what_it_reads(tmp_path):
    nest = read(tmp_path, routine("do j = 1, n\nx(j) = sum(2 * a(2:,j) * y(2:))\nend do"))
    assert nest.effects == {"read a[j][c+2]", "read y[c+2]"}
    assert not any(
        getattr(part, "operator", "") == "*" and part.span for part in nest.expressions()
    )
    assert not nest.model.dependences
