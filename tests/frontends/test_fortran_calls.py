"""What calls in a loop do, and what the calls of a loop's procedure say about its arguments."""

import pytest

from fortran_reading import read, reader_of, routine, view
from hotloop.ir.variables import Storage

HELPERS = """\
subroutine axpy(m, f, p, q)
  real(8) :: f, p(*), q(*)
  do l = 1, m
    q(l) = q(l) + f * p(l)
  end do
end
subroutine corner(p, rows)
  integer :: rows
  real(8) :: p(rows, *)
  p(1, 2) = 0
end
subroutine square(v, r)
  real(8) :: v, r
  r = v
  r = r * v
end
subroutine tally(v)
  real(8) :: v, total
  save total
  total = total + v
end
subroutine roomy(v)
  real(8) :: v, work(300, 300)
  work(1, 1) = v
  v = 2 * work(1, 1)
end
real(8) function scaled(v)
  real(8) :: v, gain
  common /c/ gain
  scaled = gain * v
end
real(8) function noisy(v)
  real(8) :: v
  print *, v
  noisy = v
end
"""


def calling(folder, statement, declarations=""):
    code = routine(f"do j = 1, n\n{statement}\nend do", f"real(8) :: scaled, noisy\n{declarations}")
    return view(reader_of(folder, {"a.f90": code, "helpers.f90": HELPERS}), "s")


@pytest.mark.parametrize(
    ("statement", "effects"),
    [
        ("call axpy(n, t, x, a(1,j))", {"read x[c]", "read a[j][c]", "write a[j][c]"}),
        ("call axpy(n, t, x, a(2:,j))", {"read x[c]", "read a[j][c+1]", "write a[j][c+1]"}),
        ("call axpy(n, t, a, x)", {"read a[?][?]", "read x[c]", "write x[c]"}),
        ("call axpy(int(t), t, x, a(1,j))", {"read x[?]", "read a[?][?]", "write a[?][?]"}),
        ("call corner(a(j,j), n)", {"write a[j+1][j]"}),
        ("call corner(a(j,j), 2)", {"write a[?][?]"}),
    ],
)
def test_arrays_that_are_passed(tmp_path, statement, effects):
    nest = calling(tmp_path, statement)
    assert (nest.effects, nest.reasons) == (effects, [])


def test_a_row_is_copied_in_and_out(tmp_path):
    assert "write a[c+1][j]" in calling(tmp_path, "call axpy(n, t, a(j,:), x)").effects


def test_a_scalar_result_is_private(tmp_path):
    nest = calling(tmp_path, "call square(x(j), t)\ny(j) = t")
    assert [one.variable.text for one in nest.model.footprints] == ["x", "y"]


def test_a_callees_common_variable_is_the_callers(tmp_path):
    nest = calling(tmp_path, "y(j) = scaled(x(j))", "real(8) :: factor\ncommon /c/ factor")
    assert nest.effects == {"read factor"}


@pytest.mark.parametrize(
    ("statement", "declarations", "reason"),
    [
        ("y(j) = noisy(t)", "", "calls `noisy`, which does input or output"),
        (
            "call roomy(t)",
            "",
            "calls `roomy`, which has the large array `work`, which threads might share",
        ),
        ("call tally(t)", "", "calls `tally`, which keeps `total` from one call to the next"),
        (
            "w(1) = j\nw(2) = scaled(t)",
            "real :: w(2)\ncommon /c/ w",
            "`w` and `gain` may be two names for the same memory",
        ),
        (
            "v(j) = w(1)",
            "real :: v(9), w(9)\nequivalence (v(2), w)",
            "`v` and `w` may be two names for the same memory",
        ),
        ("y(j) = f(t)", "f(t) = t + j", "calls `f`, which uses the counter `j` unseen"),
    ],
)
def test_what_is_refused(tmp_path, statement, declarations, reason):
    assert calling(tmp_path, statement, declarations).reasons == [reason]


