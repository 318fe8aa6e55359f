from pathlib import Path

import pytest

from hotloop.measure.program import Program, Target
from hotloop.workflows.common.sources import Sources

SMALL, LARGE = 8 << 10, 128 << 10
FORTRAN = "subroutine work\nend subroutine\n"


def without_room(folder, files, local_bytes=LARGE, flags=()):
    for name, code in files.items():
        (folder / name).write_text(code)
    paths = tuple(map(Path, files))
    with Program(Target(folder, paths, flags=flags, is_only_read=True)) as program:
        sources = Sources(program)
        functions = sources.functions_in(paths)
        return {one.name for one in functions if not sources.has_room(one, local_bytes)}


@pytest.mark.parametrize(("size", "tight"), [(SMALL, set()), (LARGE, {"even", "odd", "visit"})])
def test_a_function_that_may_recurse_gets_no_large_locals(tmp_path, size, tight):
    files = {
        "main.c": """
            void odd(int);
            void leaf(void) {}
            void even(int n) { leaf(); if (n) odd(n - 1); }
            void start(void) { even(4); }
            void visit(void (*each)(void)) { each(); }
            int main(void) { visit(start); }""",
        "odd.c": "void even(int);\nvoid odd(int n) { even(n - 1); }",
    }
    assert without_room(tmp_path, files, size) == tight


def test_virtual_calls_and_recursive_procedures_may_recurse(tmp_path):
    files = {
        "main.cpp": "struct A { virtual void f(); };\nvoid walk(A &a) { a.f(); }\nint main() {}",
        "work.f90": f"{FORTRAN}recursive subroutine again\nend subroutine\n",
    }
    assert without_room(tmp_path, files) == {"walk", "again"}


@pytest.mark.parametrize(
    ("header", "flags", "size", "tight"),
    [
        ("time.h", (), LARGE, set()),
        ("pthread.h", (), LARGE, {"work"}),
        ("pthread.h", (), SMALL, set()),
        ("pthread.h", ("-fopenmp",), LARGE, set()),
        ("time.h", ("-fopenmp", "-fmax-stack-var-size=4096"), SMALL, {"work"}),
        ("time.h", ("-fopenmp", "-fmax-stack-var-size=500000"), LARGE, set()),
    ],
)
def test_fortran_gets_no_static_arrays_that_threads_may_share(tmp_path, header, flags, size, tight):
    files = {"main.c": f"#include <{header}>\nint main(void) {{}}\n", "work.f90": FORTRAN}
    assert without_room(tmp_path, files, size, flags) == tight
