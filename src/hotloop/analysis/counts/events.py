"""Reduces a nest to its operations and accesses, each with the iterations in which it happens."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from hotloop.analysis.accesses import early_jumps
from hotloop.analysis.counts.operations import flops_of
from hotloop.analysis.sets import conjuncts
from hotloop.ir.expressions import (
    Call,
    Effect,
    Expression,
    Operation,
    Reference,
    Store,
    Unknown,
    children,
    walk_expression,
)
from hotloop.ir.index import (
    Condition,
    Index,
    NonNegative,
    Zero,
    condition_keys,
    negation,
    substitute_condition,
)
from hotloop.ir.nest import Branch, Jump, Loop, Nest, Node, Opaque, own_expressions, walk_nodes
from hotloop.ir.source import Span
from hotloop.ir.variables import Role, Variable, values_as_built

TRIPS = "trips_"
"""With a line's number, the symbol for the mean length of a loop that depends on data."""
PASS = "pass"
"""With a loop's depth, the key of our counter for it."""

_MOST_UNROLLED = 16
_REDUCTIONS = frozenset(
    ["sum", "product", "maxval", "minval", "dot_product", "norm2", "count", "any", "all"]
)


@dataclass(frozen=True)
class Place:
    counters: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()
    values: tuple[tuple[str, Index], ...] = ()
    """What the user's counters are in terms of ours, which all have a step of 1."""
    is_certain: bool = True
    """False where it depends on data whether these iterations all happen."""
    short: frozenset[str] = frozenset()
    """The counters of loops that a compiler can unroll whole."""


@dataclass(frozen=True)
class Event:
    statement: Span
    place: Place
    flops: int = 0
    array: Variable | None = None
    subscripts: tuple[Index | None, ...] = ()
    writes: bool = False
    node: Node | None = field(default=None, compare=False)
    reference: Span | None = None


