"""Rewritten loops, ready to be printed in a language."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from hotloop.ir.expressions import Expression, Reference
from hotloop.ir.index import Condition, Index
from hotloop.ir.nest import Loop, Node
from hotloop.ir.replacement import THREADS, VECTORS
from hotloop.ir.variables import Variable

STACK_BYTES = 256 * 1024
"""What the new local arrays may take, so that they fit on any thread's stack."""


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
    ordered: bool = False
    """Whether the body has an `InOrder`. The threads then take single passes by turns."""
    collapse: int = 1
    """How many loops, each the whole body of the one before, are shared out as one."""
    clauses: tuple[str, ...] = ()
    """Those that a search chose, such as `schedule(guided, 4)`. All languages spell them alike."""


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
    values: tuple[tuple[Expression, Place], ...] = ()
    """Operations and calls that were worked out earlier. The place replaces the span."""


@dataclass(frozen=True)
class Evaluate:
    """Works out a part of one of the user's statements."""

    target: Place
    expression: Expression
    """An operation or a call, with a span."""
    within: Run
    """Has the counters that the expression names."""


@dataclass(frozen=True)
class InOrder:
    """The part of a threaded loop's pass that waits for the same part of the pass before."""

    body: tuple["Code", ...]


@dataclass(frozen=True)
class Observe:
    """Shows the check the element that a statement would write. No patch has one."""

    output: int
    element: Reference
    within: Run


Code: TypeAlias = For | If | Let | Advance | Declare | Copy | Run | Evaluate | InOrder | Observe


@dataclass(frozen=True)
class Transfer:
    """What a device needs of a variable: the memory from one element to another."""

    variable: Variable
    direction: Literal["to", "from", "tofrom"]
    first: tuple[Index, ...] = ()
    last: tuple[Index, ...] = ()


@dataclass(frozen=True)
class Offload:
    transfers: tuple[Transfer, ...]
    """For the whole nest."""
    has_threads: bool
    """Whether the threads of each team share its passes."""
    by_pointer: bool = False
    """Whether the loop is handed the device's own pointers."""


@dataclass(frozen=True)
class Directive:
    """Threads or vectors for a loop that otherwise stays as the user wrote it."""

    loop: Loop
    threads: Threads | None
    """Its trips may name the counters of the loops around."""
    vector: bool
    private: tuple[Variable, ...]
    """Declared outside the loop. Inner counters and temporaries are among them."""
    reductions: tuple[tuple[str, Variable], ...] = ()
    lanes: int = 0
    """Of its vectors; 0 leaves that to the compiler."""
    hints: tuple[str, ...] = ()
    """A compiler's own pragmas, such as `GCC unroll 4`. They stand instead of OpenMP's."""
    offload: Offload | None = None

    @property
    def needs_proof(self) -> bool:
        """Whether it lets passes run in another order."""
        return bool(self.threads or self.vector)

    @property
    def unconditional(self) -> "Directive":
        """With threads however short the loop is."""
        return replace(self, threads=self.threads and replace(self.threads, least=0))

    @property
    def loops(self) -> list[Loop]:
        """Its own, and those that are collapsed with it."""
        loops = [self.loop]
        for _ in range(self.threads.collapse - 1 if self.threads else 0):
            loops += [inner for inner in loops[-1].body if isinstance(inner, Loop)][:1]
        return loops


def flags_for(loops: Iterable[For | Directive]) -> tuple[str, ...]:
    loops = [loop for loop in loops if isinstance(loop, For) or not loop.hints]
    if any(loop.threads for loop in loops):
        return (THREADS,)
    wants_vectors = (loop.vector or (isinstance(loop, For) and loop.vector_body) for loop in loops)
    return (VECTORS,) if any(wants_vectors) else ()


def walk_code(codes: Iterable[Code]) -> Iterator[Code]:
    for code in codes:
        yield code
        if isinstance(code, For | Let | InOrder):
            yield from walk_code(code.body)
        elif isinstance(code, If):
            yield from walk_code(code.then + code.otherwise)
