"""C that walks the memory of a nest: to test it for overlap, and to show it to the check."""

from collections.abc import Sequence

import islpy as isl

from hotloop.analysis import sets
from hotloop.analysis.aliasing import Overlaps, Region
from hotloop.analysis.footprints import Footprint
from hotloop.emit.c.layout import Layout
from hotloop.emit.c.names import LONG, Local, Names
from hotloop.emit.loops.walks import Walk, walk_over, written_runs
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
        keys = footprint.keys[: footprint.table_depth]
        rows = sets.without(footprint.touched, footprint.keys[footprint.table_depth :])
        if (walk := walk_over(rows, keys, context)) is None:
            continue
        headers, inside = _headers(walk, names)
        added = [f"HOTLOOP_RANGE({ranges}, {_ends(region, inside)}, {kind});"]
        for pointer in _pointers(footprint, inside) if overlaps.with_pointers else ():
            added.append(f"HOTLOOP_RANGE({ranges}, {pointer}, {pointer}, HOTLOOP_ROW);")
        lines += _nested(headers, added, layout)
    return lines


def visit_lines(
    footprint: Footprint, number: int, context: isl.Set, names: Names, layout: Layout
) -> list[str]:
    """Calls `HOTLOOP_VISIT` for each run of elements that the nest may write."""
    variable, lines = footprint.variable, []
    are_adjacent = bool(footprint.keys) and not variable.axes[-1].member
    for run in written_runs(footprint, context, are_adjacent):
        headers, inside = _headers(run.walk, names)
        first, length = inside.element(variable, run.first), inside.index(run.length)
        lines += _nested(headers, [f"HOTLOOP_VISIT({number}, &{first}, {length});"], layout)
    return lines


def _headers(walk: Walk, names: Names) -> tuple[list[str], Names]:
    """The outermost first, and the names inside them all."""
    headers = []
    for key, span in walk.counters:
        name, first, last = names.fresh("row"), names.index(span.least), names.index(span.greatest)
        headers.append(f"for (long {name} = {first}; {name} <= {last}; {name}++)")
        names = names.with_counter(key, Local(name, LONG))
    if walk.tests is not None:
        headers.append(f"if ({names.all_of(walk.tests)})")
    return headers, names


def _nested(headers: Sequence[str], lines: list[str], layout: Layout) -> list[str]:
    for header in reversed(headers):
        lines = layout.block(header, lines, bare=len(lines) == 1)
    return lines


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
