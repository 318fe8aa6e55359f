"""Puts a callee's nodes into its caller's terms."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from hotloop.ir.expressions import (
    Call,
    Constant,
    Effect,
    Expression,
    Reference,
    Store,
    Unknown,
)
from hotloop.ir.index import Condition, Index, substitute_condition
from hotloop.ir.nest import Branch, Counting, Declaration, Jump, Loop, Node, Opaque, Statement
from hotloop.ir.source import Span
from hotloop.ir.variables import Axis, Variable


def renamed_axes(array: Variable, keys: Mapping[str, Index]) -> tuple[Axis, ...]:
    return tuple(
        replace(
            axis,
            extent=axis.extent and axis.extent.substitute(keys),
            lower=axis.lower.substitute(keys),
        )
        for axis in array.axes
    )


@dataclass(frozen=True)
class Renaming:
    """The nodes keep their lines, but their text becomes that of the call."""

    call: Span | None
    """None keeps their own text."""
    keys: Mapping[str, Index]
    variables: Mapping[str, Variable]
    """By the callee's keys."""
    rows: Mapping[str, tuple[Index, ...]]
    """Subscripts that go before the callee's own, where each call gets another row."""

    def nodes(self, nodes: Iterable[Node]) -> tuple[Node, ...]:
        return tuple(map(self._node, nodes))

    def _node(self, node: Node) -> Node:
        span = self._span(node.span)
        match node:
            case Statement():
                return Statement(span, self._expression(node.expression))
            case Declaration(_, variable, value):
                return Declaration(
                    span, self._variable(variable), value and self._expression(value)
                )
            case Loop(_, counting, control, body):
                counting = counting and self._counting(counting)
                return Loop(span, counting, self._all(control), self.nodes(body), self._facts(node))
            case Branch(_, test, condition, then, otherwise):
                arms = self.nodes(then), self.nodes(otherwise)
                return Branch(span, self._expression(test), self._condition(condition), *arms)
            case Jump():
                return replace(node, span=span)
            case Opaque():
                return Opaque(span, node.reason, self.nodes(node.body))

    def _span(self, span: Span) -> Span:
        return replace(self.call, line=span.line) if self.call else span

    def _facts(self, loop: Loop) -> tuple[Condition, ...]:
        return tuple(substitute_condition(fact, self.keys) for fact in loop.facts)

    def _variable(self, variable: Variable) -> Variable:
        return self.variables.get(variable.key, variable)

    def _index(self, index: Index | None) -> Index | None:
        return index and index.substitute(self.keys)

    def _condition(self, condition: Condition | None) -> Condition | None:
        return condition and substitute_condition(condition, self.keys)

    def _counting(self, counting: Counting) -> Counting:
        start, test = self._index(counting.start), self._condition(counting.test)
        return Counting(self._variable(counting.counter), start, test, counting.step)

    def _all(self, expressions: Iterable[Expression]) -> tuple[Expression, ...]:
        return tuple(map(self._expression, expressions))

    def _expression(self, part: Expression) -> Expression:
        match part:
            case Constant():
                return part
            case Reference():
                return self._reference(part)
            case Store(target, operator, value):
                return Store(self._reference(target), operator, self._expression(value))
            case Call():
                effects = tuple(map(self._effect, part.effects))
                return replace(part, operands=self._all(part.operands), effects=effects, span=None)
            case Unknown():
                return Unknown(part.reason, self._span(part.span), self._all(part.operands))
        test = self._condition(part.test)
        return replace(part, operands=self._all(part.operands), test=test, span=None)

    def _reference(self, reference: Reference) -> Reference:
        row = self.rows.get(reference.variable.key, ())
        subscripts = (*row, *map(self._index, reference.subscripts))
        return Reference(
            self._variable(reference.variable), subscripts, self._all(reference.operands)
        )

    def _effect(self, effect: Effect) -> Effect:
        when = tuple(substitute_condition(one, self.keys) for one in effect.when)
        return replace(effect, reference=self._reference(effect.reference), when=when)
