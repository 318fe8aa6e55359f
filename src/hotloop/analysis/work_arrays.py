"""Finds the work arrays that no declaration lets us copy, such as a buffer that the caller passes.

Each pass of a loop fills such an array before it reads it, so only the shared storage ties the
passes together.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import islpy as isl

from hotloop.analysis import sets
from hotloop.analysis.accesses import Access
from hotloop.analysis.actions import Action
from hotloop.analysis.bounds import Bounds
from hotloop.analysis.flows import Flow, users_of, value_flows
from hotloop.analysis.footprints import Footprint
from hotloop.analysis.limits import TooIntricateError
from hotloop.analysis.model import Model
from hotloop.analysis.scope import Scope
from hotloop.ir.index import condition_keys
from hotloop.ir.schedule import Item, Sweep, actions_in
from hotloop.ir.variables import Variable

Life = tuple[Sweep, ...]
"""The loop of which each pass uses the array afresh, after the loops around it."""


@dataclass(frozen=True)
class WorkArray:
    variable: Variable
    lives: tuple[Life, ...]
    context: isl.Set
    """Where this is so: the model's own, with all loops around its uses running."""
    hull: tuple[Bounds, ...]
    """The subscripts in use there, for each axis."""
    is_read_later: bool
    """Perhaps only by this nest's original loops, in a later call that fails the guard."""


def work_arrays(model: Model) -> list[WorkArray]:
    """Those whose copies would free the passes of some loop from each other."""
    if model.nest.is_threaded or model.nest.team:
        return []
    copies = {copy.variable for copy in model.guard.copies}
    written = (one for one in model.footprints if one.is_written and one.variable not in copies)
    found = [work for one in written if one.variable.axes and (work := _as_work_array(model, one))]
    variables = {one.variable for one in found}
    return [one for one in found if any(_frees(model, life, variables) for life in one.lives)]


def _as_work_array(model: Model, footprint: Footprint) -> WorkArray | None:
    variable = footprint.variable
    users = users_of(variable, model.actions)
    uses = [access for one in users for access in one.accesses if access.variable == variable]
    if not (users and variable.is_addressable and all(map(_can_be_redirected, uses))):
        return None
    if variable.type.kind == "pointer" or all(access.writes for access in uses):
        return None
    moving = {key for access in uses for index in access.subscripts if index for key in index.keys}
    if any(not one.depth or one.at.keys[0] in moving for one in users):
        return None
    context = _with_running_loops(model.context, users)
    try:
        flows, reading_outside = value_flows(variable, users, context)
    except TooIntricateError:
        return None
    if reading_outside:
        return None
    lives = _lives(model.order, (), {one.number for one in users}, moving, flows)
    if not lives:
        return None
    is_read_later = variable.live_after or bool(value_flows(variable, users, sets.holds())[1])
    return WorkArray(variable, tuple(lives), context, tuple(footprint.hull(context)), is_read_later)


def _can_be_redirected(access: Access) -> bool:
    has_text = access.reference is not None and access.reference.span is not None
    is_known = None not in access.subscripts and not access.situation.inner_counters
    return has_text and is_known and not (access.is_hidden or access.private)


def _with_running_loops(context: isl.Set, users: Sequence[Action]) -> isl.Set:
    for action in users:
        keys = action.at.keys
        loops = [one for one in action.at.domain if not condition_keys(one).isdisjoint(keys)]
        running = context & sets.somewhere(loops, keys).remove_divs()
        context = context if running.is_empty() else running.coalesce()
    return context


def _lives(
    items: Sequence[Item], around: Life, users: set[int], moving: set[str], flows: Sequence[Flow]
) -> list[Life]:
    """As far in as they can lie. Empty unless each use among the items belongs to one."""
    found: list[Life] = []
    for item in items:
        inside = users.intersection(actions_in([item]))
        if not inside:
            continue
        if not isinstance(item, Sweep) or item.values[min(inside)].keys & moving:
            return []
        life = (*around, item)
        for flow in flows:
            ends = flow.source.number in inside, flow.target.number in inside
            if any(ends) and not (all(ends) and flow.stays_in_iteration(len(life))):
                return []
        found += _lives(item.body, life, users, moving, flows) or [life]
    return found


def _frees(model: Model, life: Life, variables: set[Variable]) -> bool:
    scope = Scope.of(model)
    for loop in life:
        carried = {one.variable for one in scope.carried_by(loop)}
        if carried and carried <= variables:
            return True
        scope = scope.inside(loop)
    return False
