"""Copies what many unrolled blocks read into a small contiguous panel, which stays in cache."""

from dataclasses import replace

import islpy as isl

from hotloop.analysis import sets
from hotloop.analysis.accesses import Access
from hotloop.analysis.bounds import solve
from hotloop.analysis.footprints import element_key
from hotloop.emit.loops.hoisting import guarded
from hotloop.emit.loops.state import Panel, Pending, State
from hotloop.ir.code import Buffer, Copy, Counter, Declare, For, Place
from hotloop.ir.index import (
    AllOf,
    AnyOf,
    Condition,
    Index,
    NonNegative,
    Zero,
    condition_keys,
    substitute_condition,
)


def packed(loop: Counter, lanes: Counter, width: int, inside: State, state: State) -> State:
    """Redirects the reads that move with just the loop and the last key of its full block."""
    panel = state.panel
    if panel is None:
        return state
    allowed = {loop.key, lanes.key, *panel.at.keys}
    between = [key for key in inside.keys if key not in allowed]
    copies: dict[Place, Place | None] = {}
    elements = list(state.elements)
    for pending in inside.pending.values():
        for access in pending.action.accesses:
            source, reference = inside.place_of(pending, access), access.reference
            if access.writes or access.private or not access.is_exact:
                continue
            if source is None or reference is None or reference.span is None:
                continue
            keys = frozenset().union(*(index.keys for index in source.subscripts))
            if keys.intersection(between) or not {loop.key, lanes.key} <= keys:
                continue
            if _is_written_first(pending, access, inside, panel):
                continue
            if source not in copies:
                copies[source] = _copy(source, pending, access, (loop, lanes), width, inside, panel)
            if target := copies[source]:
                elements.append((reference, target))
    return replace(state, elements=tuple(elements))


def _copy(
    source: Place,
    pending: Pending,
    access: Access,
    counters: tuple[Counter, Counter],
    width: int,
    inside: State,
    panel: Panel,
) -> Place | None:
    loop, lanes = counters
    between = [key for key in inside.keys if key not in (loop.key, lanes.key, *panel.at.keys)]
    rows = (
        (offset, size)
        for offset, size in pending.tile_offsets()
        if offset.factor(loop.key) and not offset.keys & {lanes.key, *between}
    )
    row = next(rows, None)
    hull = sets.without(inside.context, [*between, lanes.key]).remove_divs().simple_hull()
    (constraints,) = sets.pieces(isl.Set.from_basic_set(hull))
    fixed = (part for part in constraints if loop.key not in condition_keys(part))
    when = sets.not_implied(panel.at.context, fixed)
    context = panel.at.context & sets.holds(*when)
    passes = solve(loop.key, constraints).pruned(loop.key, context)
    if row is None or not passes.lower or not passes.upper:
        return None
    context &= sets.holds(*passes.conditions(loop.key))
    lane = Index.of(lanes.key)
    in_lanes = (NonNegative(lane), NonNegative(-lane + (width - 1)))
    copied = context & sets.holds(*in_lanes, *_is_element(source.subscripts))
    fits = sets.implies(context, AllOf((NonNegative(row[0]), NonNegative(-row[0] + (row[1] - 1)))))
    if not fits or not copied.is_subset(_surely_touched(access, panel)):
        return None
    buffer = Buffer(access.variable, "_panel", (row[1], width))
    target = Place(buffer, (row[0], lane))
    across = For(lanes, Index(), Index.of(width - 1), 1, (Copy(target, source),))
    along = For(replace(loop, stands_for=None), passes.least, passes.greatest, 1, (across,))
    panel.code.extend([Declare(buffer), *guarded(when, [along])])
    return target


def _is_element(subscripts: tuple[Index | None, ...]) -> list[Condition]:
    numbered = enumerate(subscripts)
    return [Zero(Index.of(element_key(axis)) - index) for axis, index in numbered if index]


def _surely_touched(read: Access, panel: Panel) -> isl.Set:
    """Copying only these cannot fault, nor race with another thread."""
    touched = sets.holds(AnyOf(()))
    for pending in panel.at.pending.values():
        for access in pending.action.accesses:
            if access.variable == read.variable and access.is_exact:
                conditions = (*pending.conditions, *_is_element(pending.subscripts(access)))
                touched |= sets.somewhere(conditions, pending.unknown)
    return touched


def _is_written_first(reader: Pending, read: Access, inside: State, panel: Panel) -> bool:
    """Whether an element may change between the copy and this read of it."""
    reading = inside.context & sets.holds(*_is_element(reader.subscripts(read)))
    read_time = [index.substitute(reader.known) for index in reader.action.at.time]
    for writer in panel.at.pending.values():
        time = [index.substitute(writer.known) for index in writer.action.at.time]
        ahead = [later - earlier for earlier, later in zip(time, read_time, strict=False)]
        sooner = AnyOf(
            tuple(
                AllOf((*map(Zero, ahead[:level]), NonNegative(ahead[level] - 1)))
                for level in range(len(ahead))
            )
        )
        for access in writer.action.accesses:
            if access.writes and access.variable == read.variable:
                # Within one statement, the write may come first too.
                same = (AllOf(tuple(map(Zero, ahead))),) if writer.action is reader.action else ()
                when = (substitute_condition(part, writer.known) for part in access.situation.when)
                writing = (*writer.conditions, *when, *_is_element(writer.subscripts(access)))
                if sets.overlap(reading, sets.holds(*writing, AnyOf((sooner, *same)))):
                    return True
    return False
