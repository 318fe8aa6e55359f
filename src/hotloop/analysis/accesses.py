"""What one statement reads and writes, and under which conditions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from hotloop.analysis.sets import conjuncts, multiple
from hotloop.ir.expressions import Call, Expression, Operation, Reference, Store, children
from hotloop.ir.index import (
    Condition,
    Index,
    NonNegative,
    condition_keys,
    negation,
    substitute_condition,
)
from hotloop.ir.nest import (
    Branch,
    Counting,
    Declaration,
    Jump,
    Loop,
    Node,
    Statement,
    walk_nodes,
)
from hotloop.ir.variables import Role, Step, Variable


class Extent(NamedTuple):
    least: Index
    length: int


@dataclass(frozen=True)
class Private:
    """A variable's life that begins and ends within one iteration of the loops that `keys` count.

    Each such iteration is given a copy of its own, which is what scalar expansion means.
    """

    variable: Variable
    actions: frozenset[int]
    keys: tuple[str, ...]
    extents: tuple[Extent, ...] = ()
    """For each axis of an array whose declaration is not copied."""


@dataclass(frozen=True)
class Situation:
    """Where, inside a statement, something is evaluated."""

    when: tuple[Condition, ...] = ()
    inner_counters: tuple[str, ...] = ()
    certain: bool = True
    """False where it depends on data as well as on `when`."""

    def given(self, condition: Condition | None, holds: bool = True) -> "Situation":
        if condition is None:
            return replace(self, certain=False)
        return replace(
            self, when=self.when + conjuncts(condition if holds else negation(condition))
        )

    def substituted(self, values: Mapping[str, Index]) -> "Situation":
        return replace(self, when=tuple(substitute_condition(one, values) for one in self.when))


@dataclass(frozen=True)
class Access:
    variable: Variable
    subscripts: tuple[Index | None, ...]
    writes: bool
    situation: Situation
    reference: Reference | None = None
    private: Private | None = None
    is_hidden: bool = False
    """Whether a callee makes it, so that no text of the nest can send it elsewhere."""

    @property
    def storage(self) -> str | Private:
        return self.private or self.variable.key

    @property
    def location(self) -> tuple[Index | None, ...]:
        """The subscripts, after the counters that pick a private copy."""
        keys = self.private.keys if self.private else ()
        return (*map(Index.of, keys), *self.subscripts)

    @property
    def is_copied_by_element(self) -> bool:
        """Whether new code replaces the whole use, and not just the variable's name."""
        return bool(self.private and self.private.extents)

    @property
    def is_exact(self) -> bool:
        """Whether each instance of the statement touches just this element, without fail."""
        return self.situation == Situation() and None not in self.subscripts


@dataclass
class Effects:
    accesses: list[Access] = field(default_factory=list)
    facts: list[tuple[Situation, Condition]] = field(default_factory=list)
    evaluated: list[tuple[Situation, Variable]] = field(default_factory=list)
    """Each mention of a variable whose mere evaluation can fault."""


def iteration_conditions(counting: Counting | None) -> tuple[Condition, ...] | None:
    """The values that a loop's counter takes, or None if they are not affine."""
    if counting is None or counting.start is None or counting.test is None:
        return None
    travelled = (Index.of(counting.counter.key) - counting.start) * (1 if counting.step > 0 else -1)
    stride = (multiple(travelled, abs(counting.step)),) if abs(counting.step) > 1 else ()
    return (*conjuncts(NonNegative(travelled)), *conjuncts(counting.test), *stride)


def early_jumps(nodes: tuple[Node, ...], is_last: bool = True) -> Iterator[Jump]:
    """The jumps in a loop's body, except a `continue` that has nothing left to skip."""
    for node in nodes:
        ends = is_last and node is nodes[-1]
        if isinstance(node, Jump) and not (ends and node.kind == "continue"):
            yield node
        elif isinstance(node, Branch):
            yield from early_jumps(node.then, ends)
            yield from early_jumps(node.otherwise, ends)


def is_left_early(loop: Loop) -> bool:
    return any(early_jumps(loop.body))


