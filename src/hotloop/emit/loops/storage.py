"""Gives each private variable as few copies as the schedule needs."""

from collections.abc import Sequence
from dataclasses import replace

from hotloop.analysis.accesses import Private
from hotloop.analysis.actions import Action
from hotloop.analysis.extents import counter_range, greatest
from hotloop.analysis.footprints import element_key
from hotloop.analysis.last_values import outlives
from hotloop.emit.loops.state import State, UnprintableError
from hotloop.ir.code import Buffer, Declare, Place
from hotloop.ir.index import Index
from hotloop.ir.schedule import Item, Leaf, Sweep, actions_in, walk_items


def declare_privates(items: Sequence[Item], state: State) -> tuple[list[Declare], State]:
    """Declares those that cannot go further in: their users would then see different copies."""
    unplaced = dict.fromkeys(
        access.private
        for pending in state.pending.values()
        for access in pending.action.accesses
        if access.private and access.private not in state.places
    )
    places: dict[Private | str, Place] = {
        private: _place(private, items, state)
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


def _place(private: Private, items: Sequence[Item], state: State) -> Place:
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
    suffix = "_each" if axes else "_own" if private.extents or outlives(private.variable) else ""
    cells = [
        (Index.of(element_key(axis)) - least, count)
        for axis, (least, count) in enumerate(private.extents)
    ]
    if cells:
        axes = cells + axes if _runs_across_copies(private, items, state) else axes + cells
    buffer = Buffer(private.variable, suffix, tuple(size for _, size in axes), whole=not cells)
    return Place(buffer, tuple(offset for offset, _ in axes))


def _runs_across_copies(private: Private, items: Sequence[Item], state: State) -> bool:
    """Whether the innermost loop of its busiest user steps from one copy to the next."""
    number = max(_users(private, state), key=lambda action: action.depth).number
    return any(
        isinstance(item, Sweep)
        and Leaf(number) in item.body
        and item.values[number].keys <= set(private.keys)
        for item in walk_items(items)
    )


def _users(private: Private, state: State) -> list[Action]:
    return [state.pending[n].action for n in sorted(private.actions) if n in state.pending]


def _whole_range(private: Private, key: str, state: State) -> tuple[Index, int] | None:
    ends = counter_range(_users(private, state), key, state.context)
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