def test_a_statement_function(tmp_path):
    nest = calling(tmp_path, "y(j) = f(j + 1)", "f(i) = t * x(i)")
    assert (nest.effects, nest.reasons) == ({"read t", "read x[j+1]"}, [])
    assert nest["t"].live_after


def test_a_generic_with_assumed_shape_and_derived_types(tmp_path):
    code = """\
module m
  type grid
    integer :: n
    real, allocatable :: u(:,:)
  end type
  interface clear
    module procedure clear_column, clear_vector
  end interface
contains
  subroutine clear_column(g, j)
    type(grid) :: g
    g%u(1:g%n, j) = 0
  end subroutine
  subroutine clear_vector(v)
    real :: v(0:)
    do i = 1, size(v) - 1
      v(i) = 0
    end do
  end subroutine
  subroutine s(mesh, a)
    type(grid) :: mesh
    real :: a(9,9)
    do k = 1, 9
      call clear(mesh, j=k)
      call clear(a(k,:))
    end do
  end subroutine
end module
"""
    nest = read(tmp_path, code)
    assert nest.effects == {"read mesh%n", "write mesh%u[k][c]", "write a[c+1][k]"}
    assert not nest.model.dependences


KERNEL = """\
module kernels
  real(8) :: field(9)
  type pair
    real(8), allocatable :: u(:), v(:)
  end type
contains
  subroutine s(n, x, y)
    real(8) :: x(n), y(n)
    do i = 1, n
      x(i) = y(i) + field(i)
    end do
  end subroutine
  subroutine relay(p, q)
    real(8) :: p(9), q(9)
    call s(9, p, q)
  end subroutine
end module
"""


def storage_with(folder, calls, is_whole=True):
    main = (
        "use kernels\ntype(pair) :: g(2)\nreal(8), target :: a(9), b(9)\n"
        f"real(8), pointer :: r(:)\n{calls}\nend"
    )
    nest = view(reader_of(folder, {"k.f90": KERNEL, "main.f90": main}, is_whole=is_whole), "s")
    pairs = nest.model.guard.overlaps.pairs
    return {"-".join(sorted(one.footprint.variable.text for one in pair)) for pair in pairs}


@pytest.mark.parametrize(
    ("calls", "tested"),
    [
        ("call s(9, a, b)\ncall relay(b, field)", set()),
        ("call s(9, g(1)%u, g(k)%v)", set()),
        ("call s(9, a, a + 1)", set()),
        ("call s(9, a, b)\ncall relay(a, a)", {"x-y"}),
        ("call s(9, g(1)%u, g(k)%u)", {"x-y"}),
        ("call s(y=a, x=field, n=9)", {"field-x"}),
        ("call s(9, r, b)", {"x-y"}),
        ("call s(9, a, b)\ncall other(relay)", {"field-x", "x-y"}),
        ("call s(9, a, b)\n!$ call s(9, a, a)", {"field-x", "x-y"}),
    ],
)
def test_arguments_are_apart_only_if_every_call_shows_it(tmp_path, calls, tested):
    if "relay" not in calls.replace("(relay)", ""):
        calls += "\ncall relay(a, b)"
    assert storage_with(tmp_path, calls) == tested


def test_a_library_may_be_called_with_anything(tmp_path):
    assert storage_with(tmp_path, "call relay(a, b)", is_whole=False) == {"field-x", "x-y"}