class Events:
    def __init__(self, nest: Nest) -> None:
        self.found: list[Event] = []
        self.incomplete: set[Span] = set()
        """The statements that may do more than was found."""
        self.estimated: set[Span] = set()
        self.notes: dict[str, None] = {}
        self.insides: dict[int, Place] = {}
        """By the `id` of each loop."""
        self._node: Node | None = None
        self._variables, self._statement = nest.variables, nest.span
        self._pinned = {key: Index.of(value) for key, value, _ in pinned_symbols(nest)}
        jumps = (one for one in walk_nodes(nest.body) if isinstance(one, Jump))
        self._nodes(nest.body, Place(is_certain=all(one.kind != "return" for one in jumps)))

    def _note(self, sentence: str) -> None:
        self.notes[sentence] = None

    def _nodes(self, nodes: Iterable[Node], at: Place) -> None:
        for node in nodes:
            self._node, self._statement = node, node.span
            match node:
                case Loop():
                    self._loop(node, at)
                case Branch():
                    self._expression(node.test, at)
                    for arm, holds in (node.then, True), (node.otherwise, False):
                        if arm:
                            self._nodes(arm, self._given(node.condition, holds, at, node.span.line))
                case Opaque():
                    self._unknown(node.reason, node.span.line)
                    self._nodes(node.body, replace(at, is_certain=False))
                case Jump(kind="break" | "return"):
                    self._note(
                        f"The `{node.kind}` on line {node.span.line} is taken never to happen."
                    )
                case _:
                    for expression in own_expressions(node):
                        self._expression(expression, at)

    def _unknown(self, reason: str, line: int) -> None:
        self.incomplete.add(self._statement)
        self._note(f"Line {line} may do more than is counted: it {reason}.")

    def _known(self, keys: Iterable[str], at: Place) -> Mapping[str, Index] | None:
        """None if one of the keys gets its value from data."""
        values = dict(at.values) | self._pinned
        others = (self._variables.get(key) for key in keys if key not in values)
        return values if all(one and one.role is Role.SYMBOL for one in others) else None

    def _index(self, index: Index | None, at: Place) -> Index | None:
        if index is None or (values := self._known(index.keys, at)) is None:
            return None
        return index.substitute(values)

    def _condition(self, condition: Condition | None, at: Place) -> Condition | None:
        if condition is None or (values := self._known(condition_keys(condition), at)) is None:
            return None
        return substitute_condition(condition, values)

    def _given(self, condition: Condition | None, holds: bool, at: Place, line: int) -> Place:
        if (known := self._condition(condition, at)) is None:
            self._note(f"The test on line {line} is not known, so all that it guards is counted.")
            return replace(at, is_certain=False)
        return replace(at, conditions=(*at.conditions, known if holds else negation(known)))

    def _loop(self, loop: Loop, at: Place) -> None:
        counting = loop.counting
        once, each = (loop.control, ()) if counting else (loop.control[:1], loop.control[1:])
        for expression in once:
            self._expression(expression, at)
        key = f"{PASS}{len(at.counters)}"
        inside = replace(at, counters=(*at.counters, key))
        passes, test = Index.of(key), None
        if counting and (start := self._index(counting.start, at)) is not None:
            value = start + passes * counting.step
            if abs(counting.step) == 1:  # With the user's own values, a tile sums away neatly.
                value, passes = passes, (passes - start) * counting.step
            inside = replace(inside, values=(*at.values, (counting.counter.key, value)))
            test = self._condition(counting.test, inside)
        if test is None:
            test = NonNegative(Index.of(f"{TRIPS}{loop.span.line}") - passes - 1)
        conditions = (*at.conditions, *conjuncts(NonNegative(passes)), *conjuncts(test))
        is_certain = at.is_certain and all(one.kind == "stop" for one in early_jumps(loop.body))
        inside = replace(inside, conditions=conditions, is_certain=is_certain)
        if self._is_short(passes, test):
            inside = replace(inside, short=at.short | {key})
        self.insides[id(loop)] = inside
        for expression in each:
            self._expression(expression, inside)
        self._nodes(loop.body, inside)

    def _is_short(self, passes: Index, test: Condition) -> bool:
        built = values_as_built(self._variables.values())
        limits = (one.value for one in conjuncts(test) if isinstance(one, NonNegative))
        lasts = ((limit + passes).substitute(built) for limit in limits)
        return any(not last.terms and last.constant < _MOST_UNROLLED for last in lasts)

    def _expression(self, part: Expression, at: Place) -> None:
        if flops := flops_of(part):
            place = self._for_each_element(part, at)
            self.found.append(Event(self._statement, place, flops, node=self._node))
        operands = children(part)
        match part:
            case Reference():
                self._access(part, False, at)
            case Store(target, operator, value):
                operands = (*target.operands, value)
                for writes in (False, True) if operator else (True,):
                    self._access(target, writes, at)
            case Operation("&", (Reference() as address,)):
                operands = address.operands
            case Operation("?:" | "&&" | "||", (first, *arms)):
                operands, line = (first,), self._statement.line
                for arm, holds in zip(arms, (part.operator != "||", False), strict=False):
                    if _costs_anything(arm):
                        self._expression(arm, self._given(part.test, holds, at, line))
            case Call():
                for effect in part.effects:
                    self._access(effect.reference, effect.writes, self._inside(effect, at))
                if part.operations is not None:
                    self.estimated.add(self._statement)
                    self._note(f"The work of `{part.function}` is only estimated.")
            case Unknown():
                self._unknown(part.reason, part.span.line)
        for operand in operands:
            self._expression(operand, at)

    def _access(self, reference: Reference, writes: bool, at: Place) -> None:
        array = reference.variable
        if array.axes and len(reference.subscripts) == len(array.axes):
            subscripts = tuple(self._index(one, at) for one in reference.subscripts)
            self.found.append(
                Event(self._statement, at, 0, array, subscripts, writes, self._node, reference.span)
            )

    def _inside(self, effect: Effect, at: Place, counted: Iterable[str] | None = None) -> Place:
        """Where a section of an array, or a callee's loops, add their own counters."""
        own = effect.counters if counted is None else tuple(counted)
        keys = [f"{PASS}{number}" for number, _ in enumerate(own, len(at.counters))]
        values = (*at.values, *zip(own, map(Index.of, keys), strict=True))
        inside = replace(at, counters=(*at.counters, *keys), values=values)
        hidden = set(effect.counters) - set(own)
        wanted = (one for one in effect.when if hidden.isdisjoint(condition_keys(one)))
        conditions = [self._condition(one, inside) for one in wanted]
        if None in conditions or (effect.reference.subscripts and not effect.certain and not own):
            self._unknown(
                "works on a part of an array whose size is not known", self._statement.line
            )
            return at
        is_certain = at.is_certain and effect.certain
        known = (*at.conditions, *filter(None, conditions))
        return replace(inside, conditions=known, is_certain=is_certain)

    def _for_each_element(self, part: Expression, at: Place) -> Place:
        """Fortran's operations on whole arrays happen once for each element."""
        sections = [one for operand in children(part) if (one := _section(operand))]
        if not sections or (isinstance(part, Call) and part.operations is not None):
            return at
        inside = self._inside(sections[0], at)
        if isinstance(part, Call) and part.function == "matmul" and len(sections) == 2:
            right = sections[1]
            named = (key for one in right.reference.subscripts if one for key in sorted(one.keys))
            columns = [key for key in named if key in right.counters][:-1]
            inside = self._inside(right, inside, columns) if columns else inside
        return inside


def pinned_symbols(nest: Nest) -> Iterator[tuple[str, int, Node]]:
    """Constants whose values have gone into the IR, such as the step of a loop over tiles."""
    for node in walk_nodes(nest.body):
        for fact in () if isinstance(node, Jump | Opaque) else node.facts:
            match fact:
                case Zero(Index(((str(key), 1),), constant)) if key in nest.variables:
                    yield key, -constant, node


def _section(expression: Expression) -> Effect | None:
    """A section that has as many elements as the expression; None for a scalar."""
    if isinstance(expression, Call):
        if expression.function == "elements":
            return expression.effects[0]
        if expression.function in _REDUCTIONS or expression.operations is not None:
            return None
    elif not isinstance(expression, Operation):
        return None
    return next(filter(None, map(_section, expression.operands)), None)


def _costs_anything(expression: Expression) -> bool:
    return any(
        flops_of(part)
        or isinstance(part, Unknown | Call)
        or (isinstance(part, Reference) and part.subscripts)
        for part in walk_expression(expression)
    )
