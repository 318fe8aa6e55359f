"""Recognises statements that fold values into one place, whose order `--reassociate` may change."""

from dataclasses import dataclass

from hotloop.ir.expressions import Call, Expression, Operation, Reference, Store, walk_expression
from hotloop.ir.nest import Branch, Node, Statement, own_expressions, walk_nodes

_FOLDS = {"+": "+", "-": "+", "*": "*"}
_EXTREMES = {"fmax": "max", "fmaxf": "max", "fmin": "min", "fminf": "min"}


@dataclass(frozen=True)
class Reduction:
    operator: str
    """As OpenMP spells it."""
    target: Reference
    references: tuple[Reference, ...]
    """The mentions of the target that make up the fold."""


def reduction_in(node: Node) -> Reduction | None:
    match node:
        case Statement(expression=Store() as store):
            found = _fold(store)
        case Branch(then=(Statement(expression=Store() as store),), otherwise=()):
            found = _running_extreme(node.test, store) or _fold(store)
        case _:
            return None
    if found is None or None in store.target.subscripts:
        return None
    expressions = (one for inner in walk_nodes([node]) for one in own_expressions(inner))
    mentions = (part for expression in expressions for part in walk_expression(expression))
    if sum(part in found.references for part in mentions) != len(found.references):
        return None
    target = store.target.variable.type
    # An integer that takes a float is rounded at each step, so its order matters altogether.
    if target.kind != "float" and not (target.kind != "complex" and _is_integer(store.value)):
        return None
    return found if target.size >= 4 else None


def _fold(store: Store) -> Reduction | None:
    target, value = store.target, store.value
    if store.operator:
        operator = _FOLDS.get(store.operator)
        return Reduction(operator, target, (target,)) if operator else None
    if isinstance(value, Call) and value.function in _EXTREMES:
        for operand in value.operands:
            if isinstance(operand, Reference) and _same(operand, target):
                return Reduction(_EXTREMES[value.function], target, (target, operand))
    operator = _FOLDS.get(value.operator) if isinstance(value, Operation) else None
    old = _folded_operand(value, operator, target) if operator else None
    return Reduction(operator, target, (target, old)) if operator and old else None


def _folded_operand(value: Expression, operator: str, target: Reference) -> Reference | None:
    if isinstance(value, Reference):
        return value if _same(value, target) else None
    if not isinstance(value, Operation) or _FOLDS.get(value.operator) != operator:
        return None
    if len(value.operands) != 2:
        return None
    operands = value.operands[:1] if value.operator == "-" else value.operands
    return next(filter(None, (_folded_operand(o, operator, target) for o in operands)), None)


def _running_extreme(test: Expression, store: Store) -> Reduction | None:
    """`if (x > most) most = x;`"""
    value = store.value
    if store.operator or not isinstance(value, Reference) or not isinstance(test, Operation):
        return None
    if test.operator not in ("<", "<=", ">", ">="):
        return None
    greater, lesser = test.operands if ">" in test.operator else reversed(test.operands)
    for operator, new, old in ("max", greater, lesser), ("min", lesser, greater):
        if not (isinstance(new, Reference) and isinstance(old, Reference)):
            continue
        if _same(new, value) and _same(old, store.target):
            return Reduction(operator, store.target, (store.target, old))
    return None


def _same(first: Reference, second: Reference) -> bool:
    return (first.variable, first.subscripts) == (second.variable, second.subscripts) and (
        None not in first.subscripts
    )


def _is_integer(value: Expression) -> bool:
    types = (
        part.variable.type if isinstance(part, Reference) else getattr(part, "type", None)
        for part in walk_expression(value)
    )
    return all(kind is not None and kind.kind in ("signed", "unsigned") for kind in types)
