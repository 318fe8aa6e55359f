"""The places in the user's source that probes stand around, and the code that may replace them."""

from dataclasses import dataclass

from hotloop.ir.dialect import PLAIN_C, Dialect
from hotloop.ir.source import SourceFile, Span
from hotloop.ir.variables import ScalarType

MOST_SIZES = 63
"""As in probe_record.c."""


@dataclass(frozen=True)
class Output:
    name: str
    type: ScalarType


@dataclass(frozen=True)
class Site:
    """One nest, or several adjacent ones. Sites may nest, but never partly overlap."""

    file: SourceFile
    span: Span
    """Whole statements. It may be an unbraced body, and may start with a `#pragma` line."""
    preamble_at: int
    """The start of a line at file scope, before the function."""
    arrays: tuple[Output, ...]
    visit: str
    """Statements, valid just before and just after the nest, that call
    `HOTLOOP_VISIT(index into arrays, first element, count)` for each run of elements that the
    nest may write. Runs may repeat or overlap, and must be writable memory."""
    scalars: tuple[Output, ...]
    """Locals that the nest writes and that are read later; each name is an lvalue. Probes use
    them by value, since taking an address would change the code that is timed."""
    preamble: tuple[str, ...] = ()
    """Pieces at file scope that `visit` needs."""
    dialect: Dialect = PLAIN_C
    is_shared_out: bool = False
    """Whether all threads of a team reach it together, and `omp for` divides it among them."""
    sizes: tuple[str, ...] = ()
    """Integer expressions that are valid just after the nest. A survey notes their values."""

    @property
    def outputs(self) -> tuple[Output, ...]:
        return self.arrays + self.scalars

    @property
    def text(self) -> str:
        return self.file.text(self.span.start, self.span.end)

    @property
    def place(self) -> str:
        return f"{self.file.path}:{self.span.line}"

    def encloses(self, other: "Site") -> bool:
        return self != other and self.file == other.file and self.span.contains(other.span)


@dataclass(frozen=True)
class Variant:
    code: str
    """Replaces the span. Each parallel loop starts a line with `#pragma omp parallel for`."""
    preamble: tuple[str, ...] = ()
    """Pieces at file scope. Equal ones go into a file once."""
    keeps_users_sums: bool = False
    """Whether its `reduction` clauses stand for the user's, and so are checked on one thread."""


@dataclass(frozen=True)
class Arm:
    site: Site
    number: int
    """0 is the original."""
    variant: Variant
