"""Puts the bodies of called functions into a nest, so that counts and misses include them.

The result is only for counting. Arguments are matched by their text, and a body goes before the
statement that calls it.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import count

from hotloop.analysis.counts.arithmetic import read_formula
from hotloop.analysis.counts.formulas import Formula
from hotloop.analysis.counts.renaming import Renaming, renamed_axes
from hotloop.ir.expressions import (
    Call,
    Constant,
    Expression,
    Operation,
    Store,
    Unknown,
    walk_expression,
)
from hotloop.ir.index import Condition, Index
from hotloop.ir.nest import (
    Branch,
    Declaration,
    Jump,
    Loop,
    Nest,
    Node,
    Opaque,
    Statement,
    inner_nodes,
    own_expressions,
    walk_nodes,
)
from hotloop.ir.procedure import RETURNS, CallSite, Procedure
from hotloop.ir.source import SourceFile, Span
from hotloop.ir.variables import Axis, Role, ScalarType, Variable

_INT = ScalarType("signed", 4, "int")
_CALLS = re.compile(r"calls `?(?:\w+::)*([\w$]+)")
_ROOT = re.compile(r"(?<![\w.%:])(?<!->)[^\W\d]\w*")
_ONLY_ITS_TEXT = re.compile("macro|pragma|two blocks")
"""In the reason of an opaque node that cannot be rewritten, but runs as its body says."""
_MOST_NODES = 800
_DEEPEST = 8


class Inliner:
    def __init__(self, procedure_named: Callable[[str, SourceFile], Procedure | None]) -> None:
        """The function is given a callee's name and the file that calls it."""
        self.procedure_named = procedure_named
        self._bodies: dict[Procedure, Nest | None] = {}
        self._depth = 0

    def inlined(self, nest: Nest, procedure: Procedure) -> Nest:
        """`procedure` is that of the nest's own function."""
        caller = _Caller(self, nest, procedure)
        body = caller.nodes(nest.body, {})
        return replace(nest, body=body, variables=caller.variables)

    def body_of(self, callee: Procedure) -> Nest | None:
        """None for a recursive call."""
        if callee not in self._bodies and self._depth < _DEEPEST:
            self._bodies[callee] = None
            self._depth += 1
            try:
                nest = self.inlined(callee.read_body(), callee)
            finally:
                self._depth -= 1
            self._bodies[callee] = replace(nest, body=_without_returns(nest.body))
        return self._bodies.get(callee)


def _is_return(node: Node) -> bool:
    return (isinstance(node, Jump) and node.kind == "return") or (
        isinstance(node, Opaque) and node.reason == RETURNS
    )


def _without_returns(nodes: tuple[Node, ...]) -> tuple[Node, ...]:
    """What follows `if (...) return;` becomes its `else`, and a return from a loop a `break`."""

    def block(nodes: tuple[Node, ...], in_loop: bool) -> Iterator[Node]:
        for at, node in enumerate(nodes, 1):
            match node:
                case _ if _is_return(node):
                    value = node.body if isinstance(node, Opaque) else ()
                    yield from (*value, Jump(node.span, "break")) if in_loop else value
                    return
                case Branch(then=(*_, last)) if _is_return(last) and not in_loop:
                    rest = tuple(block(node.otherwise + nodes[at:], in_loop))
                    yield replace(node, then=tuple(block(node.then, in_loop)), otherwise=rest)
                    return
                case Branch():
                    then, other = (tuple(block(a, in_loop)) for a in (node.then, node.otherwise))
                    yield Branch(node.span, node.test, node.condition, then, other)
                case Loop() | Opaque():
                    body = block(node.body, in_loop or isinstance(node, Loop))
                    yield replace(node, body=tuple(body))
                case _:
                    yield node
            if not in_loop and any(map(_is_return, walk_nodes([node]))) and nodes[at:]:
                yield Branch(node.span, Constant(_INT), None, tuple(block(nodes[at:], in_loop)))
                return

    return tuple(block(nodes, in_loop=False))


