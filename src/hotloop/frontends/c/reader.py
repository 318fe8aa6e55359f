"""Reads the C files of a whole program."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from hotloop.frontends.c.source import CSource, parse
from hotloop.ir.dialect import Language
from hotloop.ir.nest import Nest
from hotloop.ir.outline import FunctionOutline, LoopOutline
from hotloop.ir.procedure import Procedure
from hotloop.ir.replacement import Adjustment
from hotloop.ir.source import Refusal
from hotloop.toolchain.compilation import Compilation


class CReader:
    def __init__(
        self, root: Path, compilations: Sequence[Compilation], *, is_whole: bool = True
    ) -> None:
        self.notes: list[str] = []
        self._root = root
        self._compilations = [one for one in compilations if one.language is Language.C]

    @cached_property
    def _sources(self) -> list[CSource]:
        found = []
        for one in self._compilations:
            include = one.compiler.builtin_include
            source = parse(one.source, one.flags, self._root, builtin_include=include)
            if isinstance(source, Refusal):
                self.notes.append(
                    f"{one.source} could not be read, so it was left alone: {source.reason}"
                )
            else:
                found.append(source)
        return found

    @property
    def uses_openmp(self) -> bool:
        return any(source.uses_openmp for source in self._sources) or bool(self.notes)

    @property
    def _functions(self) -> list[FunctionOutline]:
        every = (function for source in self._sources for function in source.functions)
        return list({(one.file.path, one.span): one for one in every}.values())

    def functions_in(self, path: Path) -> Sequence[FunctionOutline]:
        return [function for function in self._functions if function.file.path == path]

    def named(self, name: str) -> Sequence[FunctionOutline]:
        return [function for function in self._functions if function.name == name]

    def read(
        self, function: FunctionOutline, loops: Sequence[LoopOutline], whole_program: bool = False
    ) -> Nest | Refusal:
        first, *others = (s.read(function, loops) for s in self._sources if function in s.functions)
        if any(other.body != first.body for other in others):
            return Refusal("it means different things in the files that include it", first.span.line)
        return first

    def procedure(self, function: FunctionOutline) -> Procedure:
        return next(one for one in self._sources if function in one.functions).procedure(function)

    def adjustments(self, functions: Sequence[FunctionOutline]) -> list[Adjustment]:
        return []
