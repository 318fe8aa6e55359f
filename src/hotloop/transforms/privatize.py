"""Array privatisation."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

from hotloop.analysis import sets
from hotloop.analysis.accesses import Access, Extent, Private, Situation
from hotloop.analysis.actions import Action
from hotloop.analysis.extents import as_built, greatest, with_test
from hotloop.analysis.flows import users_of
from hotloop.analysis.footprints import cells_of
from hotloop.analysis.last_values import last_iteration
from hotloop.analysis.model import Model, with_actions
from hotloop.analysis.rebuilding import inserted
from hotloop.analysis.work_arrays import Life, WorkArray, work_arrays
from hotloop.ir.code import STACK_BYTES
from hotloop.ir.index import NEVER, NonNegative
from hotloop.ir.schedule import Item, Leaf, Sweep, actions_in
from hotloop.ir.source import Refusal
from hotloop.ir.variables import Variable
from hotloop.machine.caches import USUAL_LINE

_ROOM = STACK_BYTES * 3 // 4
"""For all copies of one thread. The rest is for panels."""
_SHORTEST = 256
"""With a lower limit on its length, the patch would serve little more than one input."""


def privatize(model: Model, at_once: int) -> Model | Refusal:
    """Gives each pass its own copy of a work array, with room for `at_once` passes on a stack.

    for i:                                for i:
        for j: w[j] = f(a[i][j])    ->        for j: w_own[j] = f(a[i][j])
        for j: a[i][j] = g(w[j])              for j: a[i][j] = g(w_own[j])
                                              if i is the last: for j: w[j] = w_own[j]

    The guard limits the length of the array, and shows that no other name reaches it.
    """
    line, arrays = model.nest.span.line, work_arrays(model)
    if not arrays:
        return Refusal("it has no work array that ties its iterations together", line)
    share = _ROOM // (at_once * sum(len(array.lives) for array in arrays))
    for array in arrays:
        extents = _extents(model, array, share // array.variable.type.size)
        if isinstance(extents, Refusal):
            return extents
        limited = _with_limits(model, array, extents)
        if limited is None:
            return _refusal(model, array, "a loop around it does not run in this build")
        model = limited
        for life in array.lives:
            copied = _with_copies(model, array, life, extents)
            if copied is None:
                return _refusal(model, array, "its last values come from several iterations")
            model = copied
    return model


def _refusal(model: Model, array: WorkArray, cause: str) -> Refusal:
    reason = f"its iterations share `{array.variable.text}`, which cannot be copied, since {cause}"
    return Refusal(reason, model.nest.span.line, "declare that array inside the loop")


def _extents(model: Model, array: WorkArray, room: int) -> tuple[Extent, ...] | Refusal:
    """The longest axis gets all the room that the others, whose lengths must be fixed, leave."""
    if not all(span.lower and span.upper and span.least.is_affine for span in array.hull):
        return _refusal(model, array, "the part in use has no plain bounds")
    widths = [span.greatest - span.least + 1 for span in array.hull]
    known = enumerate(as_built(model, width) for width in widths)
    lengths = {axis: max(1, width.constant) for axis, width in known if not width.terms}
    varying = [axis for axis in range(len(widths)) if axis not in lengths]
    if len(varying) > 1:
        return _refusal(model, array, "it has several axes whose lengths vary")
    longest = varying[0] if varying else max(lengths, key=lengths.__getitem__)
    needed = lengths.pop(longest, _SHORTEST)
    limit = _odd_lines(room // prod(lengths.values()), array.variable)
    if limit < needed:
        return _refusal(model, array, "the copies would not fit on a thread's stack")
    lengths[longest] = min(limit, max(1, greatest(widths[longest], array.context) or limit))
    return tuple(Extent(span.least, lengths[axis]) for axis, span in enumerate(array.hull))


def _with_limits(model: Model, array: WorkArray, extents: Sequence[Extent]) -> Model | None:
    tests = list(sets.conditions_of(array.context, model.context))
    for span, (least, length) in zip(array.hull, extents, strict=True):
        tests.append(NonNegative(least + (length - 1) - span.greatest))
    limited: Model | None = model
    for test in tests:
        limited = limited and with_test(limited, test)
    return limited


def _odd_lines(most: int, variable: Variable) -> int:
    """Copies that lie an odd number of cache lines apart do not evict each other."""
    line = max(1, USUAL_LINE // variable.type.size)
    return (most - line) // (2 * line) * 2 * line + line


def _with_copies(
    model: Model, array: WorkArray, life: Life, extents: tuple[Extent, ...]
) -> Model | None:
    variable = array.variable
    users = users_of(variable, (model.actions[number] for number in actions_in(life[-1:])))
    keys = users[0].at.keys[: len(life)]
    private = Private(variable, frozenset(one.number for one in users), keys, extents)
    actions, order = list(model.actions), model.order
    for action in users:
        actions[action.number] = action.using(variable, private)
    if array.is_read_later:
        handing = _handing_back([actions[one.number] for one in users], private, model)
        if handing is None:
            return None
        for action in handing:
            actions.append(action := replace(action, number=len(actions)))
            new = _in_loops(action, len(life))
            order = inserted(order, new, users[-1].number, len(life), after=True)
    return with_actions(model, actions, order)


def _handing_back(users: Sequence[Action], private: Private, model: Model) -> list[Action] | None:
    """Copies out in the loops of the last pass's writes. None if an earlier pass writes more."""
    writes = [
        (action, access)
        for action in sorted(users, key=lambda one: one.depth)
        for access in action.accesses
        if access.private == private and access.writes
    ]
    last = last_iteration([action for action, _ in writes], len(private.keys), model.context)
    missing, found = sets.holds(NEVER), []
    for action, access in writes:
        missing |= cells_of(action, access) & model.context
    for action, access in (pair for pair in writes if pair[1].is_exact):
        accesses = (
            Access(private.variable, access.subscripts, False, Situation(), private=private),
            Access(private.variable, access.subscripts, True, Situation()),
        )
        at = replace(action.at, domain=action.at.domain + last)
        new = Action(action.number, action.node, at, accesses, hands_back=True)
        if sets.overlap(missing, copied := cells_of(new, accesses[1])):
            missing -= copied
            found.append(new)
    return found if missing.is_empty() else None


def _in_loops(action: Action, depth: int) -> Item:
    item: Item = Leaf(action.number)
    for value in reversed(action.at.time[1::2][depth:]):
        item = Sweep({action.number: value}, (item,))
    return item