@pytest.mark.parametrize(
    ("c_code", "is_in_module", "is_called"),
    [
        ("void t_(); /* s_ */", False, False),
        ("void s_();", False, True),
        ("#define F(a, b) a##b\nvoid F(s, _)();", False, True),
        ("#if N > 1100\nvoid s_();\n#endif", False, True),
        ("#error unreadable", False, True),
        ("void s_();", True, False),
        ("void __kernels_MOD_s();", True, True),
        ('void other() __asm__("kernels_mp_s_");', True, True),
    ],
)
def test_c_may_call_the_procedures_that_it_names(tmp_path, c_code, is_in_module, is_called):
    main = "real(8) :: a(2,2), b(2,2), x(2), y(2)\ncall s(2, a, b, x, y)\nend"
    code = routine("x = y")
    if is_in_module:
        code, main = f"module kernels\ncontains\n{code}\nend module", f"use kernels\n{main}"
    files = {"a.f90": code, "main.f90": main, "glue.c": c_code}
    storage = Storage.PARAMETER if is_called else Storage.RESTRICT
    assert view(reader_of(tmp_path, files), "s")["x"].storage is storage


def test_a_bound_that_a_store_could_reach_is_an_invariant(tmp_path):
    nest = read(tmp_path, "subroutine s(n, m)\ninteger m(*)\ndo i = 1, n\nm(i) = 0\nend do\nend")
    assert [one.text for one in nest.nest.invariants] == ["n"]


def test_a_work_array_may_be_passed_as_two_types(tmp_path):
    code = "subroutine s(m, x)\ndimension m(9), x(9)\ndo i = 1, 9\nx(i) = m(i)\nend do\nend"
    nest = read(tmp_path, code)
    assert not nest.nest.typed_aliasing
    assert nest.model.guard.overlaps.pairs


def test_a_source_that_another_includes_may_mean_two_things(tmp_path):
    code = "#ifndef AT\n#define AT(j) j\n#endif\n" + routine("do j = 1, n\ny(AT(j)) = y(j)\nend do")
    other = '#define s shifted\n#define AT(j) j + 1\n#include "a.F90"\n'
    nest = view(reader_of(tmp_path, {"a.F90": code, "b.F90": other}), "s").nest
    assert "built twice" in nest.obstacles[0].reason


OPTIONS = """\
module m
  integer :: width
  type tool
  contains
    procedure, nopass :: grow
  end type
contains
  integer function grow(k)
    k = k + 1
    grow = k
  end function
  real function wide(v)
    wide = v * width
  end function
  subroutine clear(v, k, w)
    real :: v(:)
    integer, optional :: k
    real, optional :: w(:)
    if (present(k)) v(1:k) = 0
    if (present(w)) v(1) = w(1)
  end subroutine
end module
subroutine scale(k)
  k = k / 2
end subroutine
subroutine s(a, n, k, w, it)
  use m, only: tool, wide, clear, columns => width
  type(tool) :: it
  real :: a(n,n)
  integer, optional :: k
  real, optional :: w(:)
  {}
end subroutine
"""


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("call clear(a(:,j), k)", "k"),
        ("call clear(a(:,j), w=w)", "w"),
        ("if (t > 0 .or. w(j) > 0) a(1,j) = 0", "w"),
        ("a(1,j) = merge(w(j), 1., present(w))", "w"),
    ],
)
def test_a_guard_asks_whether_what_the_loop_may_skip_is_there(tmp_path, statement, name):
    nest = read(tmp_path, OPTIONS.format(f"do j = 1, n\n{statement}\nend do"))
    tests = list(map(nest.show, nest.model.guard.tests))
    assert next(one for one in tests if name in one) == f"merge(1,0,present({name}))-1 == 0"


@pytest.mark.parametrize("statement", ["call scale(n)", "j = it%grow(n)"])
def test_a_bound_that_a_callee_changes_is_asked_for(tmp_path, statement):
    nest = read(tmp_path, OPTIONS.format(f"{statement}\na = 0"))
    assert nest.bounds("a") == ["1, size(a,2)", "1, size(a,1)"]


def test_a_callees_variable_has_the_name_that_the_caller_gives_it(tmp_path):
    body = "width = 3\ndo j = 1, n\nt = wide(1.)\na(1:columns,j) = t\nend do"
    assert read(tmp_path, OPTIONS.format(body)).loops[1] == "ii=1; columns-ii >= 0; 1"
