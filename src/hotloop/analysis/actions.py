"""Cuts a nest into actions: the pieces whose instances a schedule puts in order."""

from dataclasses import dataclass, field, replace

import islpy as isl

from hotloop.analysis import sets
from hotloop.analysis.accesses import (
    Access,
    Effects,
    Private,
    Situation,
    early_jumps,
    effects_of,
    has_continue,
    header_effects,
    iteration_conditions,
)
from hotloop.analysis.reductions import Reduction, reduction_in
from hotloop.ir.expressions import Constant, Expression, Reference, Unknown, walk_expression
from hotloop.ir.index import Condition, Index, Zero, negation
from hotloop.ir.nest import (
    Branch,
    Counting,
    Declaration,
    Jump,
    Loop,
    Nest,
    Node,
    Opaque,
    own_expressions,
    walk_nodes,
)
from hotloop.ir.schedule import Item, Leaf, Sweep, actions_in
from hotloop.ir.source import Refusal
from hotloop.ir.variables import ScalarType, Variable

MOST_ACTIONS = 200
MOST_DEPTH = 8
_TRUTH = ScalarType("unsigned", 1, "")
_DEPARTURES = {"return": "returns from the function", "stop": "may end the program"}


@dataclass(frozen=True)
class Position:
    """A place in the nest, inside affine loops and branches only."""

    counters: tuple[Variable, ...] = ()
    domain: tuple[Condition, ...] = ()
    time: tuple[Index, ...] = ()
    """Places and counters by turns. Instances ran in the lexicographic order of this."""

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(counter.key for counter in self.counters)


@dataclass(frozen=True, eq=False)
class Action:
    """A statement, or a loop or branch that depends on data and so moves as a whole."""

    number: int
    node: Node
    at: Position
    accesses: tuple[Access, ...]
    part: Expression | None = None
    """Set if it only works out this part of the statement, for the action that has the rest."""
    values: tuple[tuple[Expression, Variable], ...] = ()
    """The private variables that hold such parts."""
    hands_back: bool = False
    """Whether it only copies the last value of a private variable to the variable itself."""
    observes: tuple[Reference, ...] = ()
    """Set if it only shows the check these elements."""

    @property
    def is_added(self) -> bool:
        return self.part is not None or self.hands_back

    @property
    def reduction(self) -> Reduction | None:
        return None if self.is_added else reduction_in(self.node)

    @property
    def name(self) -> str:
        return f"S{self.number}"

    @property
    def depth(self) -> int:
        return len(self.at.counters)

    @property
    def has_loop(self) -> bool:
        return not self.is_added and any(isinstance(n, Loop) for n in walk_nodes([self.node]))

    def using(self, variable: Variable, private: Private | None) -> "Action":
        """With that copy of the variable, or with the variable itself."""
        uses = (replace(a, private=private) if a.variable == variable else a for a in self.accesses)
        return replace(self, accesses=tuple(uses))

    def mapped_to(self, name: str, values: tuple[Index | None, ...], where: Situation) -> isl.Map:
        """From instances to a tuple of values, of which an opaque one may be anything."""
        outputs = tuple(f"o{position}" for position in range(len(values)))
        equations = tuple(
            Zero(value - Index.of(output))
            for value, output in zip(values, outputs, strict=True)
            if value is not None
        )
        conditions = self.at.domain + where.when + equations
        return sets.relation(
            (self.name, self.at.keys), (name, outputs), conditions, where.inner_counters
        )

    def touches(self, access: Access) -> isl.Map:
        return self.mapped_to("cell", access.location, access.situation)

    @property
    def times(self) -> isl.Map:
        padding = (Index(),) * (2 * MOST_DEPTH + 1 - len(self.at.time))
        return self.mapped_to("", self.at.time + padding, Situation())


@dataclass(frozen=True)
class Header:
    """An affine loop, with the place at which it is entered."""

    loop: Loop
    counting: Counting
    at: Position
    iterations: tuple[Condition, ...]


@dataclass
class Parts:
    actions: list[Action] = field(default_factory=list)
    headers: list[Header] = field(default_factory=list)
    effects: list[tuple[Position, Effects]] = field(default_factory=list)
    declared_depth: dict[str, int] = field(default_factory=dict)
    order: tuple[Item, ...] = ()


