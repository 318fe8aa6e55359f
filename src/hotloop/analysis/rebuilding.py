"""Adds actions to a nest, or moves them, while its schedule is still the order of the source."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hotloop.analysis.accesses import Private
from hotloop.analysis.actions import Action
from hotloop.ir.index import Index
from hotloop.ir.schedule import Item, Leaf, Sweep, actions_in


def inserted(
    items: Sequence[Item], new: Item, beside: int, depth: int, after: bool = False
) -> tuple[Item, ...]:
    """Puts `new` inside the first `depth` loops around the action `beside`, next to its item."""
    at = next(n for n, item in enumerate(items) if beside in actions_in([item]))
    if not depth:
        return (*items[: at + after], new, *items[at + after :])
    holder = items[at]
    assert isinstance(holder, Sweep)
    body = inserted(holder.body, new, beside, depth - 1, after)
    return (*items[:at], replace(holder, body=body), *items[at + 1 :])


def keeping(items: Sequence[Item], numbers: set[int]) -> tuple[Item, ...]:
    kept = (item for item in items if not numbers.isdisjoint(actions_in([item])))
    return tuple(
        item if isinstance(item, Leaf) else replace(item, body=keeping(item.body, numbers))
        for item in kept
    )


def settled(
    actions: Sequence[Action], order: Sequence[Item]
) -> tuple[tuple[Action, ...], tuple[Item, ...]]:
    """Brings the sweeps' values, the actions' times and the privates' users up to date."""
    order = tuple(map(_with_values, order))
    times = dict(_times(order, ()))
    users: dict[Private, set[int]] = defaultdict(set)
    for action in actions:
        for private in filter(None, (access.private for access in action.accesses)):
            users[private].add(action.number)
    now = {old: replace(old, actions=frozenset(numbers)) for old, numbers in users.items()}
    updated = (
        replace(
            action,
            at=replace(action.at, time=times[action.number]),
            accesses=tuple(
                replace(one, private=now[one.private]) if one.private else one
                for one in action.accesses
            ),
        )
        for action in actions
    )
    return tuple(updated), order


def _with_values(item: Item) -> Item:
    if isinstance(item, Leaf):
        return item
    values = dict.fromkeys(actions_in(item.body), next(iter(item.values.values())))
    return replace(item, values=values, body=tuple(map(_with_values, item.body)))


def _times(
    items: Sequence[Item], around: tuple[Index, ...]
) -> Iterator[tuple[int, tuple[Index, ...]]]:
    for place, item in enumerate(items):
        time = (*around, Index.of(place))
        if isinstance(item, Leaf):
            yield item.action, time
        else:
            yield from _times(item.body, (*time, next(iter(item.values.values()))))
