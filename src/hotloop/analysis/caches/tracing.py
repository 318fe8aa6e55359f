"""Reduces a nest to its accesses, and says what it had to assume where they depend on data."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from hotloop.analysis.caches import domains
from hotloop.analysis.caches.steps import Repeat, Step, Touch, When, counter
from hotloop.analysis.caches.symbols import symbol_values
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
    AllOf,
    Condition,
    Index,
    NonNegative,
    condition_keys,
    extreme,
    negation,
    substitute_condition,
)
from hotloop.ir.nest import Branch, Counting, Declaration, Jump, Loop, Nest, Node, Opaque, Statement
from hotloop.ir.variables import Role, Variable
from hotloop.ir.variables import Step as AxisStep

ASSUMED_TRIPS = 16
_ARRAY_SYNTAX = ("=", "elements")


@dataclass(frozen=True)
class Spot:
    """A place in the program."""

    known: Mapping[str, Index] = field(default_factory=dict)
    """The value of each symbol and counter, over the counters of the steps."""
    counters: tuple[str, ...] = ()
    """The keys of the user's loops around."""
    depth: int = 0
    line: int = 0


class Tracer:
    def __init__(self, nest: Nest, values: Mapping[str, int]) -> None:
        self.nest = nest
        self.assumptions: dict[str, None] = {}
        self.unset: dict[str, int] = {}
        """The symbols that lack a value, each with a line that needs it."""
        self._values = values
        self._symbols = {key: Index.of(n) for key, n in symbol_values(nest, values).items()}
        self._arrays: dict[Variable, Variable] = {}
        self._loaded_at: dict[str, Index] = {}
        """For a scalar that holds an element of an index array: the position of that element."""
        self.start = Spot(self._symbols, line=nest.span.line)

    def assume(self, sentence: str) -> None:
        self.assumptions[sentence] = None

    def index(self, index: Index, at: Spot) -> Index:
        return index.substitute(self._known(index.keys, at))

    def condition(self, condition: Condition, at: Spot) -> Condition:
        return substitute_condition(condition, self._known(condition_keys(condition), at))

    def _known(self, keys: Iterable[str], at: Spot) -> Mapping[str, Index]:
        missing = sorted(key for key in keys if key not in at.known)
        for key in missing:
            self.unset.setdefault(self.nest.variables[key].text, at.line)
        return {**at.known, **dict.fromkeys(missing, Index())} if missing else at.known

    def _is_open(self, keys: Iterable[str], at: Spot) -> bool:
        """Whether one of them gets its value from data, so that the user cannot give it one."""
        variables = (self.nest.variables.get(key) for key in keys if key not in at.known)
        return any(one is None or one.role is not Role.SYMBOL for one in variables)

    def nodes(self, nodes: Iterable[Node], at: Spot) -> list[Step]:
        return [step for node in nodes for step in self._node(node, at)]

    def _node(self, node: Node, at: Spot) -> list[Step]:
        at = replace(at, line=node.span.line)
        match node:
            case Statement():
                return self.reads(node.expression, at)
            case Declaration(variable=variable, value=value):
                return self.reads(Store(Reference(variable), "", value), at) if value else []
            case Loop():
                return self._loop(node, at)
            case Branch():
                test = self.reads(node.test, at)
                arms = self.nodes(node.then, at), self.nodes(node.otherwise, at)
                return test + self._either(node.condition, *arms, at)
            case Jump():
                self.assume(f"The `{node.kind}` on line {at.line} is taken never to happen.")
                return []
            case Opaque():
                self._assume_nothing_more(node.reason, at.line)
                return self.nodes(node.body, at)

    def _assume_nothing_more(self, reason: str, line: int) -> None:
        self.assume(f"Line {line} may touch more than is counted: it {reason}.")

    def _either(
        self, condition: Condition | None, then: list[Step], otherwise: list[Step], at: Spot
    ) -> list[Step]:
        if not then and not otherwise:
            return []
        if condition is not None and condition_keys(condition) <= at.known.keys():
            return [When(self.condition(condition, at), tuple(then), tuple(otherwise))]
        self.assume(f"The test on line {at.line} is not known, so all that it guards is counted.")
        return then + otherwise

    def repeat(
        self,
        key: str,
        ends: tuple[Index, Index],
        step: int,
        body: Callable[[Spot], list[Step]],
        at: Spot,
    ) -> list[Step]:
        """The `ends` are the first value and the limit, over the counters of the steps."""
        first, last = ends
        trips = (last - first) * (1 if step > 0 else -1) // abs(step) + 1
        # Tiles and triangles span tighter boxes with their own values; bands, with their offsets.
        keeps_values = trips.terms and all(factor % step == 0 for _, factor in first.terms)
        start = (
            Index(first.terms) * (1 if step > 0 else -1) // abs(step) if keeps_values else Index()
        )
        value = first + (Index.of(counter(at.depth)) - start) * step
        steps = body(replace(at, known={**at.known, key: value}, depth=at.depth + 1))
        return [Repeat(start, start + trips - 1, tuple(steps))] if steps else []

    def _loop(self, loop: Loop, at: Spot) -> list[Step]:
        counting = loop.counting
        key = counting.counter.key if counting else f"pass@{loop.span.start}"
        once, each = (loop.control, ()) if counting else (loop.control[:1], loop.control[1:])
        before = [step for part in once for step in self.reads(part, at)]

        def body(inside: Spot) -> list[Step]:
            inside = replace(inside, counters=(*at.counters, key))
            tests = [step for part in each for step in self.reads(part, inside)]
            return tests + self.nodes(loop.body, inside)

        step = counting.step if counting else 1
        if counting and (known := self._ends(counting, at)):
            ends, entry = known
            steps = self.repeat(key, ends, step, body, at)
            return before + (self._either(AllOf(entry), steps, [], at) if entry else steps)
        trips = self._values.get(f"trips@{at.line}", ASSUMED_TRIPS)
        if counting and counting.start is not None and not self._is_open(counting.start.keys, at):
            first = self.index(counting.start, at)
        else:  # As the rows of a sparse matrix do, each run goes on where the one before ended.
            first = self.index(self._position(loop.control[:1], (), at), at) * (trips * abs(step))
        steps = self.repeat(key, (first, first + (trips - 1) * step), step, body, at)
        if steps:
            self.assume(
                f"The length of the loop on line {at.line} depends on data, "
                f"and is taken to be {trips} iterations."
            )
        return before + steps

    def _ends(
        self, counting: Counting, at: Spot
    ) -> tuple[tuple[Index, Index], tuple[Condition, ...]] | None:
        """The first value and the limit, and the parts of the test that only let the loop start."""
        key, start, test = counting.counter.key, counting.start, counting.test
        if start is None or test is None:
            return None
        if self._is_open(start.keys | (condition_keys(test) - {key}), at):
            return None
        limits, entry = [], []
        for part in conjuncts(test):
            if key not in condition_keys(part):
                entry.append(part)
            elif isinstance(part, NonNegative) and domains.is_linear_in(part.value, key):
                limits.append(self.index(domains.bound(part.value, key), at))
            else:
                return None
        if not limits:
            return None
        limit = extreme("min" if counting.step > 0 else "max", limits)
        return (self.index(start, at), limit), tuple(entry)

    def reads(self, expression: Expression, at: Spot) -> list[Step]:
        """From left to right. An element comes after its subscripts, and a write comes last."""
        match expression:
            case Reference():
                return self._all(expression.operands, at) + self.touch(expression, False, at)
            case Store(target, operator, value):
                steps = self._all(target.operands, at)
                steps += self.touch(target, False, at) if operator else []
                steps += self.reads(value, at) + self.touch(target, True, at)
                if not target.subscripts and not operator:
                    self._remember(target.variable, value)
                return steps
            case Operation("&", (Reference() as place,)):
                return self._all(place.operands, at)
            case Operation("?:" | "&&" | "||", (first, second, *third), test=test):
                if test is not None and expression.operator == "||":
                    test = negation(test)
                steps = self.reads(first, at)
                return steps + self._either(test, self.reads(second, at), self._all(third, at), at)
            case Call():
                steps = self._all(expression.operands, at)
                for effect in sorted(expression.effects, key=lambda effect: effect.writes):
                    steps += self._effect(effect, expression.function, at)
                return steps
            case Unknown():
                self._assume_nothing_more(expression.reason, expression.span.line)
        return self._all(children(expression), at)

    def _all(self, expressions: Iterable[Expression], at: Spot) -> list[Step]:
        return [step for expression in expressions for step in self.reads(expression, at)]

    def _effect(self, effect: Effect, function: str, at: Spot) -> list[Step]:
        if not effect.reference.subscripts:
            return []
        if function not in _ARRAY_SYNTAX:
            self.assume(
                f"Each call of `{function}` on line {at.line} is taken to read, and then to "
                "write, each element that it may touch once."
            )
        else:
            self.assume(f"Line {at.line} is taken to go through each array once, in turn.")
        own = set(effect.counters)
        usable = (one for one in effect.when if not self._is_open(condition_keys(one) - own, at))
        solved = domains.solve(effect.counters, usable)

        def loops(number: int, at: Spot) -> list[Step]:
            if number == len(effect.counters):
                steps = self.touch(effect.reference, effect.writes, at)
                return self._either(AllOf(solved.rest), steps, [], at) if solved.rest else steps
            key = effect.counters[number]
            lower = [self.index(end, at) for end in solved.lower[number]] or [Index()]
            first = extreme("max", lower)
            upper = [self.index(end, at) for end in solved.upper[number]]
            if not upper:
                self.assume(f"A loop in `{function}` is taken to have {ASSUMED_TRIPS} iterations.")
            ends = first, extreme("min", upper or [first + (ASSUMED_TRIPS - 1)])
            at = replace(at, counters=(*at.counters, key))
            return self.repeat(key, ends, 1, lambda inside: loops(number + 1, inside), at)

        return loops(0, at)

    def touch(self, reference: Reference, writes: bool, at: Spot) -> list[Step]:
        variable, span = reference.variable, reference.span
        if not variable.axes or len(reference.subscripts) < len(variable.axes):
            return []
        text = " ".join(self.nest.file.text(span.start, span.end).split()) if span else ""
        subscripts = self.subscripts(reference, at)
        line = span.line if span else at.line
        return [Touch(self.array(variable), subscripts, writes, text or variable.text, line)]

    def array(self, variable: Variable) -> Variable:
        if variable not in self._arrays:
            axes = tuple(
                replace(
                    axis,
                    extent=axis.extent and axis.extent.substitute(self._symbols),
                    lower=axis.lower.substitute(self._symbols),
                )
                for axis in variable.axes
            )
            self._arrays[variable] = replace(variable, axes=axes)
        return self._arrays[variable]

    def subscripts(self, reference: Reference, at: Spot) -> tuple[Index, ...]:
        """An index array is taken to hold 0, 1, 2, ..., wrapped round to stay inside the axis."""
        written = [
            None if index is None or self._is_open(index.keys, at) else index
            for index in reference.subscripts
        ]
        if None not in written:
            return tuple(self.index(index, at) for index in written if index is not None)
        self.assume(
            f"A subscript of `{reference.variable.text}` on line {at.line} is not known, and is "
            "taken to run through the array in order. Scattered values would miss more."
        )
        used = [key for index in written if index is not None for key in index.keys]
        position = self.index(self._position(reference.operands, used, at), at)
        axes, found = self.array(reference.variable).axes, []
        for number, (axis, index) in enumerate(zip(axes, written, strict=True)):
            length = axis.extent.constant if axis.extent and not axis.extent.terms else 0
            is_flat = any(
                one.step is AxisStep.FLAT for one in axes[max(number - 1, 0) : number + 1]
            )
            lower = Index() if axis.lower.terms else axis.lower
            if index is not None:
                found.append(self.index(index, at))
            elif None in written[number + 1 :]:
                found.append(lower)
            elif length > 0 and not is_flat:
                found.append(lower + position - position // length * length)
            else:
                found.append(lower + position)
        return tuple(found)

    def _remember(self, scalar: Variable, value: Expression) -> None:
        if (position := next(self._loads([value]), None)) is not None:
            self._loaded_at[scalar.key] = position

    def _position(self, operands: Iterable[Expression], used: Sequence[str], at: Spot) -> Index:
        """Where in its index array the value comes from; failing that, a loop's counter."""
        loads = (one for one in self._loads(operands) if one.keys <= at.known.keys())
        free = (Index.of(key) for key in reversed(at.counters) if key not in used)
        return next(loads, None) or next(free, Index())

    def _loads(self, expressions: Iterable[Expression]) -> Iterator[Index]:
        for part in (part for whole in expressions for part in walk_expression(whole)):
            if not isinstance(part, Reference):
                continue
            if part.variable.key in self._loaded_at:
                yield self._loaded_at[part.variable.key]
            elif part.subscripts and None not in part.subscripts:
                position = Index()
                for axis, index in zip(
                    self.array(part.variable).axes, part.subscripts, strict=False
                ):
                    length = axis.extent.constant if axis.extent and not axis.extent.terms else 0
                    position = position * length + (index or Index()) - axis.lower.constant
                yield position
