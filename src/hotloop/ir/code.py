"""Rewritten loops, ready to be printed in a language."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from hotloop.ir.expressions import Reference
from hotloop.ir.index import Condition, Index
from hotloop.ir.nest import Node
from hotloop.ir.variables import Variable


@dataclass(frozen=True)
class Counter:
    """A loop variable of the new code."""

    key: str
    name: str
    """The name that it would like."""
    stands_for: Variable | None = None
    """The user's counter, where this one takes the same values."""


@dataclass(frozen=True, eq=False)
class Buffer:
    """A local variable of the new code that holds values of one of the user's."""

    variable: Variable
    suffix: str
    shape: tuple[int, ...] = ()
    whole: bool = False
    """Whether a cell holds all of the variable, rather than one of its elements."""


@dataclass(frozen=True)
class Place:
    storage: Variable | Buffer
    subscripts: tuple[Index, ...] = ()


@dataclass(frozen=True)
class Threads:
    uneven: bool
    """Whether they should take passes as they come, rather than equal shares."""
    trips: tuple[Index, ...] = ()
    least: int = 0
    """They are started only if the product of `trips` is greater than this."""


@dataclass(frozen=True)
class For:
    counter: Counter
    first: Index
    last: Index
    step: int
    body: tuple["Code", ...]
    threads: Threads | None = None
    vector: bool = False
    unrolled: bool = False
    vector_body: bool = False
    """Whether the unrolled body is to be vectorised, and not the loop."""
    reductions: tuple[tuple[str, Place], ...] = ()


@dataclass(frozen=True)
class If:
    conditions: tuple[Condition, ...]
    then: tuple["Code", ...]
    otherwise: tuple["Code", ...] = ()


@dataclass(frozen=True)
class Let:
    """An integer variable: the start of a tile, or where a later loop is to go on."""

    counter: Counter
    value: Index
    body: tuple["Code", ...]


@dataclass(frozen=True)
class Advance:
    """Gives a new value to the counter of a `Let`."""

    key: str
    value: Index


@dataclass(frozen=True)
class Declare:
    buffer: Buffer


@dataclass(frozen=True)
class Copy:
    target: Place
    source: Place


@dataclass(frozen=True)
class Run:
    """One of the user's statements."""

    node: Node
    counters: Mapping[str, Index]
    """The value of each of the user's counters around it."""
    variables: Mapping[str, Place]
    """Where its private variables are now, by key."""
    elements: tuple[tuple[Reference, Place], ...] = ()
    """References that read or write a buffer instead."""


Code: TypeAlias = For | If | Let | Advance | Declare | Copy | Run


def walk_code(codes: Iterable[Code]) -> Iterator[Code]:
    for code in codes:
        yield code
        if isinstance(code, For | Let):
            yield from walk_code(code.body)
        elif isinstance(code, If):
            yield from walk_code(code.then + code.otherwise)
