"""Fortran that walks the memory that a nest may write, to show it to the check."""

from collections.abc import Callable, Sequence

import islpy as isl

from hotloop.analysis import sets
from hotloop.analysis.bounds import bounds
from hotloop.analysis.footprints import Footprint
from hotloop.analysis.model import Model
from hotloop.analysis.outputs import outputs
from hotloop.emit.fortran.frame import unless_unprintable
from hotloop.emit.fortran.guards import in_stages
from hotloop.emit.fortran.layout import laid_out
from hotloop.emit.fortran.lines import Line
from hotloop.emit.fortran.loops import loop_lines, visit_call
from hotloop.emit.fortran.names import Local, Names
from hotloop.emit.loops.scan import make_observer
from hotloop.emit.loops.state import UnprintableError
from hotloop.ir.index import Index
from hotloop.ir.replacement import Replacement
from hotloop.ir.source import Refusal
from hotloop.ir.variables import Variable


def print_visit(model: Model) -> tuple[Replacement, list[Variable], list[Variable]] | Refusal:
    """Code that shows the check all the memory that the nest may write.

    With it come the variables in that memory, and the local scalars that it writes.
    """
    written = outputs(model)

    def task() -> tuple[Replacement, list[Variable], list[Variable]]:
        names = Names.of(model.nest)
        lines = [
            line
            for number, footprint in enumerate(written.in_memory)
            for line in _lines(model, footprint, number, names)
        ]
        for stage in reversed(in_stages(model.nest, model.guard.tests)):
            lines = names.style.branch(names.all_of(stage), lines)
        text = laid_out(names.block.around(lines), names.style)
        return Replacement(text), [one.variable for one in written.in_memory], written.scalars

    return unless_unprintable(model.nest, task)


def _lines(model: Model, footprint: Footprint, number: int, names: Names) -> list[Line]:
    if not footprint.is_scattered:
        return _visits(footprint, number, model.context, names)
    code, names = make_observer(model, footprint.variable, number), names.in_new_block()
    return names.block.around(loop_lines(model, code, names, may_reuse=False))


def _visits(footprint: Footprint, number: int, context: isl.Set, names: Names) -> list[Line]:
    variable, keys = footprint.variable, footprint.keys
    element = tuple(map(Index.of, keys))
    lines = []
    for basic in (footprint.written & context).gist(context).coalesce().get_basic_sets():
        piece = isl.Set.from_basic_set(basic)
        outer = keys if basic.dim(isl.dim_type.div) else keys[:-1]

        def visit(
            inside: Names, known: isl.Set, piece: isl.Set = piece, in_runs: bool = outer != keys
        ) -> list[Line]:
            first, last, count = element, element, Index.of(1)
            if in_runs:
                run = bounds(keys[-1], [piece], known)
                if not run.lower or not run.upper:
                    raise UnprintableError(f"what it writes of `{variable.text}` has no bounds")
                first, last = (*element[:-1], run.least), (*element[:-1], run.greatest)
                count = run.greatest - run.least + 1
            ends = inside.element(variable, first), inside.element(variable, last)
            return [visit_call(number, variable, *ends, count, inside)]

        lines += _scan(sets.without(piece, keys[len(outer) :]), outer, context, names, visit)
    return lines


def _scan(
    points: isl.Set,
    keys: Sequence[str],
    context: isl.Set,
    names: Names,
    body: Callable[[Names, isl.Set], list[Line]],
) -> list[Line]:
    """Loops over exactly the points of the set."""
    if not sets.overlap(points, context):
        return []
    if not keys:
        lines = body(names, context & points)
        if context.is_subset(points):
            return lines
        return names.style.branch(names.all_of(sets.conditions_of(points, context)), lines)
    key, name = keys[0], names.fresh("hotloop_row", names.integer_type())
    span = bounds(key, [sets.without(points, keys[1:])], context)
    if not span.lower or not span.upper:
        raise UnprintableError("the rows that it uses have no bounds")
    context &= sets.holds(*span.conditions(key))
    lines = _scan(points, keys[1:], context, names.with_counter(key, Local(name)), body)
    control = f"{name} = {names.index(span.least)}, {names.index(span.greatest)}"
    return names.style.construct("do", control, lines)
