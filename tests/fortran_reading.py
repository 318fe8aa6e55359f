"""Reads samples of Fortran that the compiler has accepted, so that tests can compare text."""

import subprocess
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from textwrap import dedent

from c_reading import View
from hotloop.analysis.model import Model, build_model
from hotloop.frontends.fortran import FortranReader
from hotloop.ir.dialect import Language
from hotloop.ir.expressions import Call
from hotloop.ir.index import Choice
from hotloop.ir.nest import Nest
from hotloop.toolchain.compilation import Compilation
from hotloop.toolchain.compiler import find_c_compiler, find_compiler

_SOURCES = (".f", ".f90")


@cache
def compiler():
    return find_compiler(Language.FORTRAN)


def reader_of(
    folder: Path,
    files: Mapping[str, str | bytes],
    flags: Sequence[str] = (),
    is_whole: bool = True,
    unlisted: Sequence[str] = (),
) -> FortranReader:
    """The `unlisted` sources are compiled, but kept from the reader."""
    for name, text in files.items():
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    sources = [name for name in files if name.lower().endswith(_SOURCES)]
    check = [*compiler().command, "-fsyntax-only", "-std=legacy", *flags, *sources]
    verdict = subprocess.run(check, cwd=folder, capture_output=True, check=False)
    assert verdict.returncode == 0, verdict.stderr.decode(errors="replace")
    compilations = [
        Compilation(Path(name), folder, Language.FORTRAN, compiler(), tuple(flags))
        for name in sources
        if name not in unlisted
    ]
    in_c = (Path(name) for name in files if name.endswith(".c"))
    compilations += (Compilation(one, folder, Language.C, find_c_compiler(), ()) for one in in_c)
    return FortranReader(folder, compilations, is_whole)


def view(reader: FortranReader, name: str, *where: int, count: int = 1) -> "FortranView":
    """The procedure's first loop, or the one that the positions lead to."""
    (function,) = reader.named(name)
    *outer, last = where or (0,)
    loops = function.loops
    for position in outer:
        loops = loops[position].inner
    nest = reader.read(function, loops[last : last + count])
    assert isinstance(nest, Nest), nest
    return FortranView(nest)


def read(folder, code, *where, name="a.f90", flags=(), count=1) -> "FortranView":
    """A loop of the procedure `s`."""
    return view(reader_of(folder, {name: code}, flags), "s", *where, count=count)


def routine(body: str, declarations: str = "", after: str = "") -> str:
    """`s`, with the arrays `a` and `b` of two dimensions and `x` and `y` of one."""
    parts = (
        "integer :: n, i, j, k",
        "real(8) :: a(n,n), b(n,n), x(n), y(n), t",
        declarations,
        body,
    )
    lines = "\n".join(dedent(part).strip("\n") for part in parts if part)
    return f"subroutine s(n, a, b, x, y)\n{lines}\nend subroutine\n{dedent(after)}\n"


class FortranView(View):
    @property
    def model(self) -> Model:
        model = build_model(self.nest)
        assert isinstance(model, Model), model
        return model

    def _atom(self, atom) -> str:
        if isinstance(atom, Choice):
            arms = self.show(atom.then), self.show(atom.otherwise)
            return f"({self.show(atom.test)} ? {arms[0]} : {arms[1]})"
        if isinstance(atom, str) and atom not in self.nest.variables:
            return "c"
        return super()._atom(atom)

    @property
    def effects(self) -> set[str]:
        """With `c` for each counter of a callee's."""
        calls = (part for part in self.expressions() if isinstance(part, Call))
        return {
            ("write " if effect.writes else "read ")
            + effect.reference.variable.text
            + "".join(f"[{self.show(index)}]" for index in effect.reference.subscripts)
            for call in calls
            for effect in call.effects
        }

    def bounds(self, text: str) -> list[str]:
        return [f"{self.show(axis.lower)}, {self.show(axis.extent)}" for axis in self[text].axes]
