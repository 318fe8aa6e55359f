"""Source forms, outlines, included files and the preprocessor."""

from pathlib import Path

import pytest

from fortran_reading import compiler, read, reader_of, routine, view
from hotloop.frontends.fortran import FortranReader
from hotloop.frontends.fortran.lexer import lex
from hotloop.ir.dialect import Dialect, Language
from hotloop.ir.nest import Loop, Statement, walk_nodes
from hotloop.ir.source import SourceFile
from hotloop.ir.variables import Role
from hotloop.toolchain.compilation import Compilation

FIXED = """\
C     It's a comment.
      SUBROUTINE S(N, A, B)
      IMPLICIT REAL*8 (A-H, O-Z)
      DIMENSION A(N,N), B(0:N,*)
      DO 10 J = 1, N                                                    00000050
      D O 1 0 I = 2, N
*     between
   10 A(I,J) = B(I-1,J) +
     &   HALF * B(I,J)  ! trailing
      END
"""


def statements(text, fixed_form=False):
    dialect = Dialect(Language.FORTRAN, fixed_form, 72 if fixed_form else 132)
    found = lex(SourceFile(Path("a"), text.encode()), dialect).statements
    return [(one.label, one.text) for one in found]


def test_free_form_joins_lines_and_parts_statements():
    text = "x = 'a!;&\n  &b''c' // & ! why\n ! more\n  \"d\"; 10 Y = al&\n  &pha\n"
    assert statements(text) == [(None, "x=''//''"), (10, "y=alpha")]


def test_fixed_form_knows_tabs_columns_and_hollerith():
    text = "10\tX = 1 +\n\t1 2\n     0CALL F(4H'!;), Y)\n      REAL*8 H\n     !2\n"
    expected = [(10, "x=1+2"), (None, "callf('',y)"), (None, "real*8h2")]
    assert statements(text, fixed_form=True) == expected


def test_fixed_form_with_a_shared_end(tmp_path):
    nest = read(tmp_path, FIXED, name="a.f")
    assert nest.loops == ["J=1; -J+N >= 0; 1", "I=2; -I+N >= 0; 1"]
    assert nest.elements == ["A[J][I]", "B[J][I-1]", "B[J][I]"]
    assert nest.bounds("B") == ["1, ?", "0, N+1"]
    assert (nest["HALF"].type.spelling, nest["A"].pattern) == ("REAL*8", "A({1}, {0})")
    assert nest.text(nest.nest.span).startswith("      DO 10 J")
    assert nest.text(nest.nest.span).endswith("! trailing")
    assert list(map(nest.text, nest.nest.comments)) == ["*     between", "! trailing"]
    (statement,) = (node for node in walk_nodes(nest.nest.body) if isinstance(node, Statement))
    assert nest.text(statement.span) == "A(I,J) = B(I-1,J) +\n     &   HALF * B(I,J)"
    assert nest.nest.dialect == Dialect(Language.FORTRAN, True, 72)
    assert not nest.reasons


def test_an_inner_loop_that_shares_its_end_is_not_read_alone(tmp_path):
    reasons = read(tmp_path, FIXED, 0, 0, name="a.f").reasons
    assert reasons == ["ends on the same statement as the loop around it"]


def test_flags_choose_the_form_and_the_line_length(tmp_path):
    code = FIXED.replace("00000050", "-1")
    flags = ["-ffixed-form", "-ffixed-line-length-132"]
    assert read(tmp_path, code, flags=flags).loops[0] == "J=1; -J+N-1 >= 0; 1"


@pytest.mark.parametrize("saved", [b"\xef\xbb\xbf! \xc3\xa9\r\n", b"! \xe9\r\n"])
@pytest.mark.parametrize("name", ["a é.f90", "a é.F90"])
def test_spans_count_bytes_however_the_file_was_saved(tmp_path, saved, name):
    code = routine("do i = 1, n\n\tx( i ) = y(i)\nend do").rstrip().replace("\n", "\r\n")
    nest = read(tmp_path, saved + code.encode(), name=name)
    (reference,) = nest.references("x")
    assert (nest.text(reference.span), nest.text(reference.name_span)) == ("x( i )", "x")
    assert nest.text(nest.nest.span) == "do i = 1, n\r\n\tx( i ) = y(i)\r\nend do"
    assert not nest.reasons


def test_a_name_split_over_lines_has_no_span(tmp_path):
    code = routine("do i = 1, n\nx(i) = al&\n&pha\nend do", "real(8) :: alpha")
    assert [one.span for one in read(tmp_path, code).references("alpha")] == [None]


