"""Gives each call of a small function its own copy of the constraints, and solves them all.

This is what tells apart the blocks from one wrapper, and the objects behind one accessor.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from clang.cindex import Cursor

from hotloop.frontends.c.origins.constraints import (
    OUTSIDE,
    Body,
    Call,
    Constraint,
    Create,
    Feed,
    Flow,
    Load,
    Refer,
    Select,
    Signature,
    Store,
    UnknowableError,
    Use,
)
from hotloop.frontends.c.origins.solver import Location, Solver

MAX_CONSTRAINTS = 1_000_000
_COMFORTABLE = 100_000
_SIZES_WORTH_COPYING = (5000, 1000, 200, 50, 15)


class Instances:
    def __init__(self, bodies: Sequence[Body], entries: Sequence[Body]) -> None:
        """Unseen code may call the entries."""
        self.solver = Solver()
        self.offsets: defaultdict[Body, list[int]] = defaultdict(list)
        """For each copy, what is added to the numbers of its nodes."""
        self._copied = _worth_copying(bodies)
        self._shared: dict[Body, Signature] = {}
        self.statics: dict[str | Body, Location] = {}
        self._pending: list[tuple[Body, int]] = []
        for entry in entries:
            self.solver.escape(self._function(entry).owner)
        count = 0
        while self._pending:
            while self._pending:
                body, offset = self._pending.pop()
                count += len(body.constraints)
                if count > MAX_CONSTRAINTS:
                    raise UnknowableError("it is too large")
                for constraint in body.constraints:
                    self._apply(constraint, offset)
            self.solver.solve()

    def locations(self, body: Body, node: int) -> set[Location]:
        sets = self.solver.sets
        return set().union(*(sets.get(_moved(by, node), ()) for by in self.offsets[body]))

    def _copy(self, body: Body) -> Signature:
        offset = self.solver.reserve(body.size)
        self.offsets[body].append(offset)
        self._pending.append((body, offset))
        return _moved_signature(offset, body.signature)

    def _share(self, body: Body) -> Signature:
        if body not in self._shared:
            self._shared[body] = self._copy(body)
        return self._shared[body]

    def _function(self, body: Body) -> Location:
        if body not in self.statics:
            self.statics[body] = self.solver.create(lambda: "function", None)
            self.statics[body].owner.signature = partial(self._share, body)
        return self.statics[body]

    def _object(self, created: Create) -> Location:
        if created.symbol in self.statics:
            location = self.statics[created.symbol]
            if created.shape:
                self.solver.use(created.shape, False, location)
            return location
        location = self.solver.create(partial(label, created.site), created.shape)
        if created.symbol:
            self.statics[created.symbol] = location
        return location

    def _apply(self, constraint: Constraint, offset: int) -> None:
        solver, at = self.solver, partial(_moved, offset)
        match constraint:
            case Use(address=address, shape=shape, is_stepping=is_stepping):
                solver.watch(at(address), partial(solver.use, shape, is_stepping))
            case Load(node=node, address=address):
                solver.watch(at(address), partial(solver.load, at(node)))
            case Create(node=node):
                solver.add(at(node), self._object(constraint))
            case Store(address=address, source=source):
                solver.watch(at(address), partial(solver.store, at(source)))
            case Select(node=node, address=address, slot=slot):
                solver.watch(at(address), partial(solver.select, at(node), slot))
            case Flow(node=node, source=source):
                solver.flow(at(node), at(source))
            case Call(function=Body() as body, signature=call):
                function = self._copy(body) if body in self._copied else self._share(body)
                solver.bind(_moved_signature(offset, call), function)
            case Call(function=int() as pointer, signature=call):
                solver.watch(at(pointer), partial(solver.call, _moved_signature(offset, call)))
            case Feed(function=pointer, source=source):
                solver.watch(at(pointer), partial(solver.feed, at(source)))
            case Refer(node=node, function=Body() as body):
                solver.add(at(node), self._function(body))
            case Refer(node=node, function=Signature() as signature):
                closure = solver.create(lambda: "lambda", None)
                closure.owner.signature = partial(_moved_signature, offset, signature)
                solver.add(at(node), closure)


def label(site: Cursor) -> str:
    return f"{site.spelling or 'object'} on line {site.location.line}"


def _moved(offset: int, node: int) -> int:
    return node + offset if node > OUTSIDE else node


def _moved_signature(offset: int, signature: Signature) -> Signature:
    inputs = tuple(node and _moved(offset, node) for node in signature.inputs)
    return Signature(inputs, signature.result and _moved(offset, signature.result))


def _worth_copying(bodies: Sequence[Body]) -> set[Body]:
    """The most that keeps the whole small. Sizes include the copies of callees."""
    order, recursive = _callees_first(bodies)
    called = {callee for body in bodies for callee in body.callees}
    for limit in _SIZES_WORTH_COPYING:
        sizes: dict[Body, int] = {}
        copied: set[Body] = set()
        for body in order:
            sizes[body] = len(body.constraints) + sum(sizes[c] for c in body.callees if c in copied)
            if body in called and body not in recursive and sizes[body] <= limit:
                copied.add(body)
        total = sum(size for body, size in sizes.items() if body not in copied)
        if total <= max(_COMFORTABLE, 2 * sum(len(body.constraints) for body in bodies)):
            return copied
    return set()


def _callees_first(bodies: Sequence[Body]) -> tuple[list[Body], set[Body]]:
    """Also returns at least one function from each cycle of calls."""
    order: list[Body] = []
    recursive: set[Body] = set()
    is_finished: dict[Body, bool] = {}
    pending = [(body, False) for body in bodies]
    while pending:
        body, is_leaving = pending.pop()
        if is_leaving:
            is_finished[body] = True
            order.append(body)
        elif body not in is_finished:
            is_finished[body] = False
            pending += [(body, True), *((callee, False) for callee in body.callees)]
        elif not is_finished[body]:
            recursive.add(body)
    return order, recursive