def find_unknown(nest: Nest) -> Refusal | None:
    """The first thing in it that the IR does not describe."""
    for node in walk_nodes(nest.body):
        if isinstance(node, Opaque):
            return Refusal(node.reason, node.span.line)
        for expression in own_expressions(node):
            for part in walk_expression(expression):
                if isinstance(part, Unknown):
                    remedy = "move the call out of the loop" * part.reason.startswith("calls ")
                    return Refusal(part.reason, part.span.line, remedy)
    return None


def find_obstacle(nest: Nest) -> Refusal | None:
    if refusal := next(iter(nest.obstacles), None) or find_unknown(nest):
        return refusal
    for node in walk_nodes(nest.body):
        if isinstance(node, Jump) and node.kind in _DEPARTURES:
            remedy = "make that test in a loop of its own"
            return Refusal(_DEPARTURES[node.kind], node.span.line, remedy)
    for node in nest.body:
        if isinstance(node, Loop) and (jump := _early_exit(node)):
            return Refusal(
                "it leaves the loop early, at a pass that the data decides", jump.span.line
            )
        if isinstance(node, Loop) and iteration_conditions(node.counting) is None:
            reason = "the number of iterations is not known when the loop starts"
            return Refusal(reason, node.span.line, "count with one integer between fixed bounds")
    return None


def cut(nest: Nest) -> Parts | Refusal:
    if obstacle := find_obstacle(nest):
        return obstacle
    parts = Parts()
    parts.order = _cut_nodes(nest.body, Position(), parts)
    if not parts.actions:
        return Refusal("it has no statement to reorder", nest.span.line)
    if len(parts.actions) > MOST_ACTIONS:
        reason = f"it has more than {MOST_ACTIONS} statements"
        return Refusal(reason, nest.span.line, "split it into shorter loops")
    return parts


def _cut_nodes(nodes: tuple[Node, ...], at: Position, parts: Parts) -> tuple[Item, ...]:
    items: list[Item] = []
    for node in nodes:
        if isinstance(node, Jump):  # A `continue` with nothing left to skip.
            continue
        here = replace(at, time=(*at.time, Index.of(len(parts.effects))))
        if isinstance(node, Declaration):
            parts.declared_depth[node.variable.key] = len(at.counters)
            if node.value is None:
                continue
        if isinstance(node, Branch) and node.condition is not None:
            parts.effects.append((at, header_effects(node, Situation())))
            for arm, test in (
                (node.then, node.condition),
                (node.otherwise, negation(node.condition)),
            ):
                items += _cut_nodes(
                    arm, replace(at, domain=at.domain + sets.conjuncts(test)), parts
                )
        elif header := _as_header(node, here):
            items += _cut_loop(header, parts)
        else:
            effects = effects_of(node, frozenset(at.keys))
            parts.effects.append((at, effects))
            items.append(Leaf(len(parts.actions)))
            parts.actions.append(Action(len(parts.actions), node, here, tuple(effects.accesses)))
    return tuple(items)


def _as_header(node: Node, at: Position) -> Header | None:
    if not isinstance(node, Loop) or _early_exit(node) or len(at.counters) == MOST_DEPTH:
        return None
    iterations = iteration_conditions(node.counting)
    return Header(node, node.counting, at, iterations) if node.counting and iterations else None


def _early_exit(loop: Loop) -> Jump | None:
    return next((jump for jump in early_jumps(loop.body) if jump.kind != "continue"), None)


def _without_continues(body: tuple[Node, ...]) -> tuple[Node, ...]:
    """What a `continue` may skip goes under a branch: an affine one, or one that moves whole."""
    if not any(early_jumps(body)):
        return body
    first = next(at for at, node in enumerate(body) if has_continue(node))
    match body[first]:
        case Branch(then=(Jump(),), otherwise=()) as skip if skip.condition is not None:
            return (
                *body[:first],
                replace(skip, then=(), otherwise=_without_continues(body[first + 1 :])),
            )
    span = replace(body[first].span, end=body[-1].span.end)
    return (*body[:first], Branch(span, Constant(_TRUTH), None, body[first:]))


def _cut_loop(header: Header, parts: Parts) -> tuple[Item, ...]:
    at, counter = header.at, header.counting.counter
    parts.headers.append(header)
    parts.effects.append((at, header_effects(header.loop, Situation())))
    value = Index.of(counter.key) * (1 if header.counting.step > 0 else -1)
    inside = Position((*at.counters, counter), at.domain + header.iterations, (*at.time, value))
    body = _cut_nodes(_without_continues(header.loop.body), inside, parts)
    return (Sweep(dict.fromkeys(actions_in(body), value), body, loop=header.loop),) if body else ()
