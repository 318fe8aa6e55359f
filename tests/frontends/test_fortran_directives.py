"""OpenMP and other directives, awake or dormant."""

import pytest

from fortran_reading import read, routine
from hotloop.ir.nest import Team

LOOP = "do i = 1, n\nt = y(i)\nx(i) = t\nend do"


def nest_of(folder, body, *where, declarations="", count=1):
    return read(folder, routine(body, declarations), *where, flags=["-fopenmp"], count=count)


def test_a_parallel_loop_has_its_directives_in_its_span(tmp_path):
    opening, end = (
        "  !$omp parallel do private(t) &\n  !$omp& reduction(+:w)",
        "!$omp end parallel do",
    )
    body = f"{opening}\ndo i = 1, n\nt = y(i)\nw = w + t\nend do\n{end}"
    nest = nest_of(tmp_path, f"w = 0\n{body}\nx(1) = w")
    assert nest.text(nest.nest.span) == body
    assert list(map(nest.text, nest.nest.directives)) == [opening, end]
    assert (nest.nest.is_threaded, nest.nest.shared_sums) == (True, {nest["w"].key})
    assert not nest.reasons
    assert not nest.nest.in_parallel_region


def test_fixed_form_directives(tmp_path):
    code = (
        "      SUBROUTINE S(X)\n      REAL X(9)\nC$OMP PARALLEL DO\nC$OMP& PRIVATE(T)\n"
        "      DO 1 I = 1, 9\n      T = I\n    1 X(I) = T\n      END\n"
    )
    nest = read(tmp_path, code, name="a.f")
    assert list(map(nest.text, nest.nest.directives)) == ["C$OMP PARALLEL DO\nC$OMP& PRIVATE(T)"]
    assert not nest.reasons


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (f"!$omp parallel do lastprivate(t)\n{LOOP}", "has `!$omp parallel do lastprivate(t)`"),
        (f"!$omp parallel do firstprivate(t)\n{LOOP}", "writes `t`, which is `firstprivate`"),
        (
            f"!$omp parallel do private(t)\n{LOOP}\ny(1) = t",
            "makes `t` private, whose value may be used afterwards",
        ),
        (f"!$omp do\n{LOOP}", "has `!$omp do`, and is not one of a parallel region's own loops"),
        (f"!$acc parallel loop\n{LOOP}", "has `!$acc parallel loop`"),
        (f"!$acc kernels\n{LOOP}\n!$acc end kernels", "lies under `!$acc kernels`"),
        (
            "!$omp parallel workshare\nx = y\n!$omp end parallel workshare",
            "lies under `!$omp parallel workshare`",
        ),
        ("do i = 1, n\n!$omp atomic\nt = t + 1\nend do", "has `!$omp atomic`"),
        (
            "do i = 1, n\n!$ t = 1\nx(i) = 0\nend do",
            "has a statement on line 5 that only some builds compile",
        ),
        ("do i = 1, n\nx(i) = own\nend do", "uses `own`, of which each thread has its own"),
    ],
)
def test_obstacles(tmp_path, body, reason):
    declarations = "common /c/ own\n!$omp threadprivate(/c/)" * ("own" in body)
    assert nest_of(tmp_path, body, declarations=declarations).reasons[0] == reason


@pytest.mark.parametrize(("clause", "is_free"), [("", True), ("collapse(2)", False)])
def test_an_inner_loop_of_a_parallel_one(tmp_path, clause, is_free):
    body = f"!$omp parallel do {clause}\ndo j = 1, n\ndo i = 1, n\na(i,j) = 0\nend do\nend do"
    nest = nest_of(tmp_path, body, 0, 0)
    assert (nest.nest.in_parallel_region, not nest.reasons) == (True, is_free)


@pytest.mark.parametrize("clause", ["", "nowait"])
def test_loops_that_a_team_shares_out(tmp_path, clause):
    loops = f"!$omp do\n{LOOP}\n!$omp end do {clause}\n!$omp do\n{LOOP}"
    nest = nest_of(tmp_path, f"!$omp parallel private(t)\n{loops}\n!$omp end parallel", count=2)
    assert (nest.nest.team, nest.reasons) == (Team(needs_barrier=bool(clause)), [])
    assert nest.text(nest.nest.span) == loops


@pytest.mark.parametrize(
    ("inside", "reason"),
    [
        (
            "t = 1\n!$omp do\ndo i = 1, n\nx(i) = t\nend do",
            "reads `t`, of which each thread of the region has its own",
        ),
        (
            f"!$omp do\n{LOOP}\nprint *, t",
            "writes `t`, which is private to each thread and may be used afterwards",
        ),
    ],
)
def test_a_team_must_agree(tmp_path, inside, reason):
    body = f"!$omp parallel private(t)\n{inside}\n!$omp end parallel"
    assert nest_of(tmp_path, body).reasons == [reason]


def test_a_work_array_that_is_private_to_two_loops(tmp_path):
    loop = "!$omp parallel do private(w)\ndo i = 1, n\nw = y(i)\nx(i) = w(1) * w(2)\nend do\n"
    nest = nest_of(tmp_path, loop * 2, declarations="real :: w(2)")
    assert (nest["w"].live_after, nest.reasons) == (False, [])


def test_a_pure_procedure_gets_no_threads(tmp_path):
    code = "pure subroutine s(x)\nreal, intent(out) :: x(9)\nx = 0\nend"
    assert read(tmp_path, code).nest.in_parallel_region
