"""Small programs for the probes' tests. `/*name{*/ ... /*}name*/` in a source marks a site."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import pytest

from hotloop.ir.source import SourceFile, Span
from hotloop.ir.variables import ScalarType
from hotloop.measure.program import Program, Target
from hotloop.measure.sites import Output, Site
from hotloop.toolchain.compiler import Compiler

DOUBLE = ScalarType("float", 8, "double")
FLOAT = ScalarType("float", 4, "float")
INT = ScalarType("signed", 4, "int")
COMPILERS = ("gcc", "clang-19")


def open_program(
    folder: Path, source: str, flags: Sequence[str] = ("-O1",), compiler: str = "gcc"
) -> Program:
    found = shutil.which(compiler)
    if found is None:
        pytest.skip(f"{compiler} is not installed")
    (folder / "prog.c").write_bytes(source.encode())
    return Program(Target(folder, (Path("prog.c"),), tuple(flags)), Compiler((found,), compiler))


def marked_site(
    source: str,
    name: str,
    arrays: Sequence[tuple[str, ScalarType, str]] = (),
    scalars: Sequence[tuple[str, ScalarType]] = (),
) -> Site:
    """Each array is a name, a type and a number of elements."""
    data = source.encode()
    opening = f"/*{name}{{*/".encode()
    start, end = data.index(opening) + len(opening), data.index(f"/*}}{name}*/".encode())
    visits = (f"HOTLOOP_VISIT({n}, {text}, {count});" for n, (text, _, count) in enumerate(arrays))
    return Site(
        SourceFile(Path("prog.c"), data),
        Span(start, end, data.count(b"\n", 0, start) + 1),
        preamble_at=0,
        arrays=tuple(Output(text, scalar) for text, scalar, _ in arrays),
        visit="\n".join(visits),
        scalars=tuple(Output(*scalar) for scalar in scalars),
    )
