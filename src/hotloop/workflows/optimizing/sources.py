"""The program's functions, and the nests in them."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from hotloop.errors import InputError
from hotloop.frontends.c import CSource, parse
from hotloop.ir.nest import Nest
from hotloop.ir.outline import FunctionOutline, LoopOutline
from hotloop.ir.source import Refusal, Span
from hotloop.measure.program import Program


class Sources:
    def __init__(self, program: Program) -> None:
        self._program = program
        self.notes: list[str] = []
        self.uses_openmp = False
        self._readers: dict[tuple[Path, Span], list[tuple[CSource, FunctionOutline]]] = {}
        include = program.compiler.builtin_include
        for path in program.sources:
            source = parse(path, program.flags, program.root, builtin_include=include)
            if isinstance(source, Refusal):
                self.notes.append(
                    f"{path} could not be read, so it was left alone: {source.reason}"
                )
                self.uses_openmp = True
                continue
            self.uses_openmp |= source.uses_openmp
            for function in source.functions:
                place = function.file.path, function.span
                self._readers.setdefault(place, []).append((source, function))
        self.functions = [readers[0][1] for readers in self._readers.values()]

    def named(self, name: str) -> FunctionOutline:
        found = [function for function in self.functions if function.name == name]
        if len(found) > 1:
            places = " and ".join(f"{one.file.path}:{one.span.line}" for one in found)
            raise InputError(f"--function {name} is ambiguous: it is defined at {places}")
        if not found:
            names = sorted({function.name for function in self.functions})
            close = get_close_matches(name, names) or names[:10]
            hint = f". Did you mean: {', '.join(close)}?" if close else ""
            raise InputError(f"no function is named {name}{hint}")
        if found[0].body_start is None:
            raise InputError(f"a macro writes the body of {name}, so it cannot be timed alone")
        return found[0]

    def reached_from(self, start: FunctionOutline) -> list[FunctionOutline]:
        reached = [start]
        for caller in reached:
            reached += [f for f in self.functions if f.name in caller.callees and f not in reached]
        return reached

    def read(self, function: FunctionOutline, loops: Sequence[LoopOutline]) -> Nest | Refusal:
        line, root = loops[0].span.line, self._program.target.root.resolve()
        if not (root / function.file.path).resolve().is_relative_to(root):
            reason = "its file is outside the folder that a patch applies to"
            return Refusal(reason, line, "run hotloop from a folder above that file")
        first, *others = (
            source.read(own, loops) if own.loops == function.loops else None
            for source, own in self._readers[function.file.path, function.span]
        )
        if first is None or any(not o or o.body != first.body for o in others):
            return Refusal("it means different things in the files that include it", line)
        return first
