"""Decides which loops of a schedule get the threads and which the vectors."""

from dataclasses import replace

from hotloop.analysis.extents import holds_only_short_loops
from hotloop.analysis.scope import Scope
from hotloop.analysis.strides import Stride, deepest, hot_accesses, loop_name, stride
from hotloop.ir.schedule import (
    Item,
    Leaf,
    Sweep,
    is_innermost,
    nested,
    perfect_chain,
    unrolled_block,
)
from hotloop.ir.source import Refusal
from hotloop.schedule.notes import Notes, Rewrite
from hotloop.transforms.concurrent import parallelize, vectorize
from hotloop.transforms.interchange import interchange
from hotloop.transforms.tile import strips
from hotloop.transforms.wavefront import wavefront

_CHUNK = 512
"""The piece of an innermost loop that one thread takes: a page of doubles."""


def with_threads(
    scope: Scope, items: tuple[Item, ...], reassociate: bool, notes: Notes, reorders: bool = True
) -> tuple[Item, ...]:
    """Threads go as far out as they can, since each start and barrier costs microseconds."""
    result: list[Item] = []
    for item in items:
        if (
            isinstance(item, Leaf)
            or item.most_trips
            or item.threaded
            or not _has_much_work(scope, item)
        ):
            result.append(item)
            continue
        shared = _threaded(scope, item, reassociate, notes)
        if reorders and not shared:
            shared = _with_inner_loop_outside(scope, item, notes) or _in_waves(scope, item, notes)
        inner = (
            item.body
            if shared or (item.is_tiles and reorders)
            else with_threads(scope.inside(item), item.body, reassociate, notes, reorders)
        )
        result.append(shared or replace(item, body=inner))
    return tuple(result)


def _has_much_work(scope: Scope, sweep: Sweep) -> bool:
    action = deepest(scope.model, sweep)[0]
    depth = action.depth + action.has_loop
    most = max(other.depth + other.has_loop for other in scope.model.actions)
    return depth == most or scope.model.nest.team is not None or depth - len(scope.outer) >= 2


def _threaded(scope: Scope, sweep: Sweep, reassociate: bool, notes: Notes) -> Sweep | None:
    shared = notes.unless_refused(parallelize(scope, sweep, reassociate))
    if shared:
        notes.did(
            Rewrite.PARALLELIZE,
            f"shared the iterations of {loop_name(scope.model, sweep)} among threads",
        )
        _note_reductions(scope, shared, notes)
    return shared


def _with_inner_loop_outside(scope: Scope, sweep: Sweep, notes: Notes) -> Sweep | None:
    chain = perfect_chain(sweep)
    for level, loop in enumerate(chain):
        if not level or loop.most_trips or scope.carried_by(loop):
            continue
        is_last = is_innermost(loop) or unrolled_block(loop)
        whole = nested(chain[:level], (strips(loop, _CHUNK),)) if is_last else sweep
        moved = interchange(scope, whole, (level, *range(level)))
        if not isinstance(moved, Refusal):
            name = loop_name(scope.model, loop)
            what = f"strips of {_CHUNK} iterations of {name}" if is_last else name
            notes.did(Rewrite.INTERCHANGE, f"moved {what} outermost, for the threads")
            return _threaded(scope, moved, False, notes)
    return None


def _in_waves(scope: Scope, sweep: Sweep, notes: Notes) -> Sweep | None:
    waves = wavefront(scope, sweep)
    if isinstance(waves, Refusal) or not isinstance(tiles := waves.body[0], Sweep):
        return None
    shared = notes.unless_refused(parallelize(scope.inside(waves), tiles))
    if shared is None:
        return None
    notes.did(Rewrite.PARALLELIZE, "shared the tiles of each wavefront among threads")
    return replace(waves, body=(shared,))


def with_vectors(
    scope: Scope, items: tuple[Item, ...], reassociate: bool, notes: Notes
) -> tuple[Item, ...]:
    result: list[Item] = []
    for item in items:
        if isinstance(item, Leaf) or item.vector:
            result.append(item)
            continue
        block = unrolled_block(item)
        if not block and not is_innermost(item):
            inner = with_vectors(scope.inside(item), item.body, reassociate, notes)
            result.append(replace(item, body=inner))
            continue
        if len(block) > 1:
            result.append(_with_vector_lanes(scope, [item, *block]))
            continue
        vector = None
        if _is_mostly_contiguous(scope, item):
            vector = notes.unless_refused(vectorize(scope, item, reassociate and not block))
        if vector:
            notes.did(Rewrite.VECTORIZE, f"vectorised {loop_name(scope.model, item)}")
            _note_reductions(scope, vector, notes)
        result.append(vector or item)
    return tuple(result)


def with_outer_vectors(scope: Scope, items: tuple[Item, ...], notes: Notes) -> tuple[Item, ...]:
    """Across the cells of a grid, say, and not across the few variables of each."""
    result: list[Item] = []
    for item in items:
        if isinstance(item, Leaf) or is_innermost(item):
            result.append(item)
        elif not holds_only_short_loops(scope.model, item):
            inner = with_outer_vectors(scope.inside(item), item.body, notes)
            result.append(replace(item, body=inner))
        elif vector := notes.unless_refused(vectorize(scope, item)):
            name = loop_name(scope.model, item)
            notes.did(Rewrite.VECTORIZE, f"vectorised {name}, around its short loops")
            result.append(vector)
        else:
            result.append(item)
    return tuple(result)


def _with_vector_lanes(scope: Scope, chain: list[Sweep]) -> Sweep:
    """For the partial blocks, which are plain loops."""
    *outer, lanes = chain
    inside = scope.inside(*outer)
    vector = vectorize(inside, lanes) if _is_mostly_contiguous(inside, lanes) else None
    return nested(outer, (vector,)) if isinstance(vector, Sweep) else chain[0]


def _is_mostly_contiguous(scope: Scope, sweep: Sweep) -> bool:
    strides = [stride(*pair, sweep) for pair in hot_accesses(scope.model, sweep)]
    return strides.count(Stride.LONG) <= strides.count(Stride.UNIT)


def _note_reductions(scope: Scope, sweep: Sweep, notes: Notes) -> None:
    for dependence in scope.conflicts(sweep, reassociate=False):
        notes.did(Rewrite.REASSOCIATE, f"accumulated `{dependence.variable.text}` in another order")
