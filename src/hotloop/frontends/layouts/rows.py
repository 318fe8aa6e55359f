"""Looks for subscripts that run past the end of a row, and count on the next row being there.

C and Fortran forbid that, and compilers rely on it, but some programs walk a whole array as
`a[0][k]`. Any layout but the declared one would break them.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import islpy as isl

from hotloop.analysis import sets
from hotloop.analysis.limits import within_limit
from hotloop.frontends.layouts import HinderedError
from hotloop.ir.index import Condition, Index, NonNegative, Zero, negation
from hotloop.ir.source import Refusal

Range = tuple[Index, Index]
"""The least and the greatest subscript."""


@dataclass(frozen=True)
class Subscripting:
    name: str
    file: Path
    line: int
    subscripts: tuple[Index, ...]
    """The slowest first. Whatever is not affine is a symbol."""
    ranges: tuple[Range, ...]
    when: tuple[Condition, ...]
    counters: tuple[str, ...]


def symbol(description: str) -> Index:
    """Equal descriptions give the same one, in any function."""
    if re.fullmatch(r"[A-Za-z]\w*", description, re.ASCII):
        return Index.of(f"{description}_")
    digest = hashlib.sha256(description.encode("utf-8", "surrogateescape")).hexdigest()
    return Index.of(f"x{digest[:16]}")


def arithmetic(operator: str, left: Index, right: Index) -> Index | None:
    """Division is left out of proofs of equality, since it rounds towards zero."""
    match operator:
        case "+":
            return left + right
        case "-":
            return left - right
        case "*" if not (left.terms and right.terms):
            return left * right.constant if left.terms else right * left.constant
    return None


def comparison(operator: str, left: Index, right: Index) -> Condition | None:
    conditions: dict[str, Condition] = {
        "<": NonNegative(right - left - 1),
        "<=": NonNegative(right - left),
        ">": NonNegative(left - right - 1),
        ">=": NonNegative(left - right),
        "==": Zero(left - right),
        "!=": negation(Zero(left - right)),
    }
    return conditions.get(operator)


def require_within_rows(uses: Sequence[Subscripting]) -> None:
    """A subscript must fit its row at some size; in a first row, wherever the others' all do."""
    found = within_limit(lambda: _first_overrun(uses), 0)
    if use := uses[0] if isinstance(found, Refusal) else found:
        reason = f"a subscript of `{use.name}` may run past the end of its row"
        raise HinderedError(reason, use.file, use.line, "give each dimension a loop of its own")


def _first_overrun(uses: Sequence[Subscripting]) -> Subscripting | None:
    assumed = sets.holds()
    doubtful: list[tuple[Subscripting, isl.Set]] = []
    for use in uses:
        runs = sets.somewhere(use.when, use.counters)
        for axis in range(1, len(use.subscripts)):
            subscript, (least, greatest) = use.subscripts[axis], use.ranges[axis]
            above, below = (
                sets.somewhere((*use.when, NonNegative(excess - 1)), use.counters)
                for excess in (subscript - greatest, least - subscript)
            )
            fits = runs - above - below
            if fits.is_empty() and not runs.is_empty():
                return use
            if _is_first(use.subscripts[axis - 1], use.ranges[axis - 1][0]):
                doubtful += [(use, above)] * bool(subscript.terms)
            elif sets.overlap(assumed, fits):
                assumed = (assumed & fits).coalesce()
    return next((use for use, above in doubtful if sets.overlap(above, assumed)), None)


def _is_first(subscript: Index, least: Index) -> bool:
    return subscript == least or (bool(least.terms) and subscript in (Index(), Index.of(1)))
