"""Propagates locations along the constraints until nothing changes."""

from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial

from hotloop.frontends.c.origins.constraints import (
    FOREIGN,
    OUTSIDE,
    VECTORS,
    Shape,
    Signature,
    Slot,
    UnknowableError,
)

MAX_STEPS = 10_000_000
MAX_NESTING = 12


class Object:
    """A variable, a function, or all the blocks from one allocation site."""

    def __init__(self, label: Callable[[], str], number: int) -> None:
        self._label = label
        self.number = number
        self.locations: list[Location] = []
        self.has_escaped = False
        self.signature: Callable[[], Signature] | None = None

    @property
    def name(self) -> str:
        return f"{self._label()} #{self.number}"


class Location:
    """An object or a field in it. The elements of an array are one location."""

    __slots__ = ("content", "depth", "fields", "is_roomy", "kinds", "owner")

    def __init__(self, owner: Object, content: int, depth: int, is_roomy: bool) -> None:
        self.owner = owner
        self.content = content
        self.depth = depth
        self.is_roomy = is_roomy
        self.kinds: frozenset[str] = frozenset()
        self.fields: dict[str, Location] = {}


class Solver:
    def __init__(self) -> None:
        self.sets: defaultdict[int, set[Location]] = defaultdict(set)
        self.exposed: set[Object] = set()
        """What a pointer of unknown origin may point into."""
        self._size = OUTSIDE + 1
        self._objects = 0
        self._edges: defaultdict[int, set[int]] = defaultdict(set)
        self._watchers: defaultdict[int, list[Callable[[Location], None]]] = defaultdict(list)
        self._fresh: dict[int, set[Location]] = {}
        self._queue: deque[int] = deque()
        self._late: list[tuple[Callable[[Location], None], list[Location]]] = []
        self._steps = 0
        self._sink = self.reserve(1)
        self.outside = self.create(lambda: "outside", None)
        self.watch(self._sink, lambda location: self.escape(location.owner))
        self.add(OUTSIDE, self.outside)
        self.escape(self.outside.owner)

    def reserve(self, count: int) -> int:
        self._size += count
        return self._size - count

    def create(self, label: Callable[[], str], shape: Shape | None, depth: int = 0) -> Location:
        self._objects += 1
        location = self._location(Object(label, self._objects), depth, is_roomy=True)
        if shape:
            self.use(shape, False, location)
        return location

    def add(self, node: int, location: Location) -> None:
        self._extend(node, {location})

    def flow(self, node: int, source: int) -> None:
        self._steps += 1
        if node != source and node not in self._edges[source]:
            self._edges[source].add(node)
            if source in self.sets:
                self._extend(node, self.sets[source])

    def leak(self, node: int) -> None:
        self.flow(self._sink, node)

    def watch(self, node: int, action: Callable[[Location], None]) -> None:
        """The action will be applied to every location that the node ever holds."""
        self._watchers[node].append(action)
        if node in self.sets:
            self._late.append((action, list(self.sets[node])))

    def solve(self) -> None:
        while self._queue or self._late:
            if self._steps > MAX_STEPS:
                raise UnknowableError("its pointers are too entangled")
            if self._late:
                action, locations = self._late.pop()
                for location in locations:
                    action(location)
                continue
            node = self._queue.popleft()
            fresh = self._fresh.pop(node)
            for successor in self._edges.get(node, ()):
                self._extend(successor, fresh)
            for action in tuple(self._watchers.get(node, ())):
                self._steps += len(fresh)
                for location in fresh:
                    action(location)

    def load(self, node: int, location: Location) -> None:
        self.flow(node, OUTSIDE if location.owner.has_escaped else location.content)

    def store(self, source: int, location: Location) -> None:
        self.flow(self._sink if location.owner.has_escaped else location.content, source)

    def use(self, shape: Shape, is_stepping: bool, location: Location) -> None:
        if location.owner.has_escaped:
            return
        if shape == FOREIGN or (is_stepping and not location.is_roomy):
            self.escape(location.owner)
        elif not location.kinds:
            location.kinds = shape.kinds
            if shape == VECTORS:
                self._give_elements(location)
        elif location.kinds.isdisjoint(shape.kinds) and shape.as_base not in location.kinds:
            self.escape(location.owner)

    def select(self, node: int, slot: Slot, location: Location) -> None:
        owner = location.owner
        self.use(slot.owner, False, location)
        if location.depth > MAX_NESTING:
            self.escape(owner)
        if owner.has_escaped or (slot.owner.as_base and slot.owner.as_base not in location.kinds):
            self.add(node, location)
        elif slot.shape == FOREIGN:
            # The library's code knows its own object, but not the one around it.
            self.exposed.add(owner)
            self.add(node, self.outside)
        else:
            if slot.name not in location.fields:
                field = self._location(owner, location.depth + 1, slot.is_roomy)
                location.fields[slot.name] = field
            field = location.fields[slot.name]
            if slot.shape:
                self.use(slot.shape, False, field)
            self.add(node, field)

    def after(self, location: Location, slot: Slot | None) -> set[Location]:
        """What `select`, or without a slot `load`, has made of a location. It changes nothing."""
        if slot is None:
            return {self.outside} if location.owner.has_escaped else self.sets[location.content]
        if slot.shape == FOREIGN:
            return {location, self.outside}
        return {
            location if location.owner.has_escaped else location.fields.get(slot.name, location)
        }

    def escape(self, escaping: Object) -> None:
        if escaping.has_escaped:
            return
        escaping.has_escaped = True
        self.exposed.add(escaping)
        for location in escaping.locations:
            self.leak(location.content)
            self.flow(location.content, OUTSIDE)
        if escaping.signature:
            self.feed(OUTSIDE, escaping.locations[0])

    def feed(self, source: int, function: Location) -> None:
        if not function.owner.signature:
            self.leak(source)
            return
        signature = function.owner.signature()
        for parameter in signature.inputs:
            if parameter is not None:
                self.flow(parameter, source)
        if signature.result is not None:
            self.leak(signature.result)

    def call(self, call: Signature, function: Location) -> None:
        self.bind(call, function.owner.signature() if function.owner.signature else Signature())

    def bind(self, call: Signature, function: Signature) -> None:
        """Where only one side expects an address, as with `...`, it passes through the outside."""
        for at in range(max(len(call.inputs), len(function.inputs))):
            self._pass(
                function.inputs[at] if at < len(function.inputs) else None,
                call.inputs[at] if at < len(call.inputs) else None,
            )
        self._pass(call.result, function.result)

    def _pass(self, node: int | None, source: int | None) -> None:
        if node is not None or source is not None:
            self.flow(self._sink if node is None else node, OUTSIDE if source is None else source)

    def _location(self, owner: Object, depth: int, is_roomy: bool) -> Location:
        location = Location(owner, self.reserve(1), depth, is_roomy)
        owner.locations.append(location)
        return location

    def _give_elements(self, vector: Location) -> None:
        if vector.depth > MAX_NESTING:
            self.escape(vector.owner)
            return
        label = partial(_elements_of, vector.owner)
        self.add(vector.content, self.create(label, None, vector.depth + 2))

    def _extend(self, node: int, locations: set[Location]) -> None:
        self._steps += 1 + len(locations) // 16
        held = self.sets[node]
        if fresh := locations - held:
            held |= fresh
            if node in self._fresh:
                self._fresh[node] |= fresh
            else:
                self._fresh[node] = fresh
                self._queue.append(node)


def _elements_of(owner: Object) -> str:
    return f"elements in {owner.name}"
