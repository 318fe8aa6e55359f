"""Recipes that work on copies, for what the best order of the loops leaves to be gained."""

from collections.abc import Iterator
from dataclasses import replace

from hotloop.analysis.limits import within_limit
from hotloop.analysis.model import Model
from hotloop.ir.schedule import Item
from hotloop.ir.source import Refusal
from hotloop.ir.variables import Variable
from hotloop.schedule.arrange import arrange
from hotloop.schedule.layouts import (
    Judge,
    change_for,
    crossed,
    steps_over_structs,
    suited_order,
    walks_under,
)
from hotloop.schedule.notes import Notes
from hotloop.schedule.recipe import Recipe
from hotloop.transforms.copy_in import obstacle

_TILE = 32
_MOST_AXES = 4


def copying_recipes(model: Model, leader: Recipe, judge: Judge) -> Iterator[Recipe]:
    """`leader` is the fastest so far. Register blocks have packed what they need already."""
    if leader.shape == "block" or leader.copies or leader.pack:
        return
    found = within_limit(lambda: _recipes(model, leader, judge), model.nest.span.line)
    yield from () if isinstance(found, Refusal) else found


def _recipes(model: Model, leader: Recipe, judge: Judge) -> list[Recipe]:
    plain = Recipe("keep", threads=leader.threads, reassociate=leader.reassociate)
    is_odd = any(
        any(axis.member for axis in one.axes) or judge.has_conflicting_rows(one)
        for one in model.nest.variables.values()
    )
    if not is_odd and not any(crossed(model, model.order)):
        return []
    recipes: list[Recipe] = []
    order = _best_order(model)
    if copies := _copies(model, order, judge):
        bases = dict.fromkeys([leader, plain, replace(plain, shape="reorder")])
        recipes += (replace(base, copies=copies) for base in bases)
    across = [variable for variable, _ in crossed(model, order)]
    if across and (leader.shape == "tile" or any(map(judge.has_conflicting_rows, across))):
        recipes.append(replace(plain, shape="tile", sizes=(_TILE,), pack=True))
    return recipes


def _best_order(model: Model) -> tuple[Item, ...]:
    arranged = arrange(model, Recipe("reorder", spread="statements", vector=False), Notes())
    return arranged[1] if arranged else model.order


def _copies(
    model: Model, items: tuple[Item, ...], judge: Judge
) -> tuple[tuple[str, tuple[int, ...]], ...]:
    footprints = {one.variable: one for one in model.footprints}
    members, permuted, padded = {}, {}, {}
    as_written = walks_under(model, model.order)
    of_structs = {v: own for v, own in as_written.items() if steps_over_structs(v, own)}
    for variable, walks in (of_structs | walks_under(model, items)).items():
        if len(variable.axes) > _MOST_AXES or not _is_reused(model, variable):
            continue
        if variable not in footprints or obstacle(model, footprints[variable]):
            continue
        order = suited_order(len(variable.axes), walks)
        if variable in of_structs:
            members[variable] = order
        elif list(order) != sorted(order):
            permuted[variable] = order
        elif judge.has_conflicting_rows(variable):
            padded[variable] = order

    def verdict(orders: dict[Variable, tuple[int, ...]]) -> bool | None:
        changes = {one.text: change_for(one, order) for one, order in orders.items()}
        return bool(changes) and judge.spares_misses(changes)

    # In the user's order, which the cache model sees, padding may only do the best order's work.
    may_pad = not any(one in padded for one, _ in crossed(model, model.order))
    chosen = members | (permuted if verdict(permuted) is not False else {})
    chosen |= padded if may_pad and verdict(padded) else {}
    return tuple((variable.key, order) for variable, order in chosen.items())


def _is_reused(model: Model, variable: Variable) -> bool:
    """Whether some loop comes back to the same elements, so that a copy can pay for itself."""
    for action in model.actions:
        for access in (one for one in action.accesses if one.variable == variable):
            keys = {key for index in access.subscripts if index for key in index.keys}
            if len(keys & set(action.at.keys)) < action.depth:
                return True
    return False
