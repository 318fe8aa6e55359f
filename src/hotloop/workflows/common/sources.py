"""The program's functions, and the nests in them, whatever their language."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from hotloop.errors import InputError
from hotloop.frontends.reader import Reader
from hotloop.ir.dialect import Language
from hotloop.ir.layout import Hindrance, LayoutChange, Relayout
from hotloop.ir.nest import Nest
from hotloop.ir.outline import FunctionOutline, LoopOutline, Mark
from hotloop.ir.procedure import Procedure
from hotloop.ir.replacement import Adjustment
from hotloop.ir.source import Refusal, Span
from hotloop.measure.program import Program
from hotloop.toolchain.flags import has_openmp
from hotloop.workflows.common.request import unknown_function

_MOST_SEARCHED = 20
"""Files that are parsed only to suggest a function's name."""
_SMALL_LOCALS = 32 << 10
_STACK_VARIABLE_SIZE = re.compile(r"-fmax-stack-var-size=(\d+)")
_THREAD_STARTS = {"pthread_create", "thrd_create"}


class Sources:
    def __init__(self, program: Program) -> None:
        self._program = program
        fortran = [one for one in program.compilations if one.language is Language.FORTRAN]
        others = [one for one in program.compilations if one not in fortran]
        self._readers: dict[bool, Reader] = {}
        if others:  # Each front end takes a quarter of a second to import.
            from hotloop.frontends.c import CReader

            # Fortran may call it, out of its sight.
            is_whole = program.is_whole and not fortran
            self._readers[False] = CReader(program.root, others, is_whole=is_whole)
        if fortran:
            from hotloop.frontends.fortran import FortranReader

            self._fortran = FortranReader(program.root, program.compilations, program.is_whole)
            self._readers[True] = self._fortran

    @property
    def notes(self) -> list[str]:
        return [note for reader in self._readers.values() for note in reader.notes]

    @property
    def uses_openmp(self) -> bool:
        return any(reader.uses_openmp for reader in self._readers.values())

    def functions_in(self, paths: Iterable[Path]) -> list[FunctionOutline]:
        readers = self._readers.values()
        return [one for path in paths for reader in readers for one in reader.functions_in(path)]

    def all_named(self, name: str) -> list[FunctionOutline]:
        return [one for reader in self._readers.values() for one in reader.named(name)]

    def named(self, name: str) -> FunctionOutline:
        found = self.all_named(name)
        if len(found) > 1:
            places = " and ".join(f"{one.file.path}:{one.span.line}" for one in found)
            raise InputError(f"--function {name} is ambiguous: it is defined at {places}")
        if not found:
            paths = [one.source for one in self._program.compilations[:_MOST_SEARCHED]]
            raise unknown_function(name, (one.name for one in self.functions_in(paths)))
        if found[0].body_start is None:
            raise InputError(f"a macro writes the body of {name}, so it cannot be timed alone")
        return found[0]

    def reached_from(self, start: FunctionOutline) -> list[FunctionOutline]:
        reached = [start]
        names: set[str] = set()
        for caller in reached:
            for name in sorted(caller.callees - names):
                names.add(name)
                reached += [one for one in self.all_named(name) if one not in reached]
        return reached

    def has_room(self, function: FunctionOutline, local_bytes: int) -> bool:
        """For new local arrays. They pile up in a recursion. And gfortran makes large ones static,
        without -fopenmp or past a size that a flag gives, so that threads would share them."""
        is_fortran = function.dialect.is_fortran
        flags = (flag for one in self._program.compilations for flag in one.flags if is_fortran)
        sizes = filter(None, map(_STACK_VARIABLE_SIZE.fullmatch, flags))
        if any(local_bytes > int(size[1]) for size in sizes):
            return False
        if local_bytes <= _SMALL_LOCALS:
            return True
        return not (is_fortran and self._has_other_threads) and not self._may_recurse(function)

    def _may_recurse(self, function: FunctionOutline) -> bool:
        if function.is_main:
            return False
        reached = self.reached_from(function)
        names = {name for one in reached for name in one.callees}
        calls_back = any(function in self.all_named(name) for name in names)
        return calls_back or any(one.may_recurse_unseen for one in reached)

    @cached_property
    def _has_other_threads(self) -> bool:
        """Whether threads may enter a Fortran file that was compiled for none."""
        program = self._program
        if program.has_openmp:
            return False
        if not program.is_whole or any(has_openmp(one.flags) for one in program.compilations):
            return True
        names = self._fortran.foreign_names
        return names is None or not names.isdisjoint(_THREAD_STARTS)

    def read(
        self, function: FunctionOutline, loops: Sequence[LoopOutline], whole_program: bool = False
    ) -> Nest | Refusal:
        nest = self._readers[function.dialect.is_fortran].read(function, loops, whole_program)
        if isinstance(nest, Refusal):
            return nest
        if refusal := self._unpatchable(function.file.path, nest.span.line):
            nest = replace(nest, obstacles=(refusal, *nest.obstacles))
        # A dormant `reduction` clause has not allowed another order in this build.
        return nest if self._program.has_openmp else replace(nest, shared_sums=frozenset())

    def marks(self, function: FunctionOutline) -> list[Mark]:
        return self._readers[function.dialect.is_fortran].marks(function)

    def procedure(self, function: FunctionOutline) -> Procedure:
        return self._readers[function.dialect.is_fortran].procedure(function)

    def adjustments(self, functions: Sequence[FunctionOutline]) -> list[Adjustment]:
        """Allocations that can move out of the loops of these functions."""
        return [
            adjustment
            for is_fortran, reader in self._readers.items()
            for adjustment in reader.adjustments(
                [one for one in functions if one.dialect.is_fortran == is_fortran]
            )
            if self._program.is_patchable(adjustment.file.path)
        ]

    def relayout(
        self, function: FunctionOutline, span: Span, array: str, change: LayoutChange
    ) -> Relayout | Hindrance:
        found = self._readers[function.dialect.is_fortran].relayout(function, span, array, change)
        for file in found.edits if isinstance(found, Relayout) else ():
            if refusal := self._unpatchable(file.path, 1):
                return Hindrance(refusal.reason, refusal.line, refusal.remedy, file=file.path)
        return found

    def _unpatchable(self, path: Path, line: int) -> Refusal | None:
        if not self._program.is_inside(path):
            reason = "its file is outside the folder that a patch applies to"
            return Refusal(reason, line, "run hotloop from a folder above that file")
        if not self._program.is_users_file(path):
            return Refusal("the build generates its file", line, "change what it is made from")
        return None
