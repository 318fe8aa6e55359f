"""Lets a scalar that outlives the nest be private too: its last copy is handed back to it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from operator import or_

import islpy as isl

from hotloop.analysis import sets
from hotloop.analysis.accesses import Access, Private, Situation
from hotloop.analysis.actions import Action
from hotloop.analysis.rebuilding import inserted, settled
from hotloop.ir.index import Condition, Index, substitute_condition
from hotloop.ir.schedule import Item, Leaf
from hotloop.ir.variables import Storage, Variable


def outlives(variable: Variable) -> bool:
    is_dead = not variable.live_after and variable.storage is Storage.PRIVATE
    return not (variable.axes or variable.declared_inside or is_dead)


def with_last_values(
    actions: Sequence[Action], order: tuple[Item, ...]
) -> tuple[tuple[Action, ...], tuple[Item, ...]]:
    """A variable whose last value cannot be told beforehand loses its copies again."""
    lives: dict[Variable, dict[Private | None, None]] = defaultdict(dict)
    for action in actions:
        for access in (one for one in action.accesses if outlives(one.variable)):
            lives[access.variable][access.private] = None
    result, count = list(actions), len(actions)
    for variable, found in lives.items():
        privates = [private for private in found if private]
        writers = [writer for one in privates if (writer := _sure_writer(one, actions))]
        spans = sorted((min(one.actions), max(one.actions)) for one in privates)
        in_turn = all(first[1] < second[0] for first, second in pairwise(spans))
        if len(writers) < len(found) or not in_turn:
            result = [action.using(variable, None) for action in result] if privates else result
            continue
        for private, writer in zip(privates, writers, strict=True):
            new = Leaf(len(result))
            order = inserted(order, new, max(private.actions), writer.depth, after=True)
            result.append(_handing_back(new.action, private, writer))
    return settled(result, order) if len(result) > count else (tuple(result), order)


def _sure_writer(private: Private, actions: Sequence[Action]) -> Action | None:
    """One that assigns the copy in each iteration that uses it at all."""
    users = [actions[number] for number in sorted(private.actions)]
    reached = [sets.somewhere(one.at.domain, one.at.keys[len(private.keys) :]) for one in users]
    for action, own in zip(users, reached, strict=True):
        assigns = any(a.private == private and a.writes and a.is_exact for a in action.accesses)
        if assigns and action.at.keys == private.keys and all(r.is_subset(own) for r in reached):
            return action
    return None


def _handing_back(number: int, private: Private, writer: Action) -> Action:
    variable = private.variable
    accesses = (
        Access(variable, (), False, Situation(), private=private),
        Access(variable, (), True, Situation()),
    )
    at = replace(
        writer.at, domain=writer.at.domain + last_iteration([writer], writer.depth, sets.holds())
    )
    return Action(number, writer.node, at, accesses, hands_back=True)


def last_iteration(
    actions: Sequence[Action], depth: int, context: isl.Set
) -> tuple[Condition, ...]:
    """The last pass of their first `depth` loops, which they share, in which any of them runs."""
    # A downward counter's time is its negative, and the same substitution turns it back.
    keys: tuple[str, ...] = actions[0].at.keys[:depth]
    rising: dict[str, Index] = dict(zip(keys, actions[0].at.time[1::2], strict=False))
    passes = (
        sets.points(
            keys, [substitute_condition(c, rising) for c in one.at.domain], one.at.keys[depth:]
        )
        for one in actions
    )
    last = reduce(or_, passes).intersect_params(context).lexmax()
    for position, key in enumerate(keys):
        last = last.set_dim_name(isl.dim_type.set, position, key)
    last = last.move_dims(sets.PARAMETER, last.dim(sets.PARAMETER), isl.dim_type.set, 0, len(keys))
    conditions = sets.conditions_of(last.params(), context)
    return tuple(substitute_condition(condition, rising) for condition in conditions)
