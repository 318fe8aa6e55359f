"""Programs in any language, perhaps under mpirun, for the tests of sampling and checking."""

from pathlib import Path

from hotloop.ir.dialect import Dialect, Language
from hotloop.ir.outline import FunctionOutline, LoopOutline
from hotloop.ir.source import SourceFile, Span
from hotloop.measure.program import Program, Target

FORTRAN = Dialect(Language.FORTRAN)
MPIRUN = (
    "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
    "mpirun --oversubscribe --mca btl self,vader --mca oob_tcp_if_include lo -np 2"
)


def open_files(folder, files, flags=("-O1",), run=None, build=None):
    """Without `build`, the first file is the only source."""
    for name, text in files.items():
        (folder / name).write_text(text)
    sources = () if build else (Path(next(iter(files))),)
    return Program(Target(folder, sources, () if build else flags, build=build, run=run))


def line_of(text, piece):
    return text.count("\n", 0, text.index(piece)) + 1


def lines_span(text, first, last):
    lines = text.splitlines(keepends=True)
    return Span(len("".join(lines[: first - 1])), len("".join(lines[:last])), first)


def loop_at(text, first, last, *inner):
    return LoopOutline(lines_span(text, first, last), last, inner)


def function_at(path, text, name, first, last, *loops):
    dialect = FORTRAN if Path(path).suffix in (".f", ".f90") else Dialect()
    file, span = SourceFile(Path(path), text.encode()), lines_span(text, first, last)
    body_start = text.find("{", span.start) + 1
    return FunctionOutline(name, file, span, last, body_start, 0, loops, frozenset(), dialect)
