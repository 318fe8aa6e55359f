"""How many floating-point operations one part of an expression stands for."""

from hotloop.ir.expressions import Call, Constant, Expression, Operation, Reference, Store
from hotloop.ir.variables import ScalarType

_ARITHMETIC = frozenset("+-*/")
_FREE = frozenset(
    [
        "abs",
        "fabs",
        "fabsf",
        "fabsl",
        "sign",
        "copysign",
        "copysignf",
        "creal",
        "crealf",
        "cimag",
        "cimagf",
        "aimag",
        "conj",
        "conjf",
        "conjg",
        "cmplx",
        "dcmplx",
        "complex",
        "merge",
        "epsilon",
        "huge",
        "tiny",
        "inf",
        "inff",
        "huge_val",
        "expect",
        "list",
        "where",
        "=",
        "elements",
        "transpose",
        "cshift",
        "eoshift",
        "spread",
        "reshape",
        "pack",
    ]
)
"""These only move bits."""
_DOUBLE = frozenset({"fma", "fmaf", "fmal", "dot_product", "norm2", "matmul"})
_COMPLEX_PRODUCT, _COMPLEX_QUOTIENT = 6, 11


def flops_of(part: Expression) -> int:
    """Without its operands. For an operation on whole arrays, for each element."""
    match part:
        case Store(target, operator, value):
            return _arithmetic(operator, target.variable.type, _type_of(value))
        case Operation(operator, (left, right), type_) if not _is_literal(part):
            # The result of an opaque call has no type of its own.
            flops = _arithmetic(operator, _type_of(left), _type_of(right))
            return flops or _arithmetic(operator, type_, None)
        case Call(operations=int(count)):
            return count
        case Call(function, _, type_) if is_floating(type_) and function not in _FREE:
            return 0 if _is_literal(part) else 2 if function in _DOUBLE else 1
    return 0


def is_floating(type_: ScalarType | None) -> bool:
    return type_ is not None and type_.kind in ("float", "complex")


def _arithmetic(operator: str, left: ScalarType | None, right: ScalarType | None) -> int:
    if operator not in _ARITHMETIC or not (is_floating(left) or is_floating(right)):
        return 0
    is_left, is_right = (one is not None and one.kind == "complex" for one in (left, right))
    if operator in "+-":
        return 1 + (is_left and is_right)
    if operator == "/" and is_right:
        return _COMPLEX_QUOTIENT
    return _COMPLEX_PRODUCT if is_left and is_right else 1 + (is_left or is_right)


def _type_of(expression: Expression) -> ScalarType | None:
    match expression:
        case Reference(variable) | Store(Reference(variable)):
            return variable.type
        case Constant() | Operation() | Call():
            return expression.type
    return None


def _is_literal(expression: Expression) -> bool:
    """Whether the compiler works it out, as it does `1.0 / 3.0`."""
    pending = [expression]
    while pending:
        part = pending.pop()
        if isinstance(part, Operation | Call):
            is_opaque = part.operator == "," if isinstance(part, Operation) else part.effects
            if is_opaque or not part.operands:
                return False
            pending += part.operands
        elif not isinstance(part, Constant):
            return False
    return True
