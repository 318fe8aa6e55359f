"""How a sweep moves through memory: the cheap evidence from which candidates are proposed."""

from collections.abc import Iterator
from enum import Enum

from hotloop.analysis.accesses import Access
from hotloop.analysis.actions import Action
from hotloop.analysis.model import Model
from hotloop.ir.schedule import Item, Sweep, actions_in, is_innermost, walk_items
from hotloop.ir.variables import Variable


class Stride(Enum):
    """The value is about the share of a cache line that one step brings in."""

    NONE = 0.0
    UNIT = 0.125
    SHORT = 0.4
    LONG = 1.0


def moving_counter(action: Action, sweep: Sweep) -> Variable | None:
    """The innermost of the user's counters that the sweep's value depends on."""
    keys = sweep.values[action.number].keys
    return next((c for c in reversed(action.at.counters) if c.key in keys), None)


def stride(action: Action, access: Access, sweep: Sweep) -> Stride:
    counter = moving_counter(action, sweep)
    if counter is None or not access.location:
        return Stride.NONE
    *rows, column = access.location
    if any(row is not None and counter.key in row.keys for row in rows):
        # A private copy is laid out to suit the loops.
        return Stride.UNIT if access.private else Stride.LONG
    if column is None or None in rows:
        return Stride.SHORT
    if counter.key not in column.keys:
        return Stride.NONE
    step = abs(column.factor(counter.key))
    return Stride.UNIT if step == 1 else Stride.SHORT if step < 8 else Stride.LONG


def deepest(model: Model, item: Item) -> list[Action]:
    """The actions under the item that run most often, as far as the depth tells."""
    actions = [model.actions[number] for number in actions_in([item])]
    depth = max(action.depth + action.has_loop for action in actions)
    return [action for action in actions if action.depth + action.has_loop == depth]


def hot_accesses(model: Model, item: Item) -> Iterator[tuple[Action, Access]]:
    for action in deepest(model, item):
        for access in action.accesses:
            if access.reference is not None and access.location:
                yield action, access


def traffic(model: Model, sweep: Sweep) -> float:
    """Cache lines per step, were the sweep innermost."""
    return sum(stride(action, access, sweep).value for action, access in hot_accesses(model, sweep))


def reuse(model: Model, sweep: Sweep) -> int:
    """How many accesses stay on one element from step to step."""
    return sum(
        stride(action, access, sweep) is Stride.NONE
        for action, access in hot_accesses(model, sweep)
    )


def loop_name(model: Model, sweep: Sweep) -> str:
    counters = (moving_counter(action, sweep) for action in deepest(model, sweep))
    return next((f"`{counter.text}`" for counter in counters if counter), "a loop")


def is_streaming(model: Model) -> bool:
    """Whether its innermost loops walk memory in order, and no loop comes back to a whole row."""
    sweeps = [item for item in walk_items(model.order) if isinstance(item, Sweep)]
    for sweep in sweeps:
        for action, access in hot_accesses(model, sweep):
            step = Stride.UNIT if access.private else stride(action, access, sweep)
            if step is Stride.LONG and is_innermost(sweep):
                return False
            if step is Stride.NONE and len(access.subscripts) > 1:
                return False
    return True
