"""C that walks the memory of a nest: to test it for overlap, and to show it to the check."""

from collections.abc import Callable, Sequence

import islpy as isl

from hotloop.analysis import sets
from hotloop.analysis.aliasing import Overlaps, Region
from hotloop.analysis.bounds import bounds
from hotloop.analysis.footprints import Footprint
from hotloop.emit.c.layout import Layout
from hotloop.emit.c.names import LONG, Local, Names
from hotloop.emit.loops.state import UnprintableError
from hotloop.ir.index import Index
from hotloop.ir.variables import Step


def apart_tests(overlaps: Overlaps, names: Names) -> list[str]:
    tests = []
    for first, second in overlaps.pairs:
        keys = first.footprint.variable.key, second.footprint.variable.key
        macro = "HOTLOOP_SAME_OR_APART" if keys in overlaps.may_be_same else "HOTLOOP_APART"
        tests.append(f"{macro}({_ends(first, names)}, {_ends(second, names)})")
    return tests


def range_lines(
    overlaps: Overlaps, ranges: str, context: isl.Set, names: Names, layout: Layout
) -> list[str]:
    """Adds each row of each table, and each block that might overlap one, to `ranges`."""
    lines = []
    for region in overlaps.with_rows:
        footprint = region.footprint
        marks = {"HOTLOOP_ROW": footprint.table_depth, "HOTLOOP_WRITTEN": footprint.is_written}
        kind = " | ".join(mark for mark, applies in marks.items() if applies) or "0"

        def row(inside: Names, region: Region = region, kind: str = kind) -> list[str]:
            added = [f"HOTLOOP_RANGE({ranges}, {_ends(region, inside)}, {kind});"]
            for pointer in _pointers(region.footprint, inside) if overlaps.with_pointers else ():
                added.append(f"HOTLOOP_RANGE({ranges}, {pointer}, {pointer}, HOTLOOP_ROW);")
            return added

        keys = footprint.keys[: footprint.table_depth]
        rows = sets.without(footprint.touched, footprint.keys[footprint.table_depth :])
        lines += _scan(rows, keys, context, names, layout, lambda inside, _: row(inside))
    return lines


def visit_lines(
    footprint: Footprint, number: int, context: isl.Set, names: Names, layout: Layout
) -> list[str]:
    """Calls `HOTLOOP_VISIT` for each run of elements that the nest may write."""
    variable, keys = footprint.variable, footprint.keys
    element = tuple(map(Index.of, keys))
    lines = []
    for basic in (footprint.written & context).gist(context).coalesce().get_basic_sets():
        piece = isl.Set.from_basic_set(basic)
        in_runs = bool(keys) and not variable.axes[-1].member and not basic.dim(isl.dim_type.div)

        def visit(
            inside: Names, known: isl.Set, piece: isl.Set = piece, in_runs: bool = in_runs
        ) -> list[str]:
            if not in_runs:
                return [f"HOTLOOP_VISIT({number}, &{inside.element(variable, element)}, 1);"]
            run = bounds(keys[-1], [piece], known)
            if not run.lower or not run.upper:
                raise UnprintableError(f"what it writes of `{variable.text}` has no bounds")
            first = inside.element(variable, (*element[:-1], run.least))
            length = inside.index(run.greatest - run.least + 1)
            return [f"HOTLOOP_VISIT({number}, &{first}, {length});"]

        outer = keys[:-1] if in_runs else keys
        lines += _scan(
            sets.without(piece, keys[len(outer) :]), outer, context, names, layout, visit
        )
    return lines


def _scan(
    points: isl.Set,
    keys: Sequence[str],
    context: isl.Set,
    names: Names,
    layout: Layout,
    body: Callable[[Names, isl.Set], list[str]],
) -> list[str]:
    """Loops over exactly the points of the set."""
    if not sets.overlap(points, context):
        return []
    if not keys:
        lines = body(names, context & points)
        if context.is_subset(points):
            return lines
        header = f"if ({names.all_of(sets.conditions_of(points, context))})"
        return layout.block(header, lines, bare=len(lines) == 1)
    key, name = keys[0], names.fresh("row")
    span = bounds(key, [sets.without(points, keys[1:])], context)
    if not span.lower or not span.upper:
        raise UnprintableError("the rows that it uses have no bounds")
    inside = names.with_counter(key, Local(name, LONG))
    context &= sets.holds(*span.conditions(key))
    lines = _scan(points, keys[1:], context, inside, layout, body)
    first, last = names.index(span.least), names.index(span.greatest)
    header = f"for (long {name} = {first}; {name} <= {last}; {name}++)"
    return layout.block(header, lines, bare=len(lines) == 1)


def _ends(region: Region, names: Names) -> str:
    footprint = region.footprint
    row = tuple(map(Index.of, footprint.keys[: footprint.table_depth]))
    first = names.element(footprint.variable, row + tuple(side.least for side in region.box))
    last = names.element(footprint.variable, row + tuple(side.greatest for side in region.box))
    return f"{first}, {last}"


def _pointers(footprint: Footprint, names: Names) -> list[str]:
    variable, row = footprint.variable, tuple(map(Index.of, footprint.keys))
    tables = (n for n, axis in enumerate(variable.axes) if axis.step is Step.TABLE)
    return [names.element(variable, row[: position + 1]) for position in tables]