def has_continue(node: Node) -> bool:
    """Whether a statement of a loop that is not left early jumps to the end of the iteration."""
    return any(early_jumps((node,), is_last=False))


def header_effects(node: Loop | Branch, where: Situation) -> Effects:
    """The facts and faulting reads of a header whose bounds or condition are affine."""
    collector = _Collector(frozenset(), frozenset())
    effects = collector.effects
    if isinstance(node, Branch):
        collector.read(node.test, where)
        effects.facts += [(where, fact) for fact in node.facts]
    elif node.counting and node.counting.start is not None:
        key, step = node.counting.counter.key, node.counting.step
        for expression in node.control:
            collector.read(expression, where)
        # Only the first test is sure to be made: `i < n && i < p->m` reads `p` if the start passes.
        effects.evaluated = [
            (place.substituted({key: node.counting.start}), variable)
            for place, variable in effects.evaluated
        ]
        running = _inside(node, where)
        for fact in node.facts:
            effects.facts.append((where, substitute_condition(fact, {key: node.counting.start})))
            effects.facts.append((running, substitute_condition(fact, {key: Index.of(key) + step})))
    effects.accesses.clear()
    return effects


def effects_of(
    node: Node, counters: frozenset[str], skipped: tuple[Expression, ...] = ()
) -> Effects:
    """The effects of a statement, or of a loop or branch that is moved as a whole."""
    hidden = frozenset(variable.key for variable in _declared_within(node))
    collector = _Collector(counters, hidden, skipped)
    assigned = collector.nodes((node,), Situation(), frozenset())
    effects = collector.effects
    # A scalar that every path assigns is written for certain, whichever path is taken.
    for variable in assigned:
        effects.accesses.append(Access(variable, (), True, Situation()))
    effects.accesses = list(dict.fromkeys(effects.accesses))
    return effects


def _declared_within(node: Node) -> Iterator[Variable]:
    for inner in walk_nodes([node]):
        match inner:
            case Declaration(variable=variable) if inner is not node:
                yield variable
            case Loop(control=(start, *_)):
                # In `for (int k = ...`, the name is a declarator and not a reference.
                for target in _certain_targets(start):
                    if target.variable.declared_inside and target.span is None:
                        yield target.variable


def _certain_targets(expression: Expression) -> Iterator[Reference]:
    match expression:
        case Store():
            yield expression.target
            yield from _certain_targets(expression.value)
        case Operation(operator="," | "cast"):
            for operand in expression.operands:
                yield from _certain_targets(operand)


def _inside(loop: Loop, where: Situation) -> Situation:
    conditions = iteration_conditions(loop.counting)
    counter = (loop.counting.counter.key,) if loop.counting else ()
    return Situation(
        where.when + (conditions or ()),
        where.inner_counters + counter,
        where.certain and conditions is not None and not is_left_early(loop),
    )


