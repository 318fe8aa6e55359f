"""Recognises the `for` headers that only step a counter."""

from dataclasses import dataclass

from hotloop.frontends.c.syntax import Declared, Syntax
from hotloop.frontends.c.usage import Header

MAX_STEP = 2**31 - 1


@dataclass(frozen=True)
class CountedHeader:
    counter: Declared
    start: Syntax
    test: Syntax
    step: int
    amount: Syntax | None = None
    """The size of the step as written; None for `++` and `--`."""
    decrement: Syntax | None = None
    """The `i--` in a test of the form `i-- > 0`."""


def initialized(start: Syntax | None) -> tuple[Declared, Syntax] | None:
    """The variable and the value of `v = e`, or of a declaration of one variable."""
    if start is None:
        return None
    if start.kind == "declarations":
        first = start.children[0]
        if len(start.children) == 1 and first.kind == "variable" and first.initializer:
            return first.declared, first.initializer
    elif start.bare.operator == "=" and (variable := start.bare.children[0].variable):
        return variable, start.bare.children[1]
    return None


def counted_header(header: Header) -> CountedHeader | None:
    first, test = initialized(header.start), header.test
    if first is None or test is None:
        return None
    counter, start = first
    if not counter.type.is_integer or counter.type.volatile or counter.oddity:
        return None
    if start.has_effects or any(name.declared is counter for name in start.names()):
        return None
    if header.advance is None:
        decrement = _decrement(test, counter)
        return CountedHeader(counter, start, test, -1, decrement=decrement) if decrement else None
    advance = _advance(header.advance.bare, counter)
    if advance is None or test.has_effects:
        return None
    sign, amount = advance
    if amount is None:
        return CountedHeader(counter, start, test, sign)
    if not amount.bare.type.is_integer or amount.has_effects:
        return None
    size = amount.bare.value
    if not size or abs(size) > MAX_STEP:
        return None
    return CountedHeader(counter, start, test, sign * size, amount.bare)


def _advance(node: Syntax, counter: Declared) -> tuple[int, Syntax | None] | None:
    """The direction and the amount of `i++`, `i -= 2` or `i = i + 2`."""
    if node.kind not in ("step", "assign") or node.children[0].variable is not counter:
        return None
    if node.kind == "step":
        return (1 if "+" in node.operator else -1), None
    if node.operator in ("+=", "-="):
        return (1 if node.operator == "+=" else -1), node.children[1]
    total = node.children[1].bare
    if node.operator == "=" and total.kind == "binary" and total.operator in ("+", "-"):
        left, right = total.children
        if left.variable is counter:
            return (1 if total.operator == "+" else -1), right
        if right.variable is counter and total.operator == "+":
            return 1, left
    return None


def _decrement(test: Syntax, counter: Declared) -> Syntax | None:
    node = test.bare
    if node.kind == "binary" and node.operator in (">", ">=", "!="):
        left, bound = node.children
        if bound.has_effects or any(name.declared is counter for name in bound.names()):
            return None
        node = left.bare
    return node if node.operator == "x--" and node.children[0].variable is counter else None
