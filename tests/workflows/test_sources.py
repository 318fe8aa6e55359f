from pathlib import Path

import pytest

from hotloop.measure.program import Program, Target
from hotloop.workflows.common.sources import Sources


def test_a_recursive_function_gets_no_large_locals(tmp_path):
    (tmp_path / "main.c").write_text("""
    void odd(int);
    void leaf(void) {}
    void even(int n) { leaf(); if (n) odd(n - 1); }
    void odd(int n) { even(n - 1); }
    int main(void) { even(4); }""")
    with Program(Target(tmp_path, (Path("main.c"),), is_only_read=True)) as program:
        sources = Sources(program)
        functions = sources.functions_in([Path("main.c")])
        tight = {one.name for one in functions if sources.forbids_large_locals(one)}
    assert tight == {"even", "odd"}


@pytest.mark.parametrize(
    ("header", "flags", "is_tight"),
    [("time.h", (), False), ("pthread.h", (), True), ("pthread.h", ("-fopenmp",), False)],
)
def test_fortran_that_threads_of_c_may_enter_gets_no_large_locals(
    tmp_path, header, flags, is_tight
):
    (tmp_path / "main.c").write_text(
        f"#include <{header}>\nvoid work_(void);\nint main(void) {{ work_(); }}\n"
    )
    (tmp_path / "work.f90").write_text("subroutine work\nend subroutine\n")
    target = Target(tmp_path, (Path("main.c"), Path("work.f90")), flags=flags, is_only_read=True)
    with Program(target) as program:
        sources = Sources(program)
        (work,) = sources.functions_in([Path("work.f90")])
        assert sources.forbids_large_locals(work) == is_tight