class _Collector:
    def __init__(
        self, counters: frozenset[str], hidden: frozenset[str], skipped: tuple[Expression, ...] = ()
    ) -> None:
        self.effects = Effects()
        self._skipped = skipped
        self._ignored = counters | hidden
        self._assigned: frozenset[Variable] = frozenset()
        self._unbounded: frozenset[str] = frozenset()
        """The counters of the loops around, where their bounds depend on data."""

    def nodes(
        self, nodes: tuple[Node, ...], where: Situation, assigned: frozenset[Variable]
    ) -> frozenset[Variable]:
        """Returns the scalars that are sure to have been assigned afterwards."""
        for node in nodes:
            self._assigned = assigned
            if isinstance(node, Statement | Declaration | Branch):
                self.effects.facts += [(where, fact) for fact in node.facts]
            match node:
                case Statement(expression=expression):
                    assigned = self._evaluate(expression, where, assigned)
                case Declaration(variable=variable, value=value) if value is not None:
                    self.read(value, where)
                    self._record(Reference(variable, (None,) * len(variable.axes)), True, where)
                    assigned |= self._scalar(variable)
                case Branch():
                    self.read(node.test, where)
                    then = self.nodes(node.then, where.given(node.condition), assigned)
                    other = self.nodes(node.otherwise, where.given(node.condition, False), assigned)
                    assigned = then & other
                case Loop():
                    assigned = self._loop(node, where, assigned)
        return assigned

    def _evaluate(
        self, expression: Expression, where: Situation, assigned: frozenset[Variable]
    ) -> frozenset[Variable]:
        if isinstance(expression, Operation) and expression.operator == ",":
            for operand in expression.operands:
                assigned = self._evaluate(operand, where, assigned)
            return assigned
        self._assigned = assigned
        self.read(expression, where)
        return assigned.union(*(self._scalar(one.variable) for one in _certain_targets(expression)))

    def _loop(
        self, loop: Loop, where: Situation, assigned: frozenset[Variable]
    ) -> frozenset[Variable]:
        inside, repeated = _inside(loop, where), loop.control
        if repeated and any(_certain_targets(repeated[0])):
            # The front end puts a store first only if it starts the loop, and so runs once.
            assigned, repeated = self._evaluate(repeated[0], where, assigned), repeated[1:]
        around = self._unbounded
        limits = iteration_conditions(loop.counting)
        if loop.counting and (not limits or any(condition_keys(one) & around for one in limits)):
            self._unbounded |= {loop.counting.counter.key}
        if limits is not None:
            self.effects.facts += header_effects(loop, where).facts
        else:
            self.effects.facts += [(inside, fact) for fact in loop.facts]
        self._assigned = assigned
        header = Situation(where.when, inside.inner_counters, certain=False)
        for expression in repeated:
            self.read(expression, header)
        self.nodes(loop.body, inside, assigned)
        self._unbounded = around
        return assigned

    def _scalar(self, variable: Variable) -> frozenset[Variable]:
        return frozenset() if variable.axes or self._is_ignored(variable) else frozenset([variable])

    def _is_ignored(self, variable: Variable) -> bool:
        return variable.role in (Role.SYMBOL, Role.TEMPORARY) or variable.key in self._ignored

    def read(self, expression: Expression, where: Situation) -> None:
        if any(expression is one for one in self._skipped):
            return
        match expression:
            case Call():
                self._call(expression, where)
            case Store(target=target):
                self.read(expression.value, where)
                if expression.operator:
                    self._record(target, False, where)
                self._record(target, True, where)
                for operand in target.operands:
                    self.read(operand, where)
            case Operation(operator="?:" | "&&" | "||", operands=(first, *later)):
                self.read(first, where)
                for position, operand in enumerate(later):
                    taken = position == 0 and expression.operator != "||"
                    self.read(operand, where.given(expression.test, taken))
            case _:
                if isinstance(expression, Reference):
                    self._record(expression, False, where)
                    if expression.definition:
                        self.read(expression.definition.value, where)
                for child in children(expression):
                    self.read(child, where)

    def _call(self, call: Call, where: Situation) -> None:
        touched = {effect.reference.variable for effect in call.effects}
        for operand in call.operands:
            match operand:
                case Operation("&", (Reference(definition=None) as at,)) if at.variable in touched:
                    for subscript in at.operands:
                        self.read(subscript, where)
                case _:
                    self.read(operand, where)
        for effect in call.effects:
            inside = Situation(
                where.when + effect.when,
                where.inner_counters + effect.counters,
                where.certain and effect.certain,
            )
            self._record(effect.reference, effect.writes, inside, is_hidden=True)

    def _record(
        self, reference: Reference, writes: bool, where: Situation, is_hidden: bool = False
    ) -> None:
        variable, subscripts = reference.variable, reference.subscripts
        if variable.hazards:
            self.effects.evaluated.append((where, variable))
        if self._is_ignored(variable) or len(subscripts) < len(variable.axes):
            return
        if not writes and variable in self._assigned:
            return
        subscripts = tuple(None if s and s.keys & self._unbounded else s for s in subscripts)
        # Nothing keeps an opaque column of a flat array inside its row.
        if None in subscripts and any(axis.step is Step.FLAT for axis in variable.axes):
            subscripts = (None,) * len(subscripts)
        access = Access(variable, subscripts, writes, where, reference, is_hidden=is_hidden)
        self.effects.accesses.append(access)
