"""What a function does to pointers, as constraints between nodes. A node is a set of locations."""

from dataclasses import dataclass
from typing import NamedTuple

from clang.cindex import Cursor

NOTHING, OUTSIDE = 0, 1
"""The nodes that all functions share: null, and a pointer to anything that has escaped."""


class UnknowableError(Exception):
    """The program is too large, or does something whose effects have no bounds."""


class Shape(NamedTuple):
    """How a location is used. Two uses agree if they have a kind in common."""

    kinds: frozenset[str]
    as_base: str = ""
    """For a class without pointers: the kind that it has as the base of one with pointers."""


NUMBERS, POINTERS, VECTORS, FOREIGN = (
    Shape(frozenset({name})) for name in ("numbers", "pointers", "vectors", "foreign")
)


class Slot(NamedTuple):
    """A field. The members of a union share their name."""

    owner: Shape
    name: str
    shape: Shape | None
    is_roomy: bool = False
    """Whether pointer arithmetic can stay inside it."""


class Signature(NamedTuple):
    """The nodes of a call or a function, with None for whatever holds no address."""

    inputs: tuple[int | None, ...] = ()
    """`this`, the place for a result that is an object, and then the arguments."""
    result: int | None = None


@dataclass(frozen=True, slots=True)
class Create:
    node: int
    site: Cursor
    shape: Shape | None
    symbol: str = ""
    """Names a static object, of which there is one for all calls."""


@dataclass(frozen=True, slots=True)
class Flow:
    node: int
    source: int


@dataclass(frozen=True, slots=True)
class Load:
    node: int
    address: int


@dataclass(frozen=True, slots=True)
class Store:
    address: int
    source: int


@dataclass(frozen=True, slots=True)
class Select:
    node: int
    address: int
    slot: Slot


@dataclass(frozen=True, slots=True)
class Use:
    address: int
    shape: Shape
    is_stepping: bool


@dataclass(frozen=True, slots=True)
class Refer:
    """The address of a function, or of a lambda whose constraints are part of this body."""

    node: int
    function: "Body | Signature"


@dataclass(frozen=True, slots=True)
class Call:
    function: "Body | int"
    signature: Signature


@dataclass(frozen=True, slots=True)
class Feed:
    """A call in which every argument may be the source."""

    function: int
    source: int


Constraint = Create | Flow | Load | Store | Select | Use | Refer | Call | Feed


class Body:
    """The constraints of one function. Each is recorded once, as their order means nothing."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.size = OUTSIDE + 1
        self.signature = Signature()
        self.constraints: list[Constraint] = []
        self.callees: list[Body] = []
        """One entry for each direct call."""
        self.idle: dict[int, Create] = {}
        """Variables that no constraint mentions, such as most counters."""
        self.places: list[tuple[Cursor, int | None]] = []
        """Expressions, with their addresses if they have any."""
        self._known: dict[object, int] = {}

    def node(self) -> int:
        self.size += 1
        return self.size - 1

    def create(self, site: Cursor, shape: Shape | None, symbol: str = "") -> int:
        node = self.node()
        self.idle[node] = Create(node, site, shape, symbol)
        if symbol:
            self._wake(node)
        return node

    def flow(self, node: int, source: int) -> None:
        if source != NOTHING and self._is_new("flow", node, source):
            self._add(Flow(node, source), node, source)

    def join(self, *sources: int) -> int:
        distinct = sorted(set(sources) - {NOTHING})
        if len(distinct) < 2:
            return distinct[0] if distinct else NOTHING
        key = ("join", *distinct)
        if key not in self._known:
            self._known[key] = self.node()
            for source in distinct:
                self.flow(self._known[key], source)
        return self._known[key]

    def load(self, address: int) -> int:
        if address in (NOTHING, OUTSIDE):
            return address
        if (key := ("load", address)) not in self._known:
            self._known[key] = self.node()
            self._add(Load(self._known[key], address), address)
        return self._known[key]

    def store(self, address: int, source: int) -> None:
        if NOTHING not in (address, source) and self._is_new("store", address, source):
            self._add(Store(address, source), address, source)

    def escape(self, source: int) -> None:
        if source != OUTSIDE:
            self.store(OUTSIDE, source)

    def select(self, address: int, slot: Slot) -> int:
        if address in (NOTHING, OUTSIDE):
            return address
        if (key := (address, slot)) not in self._known:
            self._known[key] = self.node()
            self._add(Select(self._known[key], address, slot), address)
        return self._known[key]

    def use(self, address: int, shape: Shape | None, is_stepping: bool = False) -> None:
        if shape is None or address in (NOTHING, OUTSIDE):
            return
        if address in self.idle and self.idle[address].shape == shape:
            return
        if self._is_new(address, shape, is_stepping):
            self._add(Use(address, shape, is_stepping), address)

    def refer(self, function: "Body | Signature") -> int:
        node = self.node()
        self._add(Refer(node, function))
        return node

    def call(self, function: "Body | int", signature: Signature) -> None:
        # Calls that pass no address have the same effects, but for what they allocate.
        if self._is_new(function, signature):
            self._add(Call(function, signature), *signature.inputs)
            if isinstance(function, Body):
                self.callees.append(function)

    def feed(self, function: int, source: int) -> None:
        self._add(Feed(function, source), source)

    def _is_new(self, *key: object) -> bool:
        is_new = key not in self._known
        self._known[key] = NOTHING
        return is_new

    def _add(self, constraint: Constraint, *mentioned: int | None) -> None:
        for node in mentioned:
            if node is not None:
                self._wake(node)
        self.constraints.append(constraint)

    def _wake(self, node: int) -> None:
        if node in self.idle:
            self.constraints.append(self.idle.pop(node))
