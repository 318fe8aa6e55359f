"""Scalar expansion: gives each private variable as few copies as the schedule needs."""

from collections.abc import Sequence
from dataclasses import replace

from hotloop.analysis.accesses import Private
from hotloop.analysis.extents import counter_range, greatest
from hotloop.analysis.last_values import outlives
from hotloop.emit.loops.state import State, UnprintableError
from hotloop.ir.code import Buffer, Declare, Place
from hotloop.ir.index import Index
from hotloop.ir.schedule import Item, Sweep, actions_in


def declare_privates(items: Sequence[Item], state: State) -> tuple[list[Declare], State]:
    """Declares those that cannot go further in: their users would then see different copies."""
    unplaced = dict.fromkeys(
        access.private
        for pending in state.pending.values()
        for access in pending.action.accesses
        if access.private and access.private not in state.places
    )
    places: dict[Private | str, Place] = {
        private: _place(private, state)
        for private in unplaced
        if not any(_fits_inside(private, item) for item in items)
    }
    buffers = (place.storage for place in places.values())
    declarations = [Declare(buffer) for buffer in buffers if isinstance(buffer, Buffer)]
    return declarations, replace(state, places={**state.places, **places})


def _fits_inside(private: Private, item: Item) -> bool:
    if not isinstance(item, Sweep) or not private.actions <= set(actions_in([item])):
        return False
    values = {item.values[number] for number in private.actions}
    return len(values) == 1 and values.pop().keys <= set(private.keys)


def _place(private: Private, state: State) -> Place:
    pending = next(state.pending[n] for n in sorted(private.actions) if n in state.pending)
    unknown = set(pending.unknown)
    axes = []
    for key in (key for key in private.keys if key in unknown):
        tiles = (
            (offset, size)
            for offset, size in pending.tile_offsets()
            if offset.keys & unknown == {key} and offset.factor(key)
        )
        if (tile := next(tiles, None) or _whole_range(private, key, state)) is None:
            raise UnprintableError(f"`{private.variable.text}` would need a copy per iteration")
        axes.append(tile)
    shape = tuple(size for _, size in axes)
    suffix = "_each" if axes else "_own" if outlives(private.variable) else ""
    buffer = Buffer(private.variable, suffix, shape, whole=True)
    return Place(buffer, tuple(offset for offset, _ in axes))


def _whole_range(private: Private, key: str, state: State) -> tuple[Index, int] | None:
    users = [state.pending[n].action for n in sorted(private.actions) if n in state.pending]
    ends = counter_range(users, key, state.context)
    if ends is None or not ends[0].keys.isdisjoint(state.keys):
        return None
    width = greatest(ends[1] - ends[0], state.context)
    return None if width is None else (Index.of(key) - ends[0], width + 1)


def declare_contracted(sweep: Sweep, state: State) -> tuple[list[Declare], State]:
    scalars = {variable: Buffer(variable, "_now") for variable in sweep.contracted}
    elements = tuple(
        (access.reference, Place(scalars[access.variable]))
        for pending in state.pending.values()
        for access in pending.action.accesses
        if access.reference and access.variable in scalars
    )
    declarations = [Declare(buffer) for buffer in scalars.values()]
    return declarations, replace(state, elements=state.elements + elements)
