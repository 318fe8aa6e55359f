"""What an expression stands for. libclang does not tell lvalues from values, so terms do."""

from collections.abc import Sequence
from typing import NamedTuple

from clang.cindex import Cursor

from hotloop.frontends.c.origins.layouts import Layout


class Term(NamedTuple):
    node: int
    layout: Layout
    is_place: bool = False
    """Whether the node holds its address rather than its value. Objects are always places."""


class Invocation(NamedTuple):
    """A call of a library's function, with its arguments evaluated."""

    site: Cursor
    function: Cursor
    this: Term | None
    arguments: Sequence[Cursor]
    terms: Sequence[Term]
    parameters: Sequence[Layout]
    """At least as many as there are terms."""
    result: Layout
    made: Term | None
    """Where the result goes, if it is an object."""
