"""Parts the arithmetic that vectors can do from the branches and calls that keep it scalar."""

from dataclasses import replace
from itertools import groupby

from hotloop.analysis.actions import Action
from hotloop.analysis.costs import DIVISION, LIBRARY_CALL, action_cost, expression_cost
from hotloop.analysis.scope import Scope
from hotloop.ir.expressions import Call, Expression, Operation, walk_expression
from hotloop.ir.nest import inner_nodes, own_expressions, walk_nodes
from hotloop.ir.schedule import Item, Leaf, Sweep, actions_in, is_innermost, perfect_chain
from hotloop.ir.source import Refusal
from hotloop.transforms.tile import strips

_WORTH_A_LOOP = 2 * DIVISION
_ARITHMETIC = frozenset("+-*/")


def straight_runs(scope: Scope, sweep: Sweep, size: int) -> tuple[Sweep, ...] | Refusal:
    """Within strips of an innermost loop, gives each costly run without a branch its own loop.

    for i:                           for i0 in steps of size:
        t = a[i] / b[i]        ->        for i: t[i - i0] = a[i] / b[i]
        if t > 0: c[i] = 1 / t           for i: if t[i - i0] > 0: c[i] = 1 / t[i - i0]

    A loop that already lies in a strip becomes several loops.
    """
    bodies = _bodies(scope, sweep) if is_innermost(sweep) and not sweep.unrolled_from else []
    if len(bodies) < 2:
        return Refusal("no branch stands in the way of much arithmetic", scope.line(sweep))
    cut = None if sweep.most_trips else strips(sweep, size)
    points = perfect_chain(cut)[1] if cut else sweep
    part = {number: at for at, body in enumerate(bodies) for number in actions_in(body)}
    for dependence in (scope.inside(cut) if cut else scope).among([points]):
        if part[dependence.source.number] > part[dependence.target.number]:
            return dependence.refusal("its branches cannot be parted from its arithmetic")
    loops = tuple(replace(points, body=tuple(body)) for body in bodies)
    return (replace(cut, body=loops),) if cut else loops


def _bodies(scope: Scope, sweep: Sweep) -> list[list[Item]]:
    actions = [scope.model.actions[number] for number in actions_in([sweep])]
    is_fortran = scope.model.nest.dialect.is_fortran
    runs = [
        (is_scalar, list(run))
        for is_scalar, run in groupby(actions, lambda one: _stays_scalar(one, is_fortran))
    ]
    marked = (
        (is_scalar or sum(map(action_cost, run)) < _WORTH_A_LOOP, run) for is_scalar, run in runs
    )
    return [
        [Leaf(action.number) for _, run in group for action in run]
        for _, group in groupby(marked, lambda pair: pair[0])
    ]


def _stays_scalar(action: Action, is_fortran: bool) -> bool:
    """Compilers do not speculate arithmetic, which may trap; and C's `sqrt` may set `errno`."""
    if action.hands_back:
        return False
    own = [action.part] if action.part else own_expressions(action.node)
    moved = [inner for part, _ in action.values for inner in walk_expression(part)]
    parts = [part for one in own for part in walk_expression(one) if part not in moved]
    skippable = [
        operand
        for part in parts
        if isinstance(part, Operation) and part.operator == "?:" and part.test is None
        for operand in part.operands[1:]
    ]
    if not action.part:
        arms = walk_nodes(inner_nodes(action.node))
        skippable += (one for node in arms for one in own_expressions(node))
    calls = (part for part in parts if isinstance(part, Call) and part.operations is None)
    return (
        action.has_loop
        or any(map(_may_trap, skippable))
        or any(
            expression_cost(replace(call, operands=())) >= LIBRARY_CALL
            and not (is_fortran and call.function.lower().endswith("sqrt"))
            for call in calls
        )
    )


def _may_trap(expression: Expression) -> bool:
    return any(
        isinstance(part, Call)
        or (
            isinstance(part, Operation)
            and part.operator in _ARITHMETIC
            and part.type.kind == "float"
            and len(part.operands) > 1
        )
        for part in walk_expression(expression)
    )