class _Caller:
    def __init__(self, inliner: Inliner, nest: Nest, procedure: Procedure) -> None:
        self.variables = dict(nest.variables)
        self._inliner, self._nest, self._procedure = inliner, nest, procedure
        self._fold = str.lower if nest.dialect.is_fortran else str
        self._sites = sorted(procedure.calls, key=lambda site: site.offset)
        self._numbers, self._room = count(), _MOST_NODES
        assigned = Counter(map(self._fold, _assignments(nest.body)))
        named = (v for v in nest.variables.values() if v.role in (Role.COUNTER, Role.TEMPORARY))
        self._changing = {self._fold(one.text) for one in named}
        self._changing.update(text for text, times in assigned.items() if times > 1)

    def nodes(self, nodes: Iterable[Node], counters: Mapping[str, str]) -> tuple[Node, ...]:
        """`counters` has the keys of the loops around, by their text."""
        return tuple(new for node in nodes for new in self._node(node, counters))

    def _node(self, node: Node, counters: Mapping[str, str]) -> list[Node]:
        before: list[Node] = []

        def without_calls(expression: Expression) -> Expression:
            return self._expression(expression, node.span, counters, before)

        match node:
            case Statement():
                node = replace(node, expression=without_calls(node.expression))
            case Declaration(value=value) if value:
                node = replace(node, value=without_calls(value))
            case Branch(_, test, _, then, otherwise):
                test, then = without_calls(test), self.nodes(then, counters)
                node = replace(
                    node, test=test, then=then, otherwise=self.nodes(otherwise, counters)
                )
            case Loop(_, counting):
                own = {self._fold(counting.counter.text): counting.counter.key} if counting else {}
                node = replace(node, body=self.nodes(node.body, {**counters, **own}))
            case Opaque(_, reason, body) if body and _ONLY_ITS_TEXT.search(reason):
                return list(self.nodes(body, counters))
            case Opaque():
                node = replace(node, body=self.nodes(node.body, counters))
        return [*before, node]

    def _expression(
        self, part: Expression, span: Span, counters: Mapping[str, str], before: list[Node]
    ) -> Expression:
        """Adds the callees' bodies to `before`."""
        if isinstance(part, Constant):
            return part
        if isinstance(part, Store):
            return replace(part, value=self._expression(part.value, span, counters, before))
        body = self._called(part, span, counters)
        operands = []
        for position, operand in enumerate(part.operands):
            own: list[Node] = []
            operands.append(self._expression(operand, span, counters, own))
            if own and position and isinstance(part, Operation):
                own = _if_evaluated(part, position, own, span)
            before += own
        if body is None:
            return replace(part, operands=tuple(operands))
        before += body
        return Operation(",", tuple(operands), part.type if isinstance(part, Call) else _INT)

    def _called(
        self, part: Expression, span: Span, counters: Mapping[str, str]
    ) -> tuple[Node, ...] | None:
        found = _CALLS.match(part.reason) if isinstance(part, Unknown) else None
        name = part.function.rpartition("::")[2] if isinstance(part, Call) else found and found[1]
        sites = (one for one in self._sites if span.start <= one.offset < span.end)
        site = next(
            (one for one in sites if self._fold(one.callee) == self._fold(name or "")), None
        )
        callee = site and self._inliner.procedure_named(site.callee, self._nest.file)
        body = callee and self._inliner.body_of(callee)
        if not (site and callee and body) or (size := len([*walk_nodes(body.body)])) > self._room:
            return None
        self._sites.remove(site)
        self._room -= size
        return self._renaming(site, callee, body, span, counters).nodes(body.body)

    def _renaming(
        self, site: CallSite, callee: Procedure, body: Nest, span: Span, counters: Mapping[str, str]
    ) -> Renaming:
        prefix = f"call{next(self._numbers)}_"
        arguments = dict(zip(map(self._fold, callee.parameters), site.arguments, strict=False))
        variables = {key: replace(one, key=prefix + key) for key, one in body.variables.items()}
        keys = {key: Index.of(prefix + key) for key in variables}
        # What the callee sets itself is not the caller's variable of that name.
        own = {self._fold(text): text for text in _assignments(body.body) if text.isidentifier()}
        sizes = {name: f"{site.callee}::{text}" for name, text in own.items()}
        sizes = {name: text for name, text in sizes.items() if not callee.definition(name)}
        for key, symbol in body.variables.items():
            if symbol.role is Role.SYMBOL:
                text = self._in_caller(symbol.text, callee, sizes | arguments)
                variables[key] = replace(variables[key], role=Role.DATA)
                keys[key] = (text and self._index(text, symbol, counters)) or keys[key]
        rows = {}
        for key, array in body.variables.items():
            if array.axes:
                text = (
                    self._in_caller(array.text, callee, arguments) or f"{site.callee}:{array.text}"
                )
                named = map(self._fold, _ROOT.findall(text))
                rows[key] = tuple(Index.of(counters[one]) for one in named if one in counters)
                text = f"{site.callee}:{text}" if array.declared_inside else text.removeprefix("&")
                axes_here = (*(Axis() for _ in rows[key]), *renamed_axes(array, keys))
                variables[key] = replace(variables[key], text=text, axes=axes_here)
        self.variables.update((one.key, one) for one in variables.values())
        return Renaming(span, keys, variables, rows)

    def _in_caller(
        self, text: str, callee: Procedure, arguments: Mapping[str, str], depth: int = 0
    ) -> str | None:
        """None if it names a parameter whose argument is not known."""
        pieces, end = [], 0
        for name in _ROOT.finditer(text):
            new = arguments.get(self._fold(name[0]))
            if new is None and depth < _DEEPEST and (value := callee.definition(name[0])):
                # A macro may hide a parameter.
                new = self._in_caller(value, callee, arguments, depth + 1)
                new = name[0] if new == value else new or ""
            if new == "":
                return None
            is_plain = new is None or name[0] == text or re.fullmatch(r"&?[\w.%:]+(->\w+)*", new)
            pieces += [text[end : name.start()], new or name[0] if is_plain else f"({new})"]
            end = name.end()
        return _without_addresses("".join(pieces) + text[end:])

    def _index(self, text: str, symbol: Variable, counters: Mapping[str, str]) -> Index | None:
        """None where it depends on data, or on a product with a counter."""
        is_fortran = self._nest.dialect.is_fortran

        def meaning(name: str, depth: int = 0) -> Formula | None:
            if key := counters.get(self._fold(name)):
                return Formula.of(key)
            if self._fold(name) not in self._changing:
                return Formula.of(self._symbol(name, symbol.value if name == symbol.text else None))
            definition = self._procedure.definition(name) if depth < _DEEPEST else None
            return read_formula(definition or "", is_fortran, partial(meaning, depth=depth + 1))

        formula = read_formula(text, is_fortran, meaning)
        if formula is not None and formula.degree < 2:
            terms = (Index.of(key[0] if key else 1) * int(factor) for key, factor in formula.terms)
            return sum(terms, Index())
        if self._changing.isdisjoint(map(self._fold, _ROOT.findall(text))):
            value = symbol.value if text == symbol.text or text.startswith("(sizeof") else None
            return Index.of(self._symbol(text, value))
        return None

    def _symbol(self, text: str, value: int | None) -> str:
        for key, one in self.variables.items():
            if one.role is Role.SYMBOL and self._fold(one.text) == self._fold(text):
                return key
        key = f"given{next(self._numbers)}_"
        self.variables[key] = Variable(key, text, _INT, Role.SYMBOL, value=value)
        return key


def _without_addresses(text: str) -> str:
    """`&grid->n` and `(*&grid).n`, as an argument leaves them, are `grid.n`."""
    return re.sub(r"^&([\w.]+)->", r"\1.", re.sub(r"\(\*&([\w.]+)\)", r"\1", text))


def _if_evaluated(part: Operation, position: int, nodes: list[Node], span: Span) -> list[Node]:
    if part.operator not in ("?:", "&&", "||"):
        return nodes
    test: Condition | None = part.test
    holds = position == 1 and part.operator != "||"
    arms = (tuple(nodes), ()) if holds else ((), tuple(nodes))
    return [Branch(span, Constant(_INT), test, *arms)]


def _assignments(nodes: Iterable[Node]) -> Iterator[str]:
    """The text of each scalar that is given a value, twice if that happens in a loop."""
    for node in nodes:
        if isinstance(node, Declaration) and node.value:
            yield node.variable.text
        parts = (part for whole in own_expressions(node) for part in walk_expression(whole))
        targets = (part.target.variable for part in parts if isinstance(part, Store))
        found = [*(one.text for one in targets if not one.axes), *_assignments(inner_nodes(node))]
        yield from found * (1 + isinstance(node, Loop))
