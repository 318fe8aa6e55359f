"""A rough count of operations: enough to tell what is worth a thread, or worth keeping."""

from hotloop.analysis.actions import Action
from hotloop.ir.expressions import Call, Expression, Operation, walk_expression
from hotloop.ir.nest import own_expressions, walk_nodes

LIBRARY_CALL = 40
DIVISION = 8
_INSTRUCTIONS = frozenset({"abs", "fabs", "fabsf", "fmin", "fmax", "fminf", "fmaxf", "min", "max"})


def expression_cost(expression: Expression) -> int:
    return sum(map(_own_cost, walk_expression(expression)))


def action_cost(action: Action) -> int:
    """Loops inside it count as one pass."""
    if action.hands_back:
        return 1
    if action.part:
        return 1 + expression_cost(action.part)
    whole = (one for node in walk_nodes([action.node]) for one in own_expressions(node))
    moved = sum(expression_cost(part) for part, _ in action.values)
    return 1 + sum(map(expression_cost, whole)) - moved


def _own_cost(part: Expression) -> int:
    match part:
        case Call(operations=int(count)):
            return count
        case Call():
            return 1 if part.function in _INSTRUCTIONS else LIBRARY_CALL
        case Operation(operator="/" | "%"):
            return DIVISION
        case Operation():
            return 1
    return 0
