"""Recovers the axes of a flat array: `a[(i + 1) * n + j]` becomes `a[i + 1][j]` with extent `n`.

Every split is an identity, so none is wrong. The choices made here only decide whether the inner
subscripts stay within their extents, which the dependence analysis proves or guards.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd

from hotloop.frontends.polynomial import Polynomial, varies, without


@dataclass(frozen=True)
class Split:
    extents: tuple[Polynomial, ...]
    """Of each axis but the first."""
    subscripts: tuple[tuple[Polynomial, ...] | None, ...]
    """For each reference, outermost first; None for one that does not fit the axes."""


def delinearize(subscripts: Sequence[Polynomial | None], counters: frozenset[str]) -> Split:
    """Finds one set of axes for all the subscripts that a nest applies to one array."""
    known = [subscript for subscript in subscripts if subscript is not None]
    pitches = _pitches(known, counters)
    if not pitches:
        return Split(
            (),
            tuple((s,) if s is not None and s.is_linear_in(counters) else None for s in subscripts),
        )
    pitch = min(pitches, key=lambda pitch: _misfit(pitch, known, counters))
    rows: list[Polynomial | None] = []
    columns: list[Polynomial] = []
    for subscript in subscripts:
        row, column = _divide(subscript or Polynomial(), pitch)
        rows.append(row if subscript is not None and column.is_linear_in(counters) else None)
        columns.append(column)
    outer = delinearize(rows, counters)
    return Split(
        (*outer.extents, pitch),
        tuple(
            None if leading is None else (*leading, column)
            for leading, column in zip(outer.subscripts, columns, strict=True)
        ),
    )


def _pitches(subscripts: Sequence[Polynomial], counters: frozenset[str]) -> list[Polynomial]:
    """The symbolic strides of the counters. Multiples of one stride give their common divisor."""
    scales: dict[Polynomial, int] = {}
    for subscript in subscripts:
        for atom in subscript.atoms:
            if not varies(atom, counters):
                continue
            stride = Polynomial.sum(
                (others, factor)
                for product, factor in subscript.terms
                if (others := without(product, (atom,))) is not None
            )
            if stride.constant is not None or any(varies(a, counters) for a in stride.atoms):
                continue
            scale = gcd(*(factor for _, factor in stride.terms))
            unit, _ = divmod(stride, Polynomial.of(scale if stride.terms[0][1] > 0 else -scale))
            scales[unit] = gcd(scales.get(unit, 0), scale)
    return [unit * scale for unit, scale in scales.items()]


def _misfit(
    pitch: Polynomial, subscripts: Sequence[Polynomial], counters: frozenset[str]
) -> tuple[int, int, int]:
    """Ranks a pitch. The last figure prefers `n` to the `n + 1` that a diagonal suggests."""
    columns = [_divide(subscript, pitch)[1] for subscript in subscripts]
    return (
        sum(not column.is_linear_in(counters) for column in columns),
        len(pitch.terms[0][0]),
        sum(factor < 0 for column in columns for product, factor in column.terms if product),
    )


def _divide(subscript: Polynomial, pitch: Polynomial) -> tuple[Polynomial, Polynomial]:
    """`i * n + n - 1` is the end of row `i`, not the place before row `i + 1`."""
    row, column = divmod(subscript, pitch)
    negative = bool(column.terms) and all(factor < 0 for _, factor in column.terms)
    if negative or dict(column.terms).get(pitch.terms[0][0], 0) < 0:
        return row - 1, column + pitch
    return row, column
