"""The front end as the rest of hotloop sees it."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from hotloop.frontends.fortran.allocations import hoisted
from hotloop.frontends.fortran.layouts import relayout
from hotloop.frontends.fortran.marks import find_marks
from hotloop.frontends.fortran.outline import Outlined, outline
from hotloop.frontends.fortran.paths import Meanings
from hotloop.frontends.fortran.procedure import describe_procedure
from hotloop.frontends.fortran.program import Program
from hotloop.frontends.fortran.region import Regions
from hotloop.frontends.fortran.units import Unit
from hotloop.frontends.layouts import unless_hindered
from hotloop.ir.layout import Hindrance, LayoutChange, Relayout
from hotloop.ir.nest import Nest
from hotloop.ir.outline import FunctionOutline, LoopOutline, Mark
from hotloop.ir.procedure import Procedure
from hotloop.ir.replacement import Adjustment
from hotloop.ir.source import Refusal, Span
from hotloop.toolchain.compilation import Compilation

_OPENMP = re.compile(rb"^(?:[ \t]*!|[c*])\$(?:omp|[ \t\d&])|\b_openmp\b", re.MULTILINE)


class FortranReader:
    """With `is_whole`, only these compilations, of which some may be C or C++, call into it."""

    def __init__(
        self, root: Path, compilations: Sequence[Compilation], is_whole: bool = True
    ) -> None:
        self._program = Program(root, compilations, is_whole)
        self._meanings = Meanings(self._program)
        self._regions = Regions(self._meanings)
        self._outlined: dict[Unit, Outlined] = {}
        self._by_place: dict[tuple[Path, Span], Outlined] = {}
        self.notes = self._program.notes

    @cached_property
    def uses_openmp(self) -> bool:
        return any(map(_OPENMP.search, self._program.texts_with_includes()))

    @property
    def foreign_names(self) -> frozenset[str] | None:
        """The words of the program's C and C++. None if unknown."""
        return self._program.foreign_names

    def functions_in(self, path: Path) -> Sequence[FunctionOutline]:
        file = self._program.file(path)
        return self._outlines(file.all_units if file else [])

    def named(self, name: str) -> Sequence[FunctionOutline]:
        """Also under the names that gfortran gives to the linker, and as `module::name`."""
        name = name.lower()
        qualified = re.fullmatch(r"__(\w+)_mod_(\w+)|(\w+)::(\w+)", name)
        module, name = (
            (qualified[1] or qualified[3], qualified[2] or qualified[4])
            if qualified
            else ("", name)
        )
        units = self._program.units_named(name) or self._program.units_named(name.removesuffix("_"))
        return self._outlines([one for one in units if module in ("", one.outermost.name)])

    def _outlines(self, units: Sequence[Unit]) -> list[FunctionOutline]:
        units = [unit for unit in units if not unit.is_module and not unit.first.is_included]
        for unit in units:
            if unit not in self._outlined:
                found = self._outlined[unit] = outline(self._meanings, unit)
                self._by_place[found.function.file.path, found.function.span] = found
        return [self._outlined[unit].function for unit in units]

    def read(
        self, function: FunctionOutline, loops: Sequence[LoopOutline], whole_program: bool = False
    ) -> Nest | Refusal:
        """The callers are always consulted, so `whole_program` adds nothing."""
        outlined = self._by_place[function.file.path, function.span]
        region = [outlined.constructs[loop] for loop in loops]
        if any(one.following is not other for one, other in pairwise(region)):
            return Refusal("its loops do not directly follow each other", loops[0].span.line)
        return self._regions.read(outlined.unit, region)

    def marks(self, function: FunctionOutline) -> list[Mark]:
        outlined = self._by_place[function.file.path, function.span]
        file = self._program.file(function.file.path)
        return list(find_marks(file, outlined.unit, outlined.constructs)) if file else []

    def procedure(self, function: FunctionOutline) -> Procedure:
        unit = self._by_place[function.file.path, function.span].unit
        return describe_procedure(self._meanings, self._regions, unit)

    def relayout(
        self, function: FunctionOutline, span: Span, array: str, change: LayoutChange
    ) -> Relayout | Hindrance:
        unit = self._by_place[function.file.path, function.span].unit
        return unless_hindered(lambda: relayout(self._meanings, unit, span, array, change))

    def adjustments(self, functions: Sequence[FunctionOutline]) -> list[Adjustment]:
        return [adjustment for function in functions for adjustment in hoisted(function)]
