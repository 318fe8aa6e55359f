"""The program's functions with their calls and constants, and nests with their callees inside."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

from hotloop.analysis.counts.inlining import Inliner
from hotloop.analysis.counts.splicing import with_loops_alone
from hotloop.ir.nest import Loop, Nest
from hotloop.ir.outline import FunctionOutline
from hotloop.ir.procedure import Procedure
from hotloop.ir.source import SourceFile
from hotloop.workflows.common.sources import Sources

_MOST_BYTES = 80_000


class Procedures:
    def __init__(self, sources: Sources, functions: Sequence[FunctionOutline]) -> None:
        """Callers are looked for among the `functions`."""
        self._sources, self._functions = sources, functions
        self._known: dict[FunctionOutline, Procedure] = {}
        self._read: dict[FunctionOutline, int] = {}
        self._inliner = Inliner(self._to_follow)

    def of(self, function: FunctionOutline) -> Procedure:
        if function not in self._known:
            found = self._sources.procedure(function)
            alone = partial(self._alone, function)
            self._known[function] = replace(
                found, read_body=lambda: with_loops_alone(found.read_body(), alone)
            )
        return self._known[function]

    def _alone(self, function: FunctionOutline, loop: Loop) -> Nest | None:
        outlines = [
            one for one in function.loops if one.span.start <= loop.span.start < one.span.end
        ]
        nest = self._sources.read(function, outlines[:1]) if outlines else None
        return nest if isinstance(nest, Nest) and nest.body else None

    def with_callees(self, nest: Nest, function: FunctionOutline) -> Nest:
        return self._inliner.inlined(nest, self.of(function))

    def whole(self, function: FunctionOutline) -> Nest | None:
        return self._inliner.body_of(self.of(function)) if self._may_read(function) else None

    def _may_read(self, function: FunctionOutline) -> bool:
        """Whole bodies are slow to read, so those of a large program stay opaque in the end."""
        size = function.span.end - function.span.start
        if function not in self._read and sum(self._read.values()) + size <= _MOST_BYTES:
            self._read[function] = size
        return function in self._read

    def _to_follow(self, name: str, caller: SourceFile) -> Procedure | None:
        found = self._outline(name, caller)
        return self.of(found) if found and self._may_read(found) else None

    def callers(self, function: FunctionOutline) -> list[FunctionOutline]:
        name = _short(function.name, function.dialect.is_fortran)
        return self._callers.get(name, [])

    @cached_property
    def _callers(self) -> dict[str, list[FunctionOutline]]:
        found: dict[str, list[FunctionOutline]] = {}
        for caller in self._functions:
            for name in caller.callees:
                found.setdefault(_short(name, caller.dialect.is_fortran), []).append(caller)
        return found

    def named(self, name: str, caller: SourceFile) -> Procedure | None:
        return self.of(found) if (found := self._outline(name, caller)) else None

    def _outline(self, name: str, caller: SourceFile) -> FunctionOutline | None:
        found = self._sources.all_named(name)
        found = [one for one in found if one.file.path == caller.path] or found
        return found[0] if len(found) == 1 else None


def _short(name: str, is_fortran: bool) -> str:
    return name.lower() if is_fortran else name.rpartition("::")[2]
