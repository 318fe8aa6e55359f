"""Where a program's functions and loops stand: enough to charge time to them and pick nests."""

from dataclasses import dataclass

from hotloop.ir.dialect import PLAIN_C, Dialect
from hotloop.ir.source import SourceFile, Span


@dataclass(frozen=True)
class LoopOutline:
    span: Span
    last_line: int
    inner: tuple["LoopOutline", ...] = ()
    follows_loop: bool = False
    """Whether the statement just before it, in the same block, is a loop too."""


MARKS = ("loop", "parallelloop", "teamsloop", "targetparallelloop", "targetteamsloop")


@dataclass(frozen=True)
class Mark:
    """OpenMP's `loop`, which says that passes are independent but not how they should run."""

    loop: LoopOutline
    spans: tuple[Span, ...]
    """They hold the directive, and the one that ends it."""
    name: str
    """One of `MARKS`."""
    binding: str
    """What its `bind` clause says."""
    private: frozenset[str]
    around: tuple[str, ...]
    """The parallel constructs that it stands in, named likewise; empty for one that is unknown."""


@dataclass(frozen=True)
class FunctionOutline:
    name: str
    file: SourceFile
    span: Span
    last_line: int
    body_start: int | None
    """The offset just after the opening brace; None where a macro writes it.

    In Fortran, the start of the line of the first executable statement.
    """
    preamble_at: int
    """The start of a line at file scope, before the function and its comment."""
    loops: tuple[LoopOutline, ...]
    callees: frozenset[str]
    dialect: Dialect = PLAIN_C
    may_recurse_unseen: bool = False
    """Whether it calls through a pointer or a virtual method, or is declared `recursive`."""

    @property
    def is_main(self) -> bool:
        if not self.dialect.is_fortran:
            return self.name == "main"
        return self.file.data[self.span.start : self.span.end].lstrip()[:7].lower() == b"program"
