"""What a nest names: scalars, arrays, counters and symbols, with all that aliasing depends on."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal, NamedTuple

from hotloop.ir.index import Index


@dataclass(frozen=True)
class ScalarType:
    kind: Literal["signed", "unsigned", "float", "complex", "pointer"]
    size: int
    spelling: str
    """Declares an unqualified variable of this type in the nest, in the user's own words."""


class Role(Enum):
    DATA = auto()
    """A scalar or an array that the nest reads or writes."""
    COUNTER = auto()
    """Changed only by the headers of counted loops, and in the nest read only inside them."""
    SYMBOL = auto()
    """An integer that the nest never assigns: a variable, a macro, `p->n` or `(nx * ny)`."""
    TEMPORARY = auto()
    """A name for an index or a row, dead after the nest. Each use carries its definition."""


class Storage(Enum):
    PRIVATE = auto()
    """No pointer can reach it: a constant, or a local whose address is never taken."""
    OWN = auto()
    """A declared object or a fresh allocation. Two of these never overlap."""
    RESTRICT = auto()
    """Behind a `restrict` parameter that is never reassigned."""
    PARAMETER = auto()
    """Behind a parameter that is never reassigned, so not derived from a `restrict` one."""
    POINTER = auto()
    """Behind any other pointer."""


class Step(Enum):
    """How a subscript leads to the next one."""

    NESTED = auto()
    """`a[i][j]` in one block of memory. The last axis of every array is this too."""
    TABLE = auto()
    """`a[i]` loads a pointer to the row."""
    FLAT = auto()
    """`a[i * extent + j]`, where the extent is that of the next axis."""


class Seat(NamedTuple):
    """Where a member lies in its struct, in bytes."""

    offset: int
    struct_size: int


@dataclass(frozen=True)
class Axis:
    step: Step = Step.NESTED
    extent: Index | None = None
    """Known for each axis that follows a NESTED or FLAT one, and for declared arrays."""
    member: str = ""
    """What is written after the subscript, such as `.x` in `p[i].x`."""
    lower: Index = field(default_factory=Index)
    """The least subscript, where the extent is known."""
    seat: Seat | None = field(default=None, compare=False)
    """That of the `member`, in this build. Only for the cache model."""


@dataclass(frozen=True)
class Variable:
    key: str
    """Unique in the nest, of the form `name_7`, so that isl accepts it."""
    text: str
    """A primary or postfix expression for it that is valid just before the nest."""
    type: ScalarType
    role: Role = Role.DATA
    storage: Storage = Storage.PRIVATE
    axes: tuple[Axis, ...] = ()
    """The last one moves fastest, so Fortran's come in reverse."""
    family: str = ""
    """Different members of one struct, or of one array of structs, share a family."""
    hazards: frozenset[str] = frozenset()
    """Each pointer that evaluating `text` follows, and each divisor that could be zero."""
    vouches_for: str = ""
    """For a symbol such as `allocated(w)`: what exists if it is 1, and else may not be touched."""
    declared_inside: bool = False
    live_after: bool = True
    """For an array: whether anything but this nest's own text may read its elements later."""
    value: int | None = None
    """Its value in this build. Only a hint: the user may change a macro."""
    pattern: str = ""
    """How an element is written, unless as in C: `a({1}, {0})`, with an axis's number in braces.

    For a counter that the text lacks, what is added to the text, unless it is a subscript.
    """
    is_addressable: bool = True
    """False where the pattern only gives a value, as an accessor that returns a copy does."""
    has_own_rows: bool = False
    """Whether the rows of its table are allocations of its own, so that no two overlap."""
    origins: frozenset[str] | None = None
    """The objects and allocations, in the whole program, that its memory may belong to."""


def values_as_built(variables: Iterable[Variable]) -> dict[str, int]:
    """By key, of those that are constants in this build."""
    return {one.key: one.value for one in variables if one.value is not None}
