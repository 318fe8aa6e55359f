"""What the simulator and the fast model report: the same figures for all, each nest, each array."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Misses:
    """At one level."""

    line: int
    """The bytes that each miss fetches. For a TLB, the page size, although nothing is moved."""
    cold: int = 0
    """First accesses to a line."""
    capacity: int = 0
    """Other misses that a fully associative cache of the same size would have too."""
    conflict: int = 0
    """Misses that it would not have."""
    write_backs: int = 0
    """Counted where a clean line is written: it must go back, when evicted or after the end."""

    @property
    def total(self) -> int:
        return self.cold + self.capacity + self.conflict

    @property
    def bytes_fetched(self) -> int:
        return self.total * self.line

    @property
    def bytes_written_back(self) -> int:
        return self.write_backs * self.line


@dataclass(frozen=True)
class Distances:
    """Stack distances: how many other lines were touched since the last access to the same one.

    Lines are those of the first level. First accesses have no distance.
    """

    minimum: int
    median: int
    """The lower one. Above 65,536 it is rounded down to 16 significant bits."""
    maximum: int
    histogram: tuple[int, ...]
    """Accesses at the distances 0, 1, 2 to 3, 4 to 7, 8 to 15, and so on."""


@dataclass(frozen=True)
class Tally:
    accesses: int
    misses: Mapping[str, Misses]
    """By the level's name, nearest first, and the TLB last."""
    distances: Distances | None
    """None unless they were asked for and some line is touched twice."""


@dataclass(frozen=True)
class ArrayMovement(Tally):
    name: str


@dataclass(frozen=True)
class ReferenceMovement(Tally):
    """One read or one write in the source."""

    array: str
    text: str
    """Such as `a[i][j + 1]`; only the array's name where a macro or a callee hides the rest."""
    line: int
    writes: bool


@dataclass(frozen=True)
class NestMovement(Tally):
    arrays: tuple[ArrayMovement, ...]
    """In the order of their first mention."""
    references: tuple[ReferenceMovement, ...]
    """Empty if the misses were sampled."""
    assumptions: tuple[str, ...]
    """A sentence for each thing that the text of this nest leaves open."""


@dataclass(frozen=True)
class Movement(Tally):
    source: Literal["simulated", "sampled"]
    nests: tuple[NestMovement, ...]
    """One for each nest that was given, in their order."""
    arrays: tuple[ArrayMovement, ...]
    assumptions: tuple[str, ...]
    """Those of all the nests."""

    @property
    def is_exact(self) -> bool:
        return self.source == "simulated" and not self.assumptions
