"""Scalar expansion: gives each private variable as few copies as the schedule needs."""

from collections.abc import Sequence
from dataclasses import replace

from hotloop.analysis.accesses import Private
from hotloop.emit.loops.state import State, UnprintableError
from hotloop.ir.code import Buffer, Declare, Place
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
        if (tile := next(tiles, None)) is None:
            raise UnprintableError(f"`{private.variable.text}` would need a copy per iteration")
        axes.append(tile)
    shape = tuple(size for _, size in axes)
    buffer = Buffer(private.variable, "_each" if axes else "", shape, whole=True)
    return Place(buffer, tuple(offset for offset, _ in axes))