def test_the_outline(tmp_path):
    code = """\
module m
contains
  subroutine Work(a, n)
    real :: a(n)
    f(z) = 2 * z
    !$omp parallel do
    do i = 1, n
      a(i) = f(a(i)) + g(sqrt(1.))
    end do

    a = 0
    call other
    if (n > 1) then
      total = sum(a)
    end if
  contains
    subroutine other
    end subroutine
  end subroutine
end module
"""
    reader = reader_of(tmp_path, {"a.f90": code})
    work, other = reader.functions_in(Path("a.f90"))
    assert [(f.name, f.span.line, f.last_line) for f in (work, other)] == [
        ("Work", 3, 16),
        ("other", 17, 18),
    ]
    loops = [(loop.span.line, loop.last_line, loop.follows_loop) for loop in work.loops]
    assert loops == [(7, 9, False), (11, 11, True), (14, 14, False)]
    assert code[work.body_start :].startswith("    !$omp parallel do")
    assert work.preamble_at == 0
    assert work.callees >= {"g", "other"}
    assert not work.callees & {"sqrt", "sum", "a"}
    assert reader.named("WORK") == reader.named("__m_MOD_work") == [work]
    assert reader.uses_openmp
    assert not reader.functions_in(Path("a.c"))


def test_a_file_that_cannot_be_parsed_costs_only_its_own_loops(tmp_path):
    files = {"bad.f90": "subroutine q\ndo i = 1, 2\nend\n", "a.f90": routine("x = y")}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    compilations = [Compilation(Path(n), tmp_path, Language.FORTRAN, compiler(), ()) for n in files]
    reader = FortranReader(tmp_path, compilations)
    assert not reader.functions_in(Path("bad.f90"))
    assert reader.notes == [
        "bad.f90 could not be read, so it was left alone: a construct has no end (line 2)"
    ]
    assert not view(reader, "s").reasons
    assert not reader.uses_openmp


def test_included_declarations(tmp_path):
    files = {
        "sizes.h": "      PARAMETER (M = 40)\n      COMMON /C/ U(M,M)\n",
        "a.f": "      SUBROUTINE S\n      INCLUDE 'sizes.h'\n      DO 1 I = 1, M\n"
        "    1 U(I,2) = 0\n      END\n",
    }
    nest = view(reader_of(tmp_path, files), "s")
    assert (nest.elements, nest["M"].value, nest.reasons) == (["U[2][I]"], 40, [])


PREPROCESSED = """\
#include "sizes.h"
#define TWICE(v) (2 * (v))
subroutine s(x)
#ifdef SINGLE
  real(4) :: x(N)
#else
  WORD :: x(N)
#endif
  do i = 1, N  ! N's
    x(i) = HALF * x(i)
  end do
  do i = 1, N
    x(i) = TWICE(x(i))
  end do
  do i = 1, N
#ifdef SINGLE
    x(i) = 1
#endif
    x(i) = 0
  end do
end
"""


def test_macros(tmp_path):
    header = "#define N (4*M)\n#define HALF 0.5d0\n#define WORD real(8)\n"
    reader = reader_of(tmp_path, {"sizes.h": header, "a.F90": PREPROCESSED}, ["-DM=25"])
    nest = view(reader, "s")
    assert (nest.loops, nest.reasons) == (["i=1; N-i >= 0; 1"], [])
    assert (nest["N"].role, nest["N"].value) == (Role.SYMBOL, 100)
    assert (nest["x"].type.size, nest["x"].type.spelling) == (8, "real(kind=kind(x))")
    assert "twice" in nest.nest.taken_names
    hidden = view(reader, "s", 1)
    assert hidden.reasons == ["has a statement that a macro writes"]
    assert isinstance(hidden.nest.body[0], Loop)
    assert view(reader, "s", 2).reasons[0] == "has the directive `#ifdef` on line 16"


def test_a_nest_must_have_its_lines_and_labels_to_itself(tmp_path):
    body = """
        t = 0; do i = 1, n
          x(i) = 0
        end do
        if (n > 2) x = 1
        5 do i = 1, n
          x(i) = x(i) + 1
        end do
        if (x(1) < 3) goto 5
    """
    reader = reader_of(tmp_path, {"a.f90": routine(body)})
    assert [view(reader, "s", at).reasons for at in range(3)] == [
        ["shares a line with another statement"],
        ["shares a line with another statement"],
        ["has a label that line 11 jumps to"],
    ]
