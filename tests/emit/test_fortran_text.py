"""Fortran's two source forms are read into lines, and laid out again with the same meaning."""

import subprocess

import pytest

from hotloop.emit.fortran.labels import OuterLabels, relabelled, spare_labels, unlabelled
from hotloop.emit.fortran.layout import laid_out
from hotloop.emit.fortran.lines import Line, indented, read_lines
from hotloop.emit.fortran.rows import Kind
from hotloop.emit.fortran.style import Style
from hotloop.emit.loops.state import UnprintableError
from hotloop.ir.dialect import Dialect, Language
from hotloop.ir.source import Edit

FREE = Dialect(Language.FORTRAN, False, 132)
FIXED = Dialect(Language.FORTRAN, True, 72)
LONG_SUM = " + ".join(f"x(1)*{n}.5e-1**2" for n in range(6))

ODD_FREE = f"""program odd
  real :: x(2) = (/ 1, 2 /); integer :: lon&
   &ger
  longer = 3 ! it's a remark
  print *, 'no ! comment; &
    ! a comment inside
    &and no end{"." * 100}', {"longer"} *&
    &* 2
  print *, {LONG_SUM} &  ! first
     + {LONG_SUM} ! second
  if (longer > 2) go to 7
  print *, "skipped"
7 end
"""
ODD_FIXED = f"""      PROGRAM ODD
C     caf\xe9
      REAL X(2)
      DATA X /1, 2/
{"      LON":72}ODD00010
     1GER = 3 ! it's a remark
\tPRINT *, 'padded ! ;
*     a comment inside
     $and no end', LONGER
\t1 ** 2
      PRINT *, {LONG_SUM[:46]}
     &{LONG_SUM[46:]}
      DO 1 0 I = 1, 2
      DO10J=1,2
        DO 5 K = 1.5
        IF (I - J) 10, 20, 10
   20   GO TO (10, 30), I
   30   PRINT *, I, J
   10 CONTINUE
      END
"""


def output_of(folder, name, data):
    (folder / name).write_bytes(data)
    subprocess.run(["gfortran", "-w", name, "-o", "odd"], cwd=folder, check=True)
    return subprocess.run([folder / "odd"], capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    ("name", "dialect", "source"), [("odd.f90", FREE, ODD_FREE), ("odd.f", FIXED, ODD_FIXED)]
)
def test_a_program_means_the_same_further_in_and_under_other_labels(
    tmp_path, name, dialect, source
):
    data = source.encode("latin-1")
    lines, spare = read_lines(data, dialect), spare_labels(data, dialect)
    lines = relabelled(lines, {line.label: next(spare) for line in lines if line.label})
    text = laid_out(indented(lines, 33), Style(dialect)).encode("utf-8", "surrogateescape")
    assert output_of(tmp_path, name, text) == output_of(tmp_path, name, data)
    assert b"it's a remark" in text
    assert b"a comment inside" in text
    assert (b"caf\xe9" in text) == dialect.fixed_form


def test_an_edit_may_reach_over_rows():
    data = b"      X = A(1:N,\n     &      J) + 1 ! why"
    edit = Edit(data.index(b"A"), data.index(b")") + 1, "A(I, J)")
    (line,) = read_lines(data, FIXED, edits=[edit])
    assert (line.text, line.remarks) == ("X = A(I, J) + 1", ("! why",))


@pytest.mark.parametrize(
    ("style", "first", "later"),
    [
        (Style(FREE, margin=2), "  !$omp parallel", "  !$omp& "),
        (Style(FIXED, is_upper=True, comment_mark="C"), "C$OMP parallel", "C$OMP& "),
    ],
)
def test_a_long_directive_is_continued(style, first, later):
    text = f"parallel do private({', '.join(f'name{n}' for n in range(20))})"
    written = laid_out([Line(text, Kind.OPENMP)], style)
    rows = written.split("\n")
    assert rows[0].startswith(first)
    assert {row[: len(later)] for row in rows[1:]} == {later}
    assert max(map(len, rows)) <= style.dialect.line_limit
    assert [line.text for line in read_lines(written.encode(), style.dialect)] == [text]


def test_labels_and_construct_names_give_way_to_end_do():
    data = b"""      ROWS: IF (X) THEN
      DO 10, J = 1, N
        DO 10 I = 1, N
   10     A(I, J) = 0
      ELSE ROWS
      END IF ROWS"""
    style = Style(FIXED, is_upper=True)
    rows = laid_out(unlabelled(read_lines(data, FIXED), style), style).split("\n")
    assert [row[6:] for row in rows] == [
        *("IF (X) THEN", "DO J = 1, N", "  DO I = 1, N", "    A(I, J) = 0", "  END DO", "END DO"),
        *("ELSE", "END IF"),
    ]
    with pytest.raises(UnprintableError, match="jump"):
        unlabelled(read_lines(b"      IF (X) GO TO 20", FIXED), style)


def test_an_end_is_shared_only_with_a_loop_that_is_still_open():
    inner = b"    5 DO 10 I = 1, N\n   10 A(I) = 0"
    outer = b"      DO 10 J = 1, N\n"
    for before, shared in (outer, "10"), (outer + b"   10 CONTINUE\n      END\n", ""):
        data = before + inner
        assert OuterLabels.of(data, FIXED, len(before), len(data)) == OuterLabels("5", shared)
