"""Expressions. They keep their places in the source, so that a patch can reuse the user's text."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from hotloop.ir.index import Condition, Index
from hotloop.ir.source import Span
from hotloop.ir.variables import ScalarType, Variable


@dataclass(frozen=True)
class Constant:
    type: ScalarType


@dataclass(frozen=True)
class Definition:
    """What a temporary stands for at one use: `i * n + j` after `int at = i * n + j;`."""

    value: "Expression"
    """Depends only on counters, symbols, other temporaries and the nest's array bases."""
    span: Span
    """The text of the value."""


@dataclass(frozen=True)
class Reference:
    """A scalar or one element of an array."""

    variable: Variable
    subscripts: tuple[Index | None, ...] = ()
    """One per axis, over counters and symbols. None is opaque."""
    operands: tuple["Expression", ...] = ()
    """The subscripts as written, and the row temporary if the element is reached through one."""
    span: Span | None = None
    """Text that stands for exactly this reference; None where a macro hides part of it."""
    name_span: Span | None = None
    """Likewise for the variable's name alone."""
    definition: Definition | None = None


@dataclass(frozen=True)
class Operation:
    operator: str
    """As in C, and `cast` for a conversion. `?:`, `&&` and `||` may skip later operands."""
    operands: tuple["Expression", ...]
    type: ScalarType
    test: Condition | None = None
    """For `?:`, `&&` and `||`: the first operand, where it is affine."""


@dataclass(frozen=True)
class Call:
    """A call whose result depends on its arguments alone, and which has no other effect."""

    function: str
    operands: tuple["Expression", ...]
    type: ScalarType


@dataclass(frozen=True)
class Store:
    target: Reference
    operator: str
    """Empty for `=`; `+` for `+=` and `++`, and so on."""
    value: "Expression"


@dataclass(frozen=True)
class Unknown:
    """Something whose effects are not known, such as a call to `printf`."""

    reason: str
    span: Span
    operands: tuple["Expression", ...] = ()


Expression: TypeAlias = Constant | Reference | Operation | Call | Store | Unknown


def children(expression: Expression) -> tuple[Expression, ...]:
    match expression:
        case Constant():
            return ()
        case Store():
            return (expression.target, expression.value)
        case _:
            return expression.operands


def walk_expression(expression: Expression) -> Iterator[Expression]:
    yield expression
    for child in children(expression):
        yield from walk_expression(child)
