"""New text for the user's files."""

from collections.abc import Iterable
from dataclasses import dataclass

from hotloop.ir.nest import Nest
from hotloop.ir.source import Edit, SourceFile

THREADS, VECTORS = "-fopenmp", "-fopenmp-simd"
WIDE_VECTORS = "-mprefer-vector-width=512"
"""For Intel's processors, gcc and clang otherwise use half of each register of AVX-512."""
FALLBACK = "the original loop"
"""The comment above the copy that runs if a guard fails."""


def for_openmp(flags: Iterable[str]) -> list[str]:
    """Those of a patch's flags that serve its directives."""
    return [flag for flag in flags if flag != WIDE_VECTORS]


@dataclass(frozen=True)
class Replacement:
    """What stands in place of a nest's span."""

    text: str
    definitions: tuple[str, ...] = ()
    """What must stand before the function."""
    flags: tuple[str, ...] = ()
    """What our directives in it need to take effect."""
    directives: tuple[str, ...] = ()
    """Those that it puts on the user's own loops, each on one line and without its `if`."""


@dataclass(frozen=True)
class Change:
    nest: Nest
    replacement: Replacement
    preamble_at: int


@dataclass(frozen=True)
class Adjustment:
    """A change outside all nests, whose gain shows only in the time of a whole run."""

    file: SourceFile
    edits: tuple[Edit, ...]
    line: int
    function: str
    description: str
    """What was done, in the past tense and the user's names."""
