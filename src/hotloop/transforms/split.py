"""Index-set splitting."""

from collections.abc import Iterator
from dataclasses import replace

from hotloop.analysis import sets
from hotloop.analysis.actions import Action
from hotloop.analysis.dependences import find_dependences
from hotloop.analysis.model import Model
from hotloop.ir.index import Condition, Index, NonNegative, Zero
from hotloop.ir.schedule import Item, Leaf, Sweep, actions_in, walk_items
from hotloop.ir.source import Refusal


def split_at_pivots(model: Model) -> Model | Refusal:
    """Parts a loop around the one pass that writes what all the others read.

    for j:                        for j below k: a[j] += a[k]
        a[j] += a[k]        ->    a[k] += a[k]
                                  for j above k: a[j] += a[k]
    """
    actions: list[Action] = []
    order = tuple(_split(model, model.order, (), actions))
    has_private = any(access.private for action in actions for access in action.accesses)
    if len(actions) == len(model.actions) or len(actions) > 24 or has_private:
        return Refusal("no single pass stands between independent ones", model.nest.span.line)
    dependences = tuple(find_dependences(actions, model.context))
    return replace(model, actions=tuple(actions), order=order, dependences=dependences)


def _split(
    model: Model, items: tuple[Item, ...], within: tuple[Condition, ...], actions: list[Action]
) -> Iterator[Item]:
    for item in items:
        if isinstance(item, Leaf):
            action = model.actions[item.action]
            at = replace(action.at, domain=action.at.domain + within)
            if sets.overlap(sets.holds(*at.domain), model.context):
                yield Leaf(len(actions))
                actions.append(replace(action, number=len(actions), at=at))
            continue
        value = next(iter(item.values.values()))
        pivot = _pivot(model, item)
        ranges: list[tuple[Condition, ...]] = [()]
        if pivot is not None:
            ahead = value - pivot
            ranges = [(NonNegative(-ahead - 1),), (Zero(ahead),), (NonNegative(ahead - 1),)]
        for conditions in ranges:
            if body := tuple(_split(model, item.body, within + conditions, actions)):
                yield Sweep(dict.fromkeys(actions_in(body), value), body)


def _pivot(model: Model, sweep: Sweep) -> Index | None:
    """The sweep's value at which a write meets a read that the sweep does not move."""
    value = next(iter(sweep.values.values()))
    ((key, sign),) = value.terms
    assert isinstance(key, str)
    inner = {
        key
        for item in walk_items([sweep])
        if isinstance(item, Sweep)
        for key in next(iter(item.values.values())).keys
    }
    accesses = [access for n in actions_in([sweep]) for access in model.actions[n].accesses]
    for write in (access for access in accesses if access.writes):
        for read in (access for access in accesses if access.variable == write.variable):
            for moving, fixed in zip(write.subscripts, read.subscripts, strict=True):
                if moving != Index.of(key) or fixed is None or fixed.keys & inner:
                    continue
                meets = (Zero(moving - fixed), *model.actions[actions_in([sweep])[0]].at.domain)
                if not read.situation.inner_counters and not sets.holds(*meets).is_empty():
                    return fixed * sign
    return None
