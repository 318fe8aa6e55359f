from dataclasses import replace
from pathlib import Path

import pytest

from adjusting import adjusted, output_of
from hotloop.emit.heap import keep_heap
from hotloop.ir.dialect import Dialect, Language
from hotloop.ir.outline import FunctionOutline
from hotloop.ir.source import Refusal, SourceFile, Span

PAGES, STEPS = 40 * 256, 4
"""Blocks of 40 MiB, which is more than `M_MMAP_THRESHOLD` can be."""

C = b"""#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

int main(void) { /* caf\xe9 */
  struct rusage usage;
  int step;
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  for (step = 0; step < 4; step++) free(memset(malloc(40 << 20), step, 40 << 20));
  getrusage(RUSAGE_SELF, &usage);
  printf("%ld\\n", usage.ru_minflt);
  return 0;
}"""
FORTRAN = b"""      PROGRAM P
      IMPLICIT NONE
      REAL, ALLOCATABLE :: A(:)
      CHARACTER*20 WORDS(10)
      INTEGER STEP
      DO STEP = 1, 4
        ALLOCATE(A(10 * 2**20))
        A = STEP
        DEALLOCATE(A)
      END DO
      OPEN(9, FILE='/proc/self/stat')
      READ(9, *) WORDS
      PRINT *, WORDS(10)
      END
"""


def c_main(code, language=Language.C):
    start = code.index(b"int main")
    span, body = Span(start, len(code), 1), code.index(b"{", start) + 1
    file = SourceFile(Path("a.c"), code)
    return FunctionOutline("main", file, span, 9, body, start, (), frozenset(), Dialect(language))


def fortran_main(code, is_fixed):
    dialect = Dialect(Language.FORTRAN, is_fixed, 72 if is_fixed else 132)
    file, span = SourceFile(Path("a.f"), code), Span(6, len(code), 1)
    return FunctionOutline("P", file, span, 9, code.index(b"      DO"), 0, (), frozenset(), dialect)


@pytest.mark.parametrize(
    ("name", "language", "standard"),
    [("a.c", Language.C, "-std=c89"), ("a.cpp", Language.CXX, "-std=c++98")],
)
def test_pages_are_faulted_in_once(tmp_path, name, language, standard):
    flags = [standard, "-pedantic", "-Wall", "-Wextra", "-Werror", "-fno-builtin"]
    new = adjusted([keep_heap(c_main(C, language))])
    assert int(output_of(tmp_path, name, C, flags)) > STEPS * PAGES
    assert int(output_of(tmp_path, name, new, flags)) < 1.2 * PAGES


@pytest.mark.parametrize("name", ["a.f", "a.f90"])
def test_fortran_of_either_form(tmp_path, name):
    adjustment = keep_heap(fortran_main(FORTRAN, name == "a.f"))
    assert "glibc" in adjustment.description
    assert b"END BLOCK" in adjusted([adjustment])
    old = int(output_of(tmp_path, name, FORTRAN))
    assert (
        int(output_of(tmp_path, name, adjusted([adjustment]), ["-Werror=line-truncation"]))
        < old / 2
    )


def test_the_form_of_the_file_stays():
    new = adjusted([keep_heap(c_main(C.replace(b"\n", b"\r\n")))])
    assert new == adjusted([keep_heap(c_main(C))]).replace(b"\n", b"\r\n")
    assert b"{ /* caf\xe9 */\r\n#ifdef __GLIBC__\r\n  /* hotloop:" in new


def test_a_main_on_one_line_without_headers(tmp_path):
    code = b'int puts(const char *);\nint main(void) { int keeps_heap = 0; puts("x"); }'
    new = adjusted([keep_heap(c_main(code))])
    assert output_of(tmp_path, "a.c", new) == b"x\n"
    assert b"mallopt" in (tmp_path / "program").read_bytes()


@pytest.mark.parametrize(
    ("main", "reason"),
    [
        (c_main(b"int main() { mallopt(1, 0); }"), "already"),
        (fortran_main(FORTRAN + b"C     MALLOPT\n", True), "already"),
        (replace(c_main(C), body_start=None), "macro"),
        (c_main(b"int main() {}\n#define _GNU_SOURCE\n#include <stdio.h>"), "feature-test"),
    ],
)
def test_refusals(main, reason):
    refusal = keep_heap(main)
    assert isinstance(refusal, Refusal)
    assert reason in refusal.reason
