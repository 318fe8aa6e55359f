"""The iterations in which an access is made, as loop bounds that are as tight as they can be.

The fast model looks at first and last iterations, and at the boxes that bounds span. So tests are
turned into bounds, and outer loops leave out the iterations in which an inner one is empty.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import gcd
from typing import Literal, TypeAlias

from hotloop.analysis import sets
from hotloop.analysis.caches.steps import Around, counter
from hotloop.analysis.limits import within_limit
from hotloop.ir.index import (
    Atom,
    Choice,
    Condition,
    Extreme,
    Floor,
    Index,
    NonNegative,
    Zero,
    extreme,
)

Range: TypeAlias = tuple[int, int]
"""The least and the greatest value."""

_MOST_BOUNDS = 16
"""Of one loop. Eliminating counters could otherwise square their number at each depth."""
_SHARE_OF_LIMIT = 0.05
"""For the range of one subscript. Past it, a wider range serves."""


@dataclass(frozen=True)
class Solved:
    lower: tuple[tuple[Index, ...], ...]
    """For each counter, in terms of those before it."""
    upper: tuple[tuple[Index, ...], ...]
    rest: tuple[Condition, ...]


def solve(keys: Sequence[str], conditions: Iterable[Condition]) -> Solved:
    """Fourier-Motzkin elimination, from the innermost counter outwards."""
    rest: list[Condition] = []
    pending: list[list[Index]] = [[] for _ in keys]

    def add(condition: Condition, is_implied: bool) -> None:
        for part in _inequalities(condition):
            if not isinstance(part, NonNegative):
                rest.append(part)
                continue
            value, named = part.value, part.value.keys
            depth = max((at for at, key in enumerate(keys) if key in named), default=None)
            if depth is not None and is_linear_in(value, keys[depth]):
                if not is_implied or len(pending[depth]) < _MOST_BOUNDS:
                    pending[depth].append(value)
            elif (not is_implied) if value.terms else value.constant < 0:
                rest.append(part)

    for condition in conditions:
        add(condition, is_implied=False)
    lower: list[tuple[Index, ...]] = []
    upper: list[tuple[Index, ...]] = []
    for key, values in reversed(list(zip(keys, pending, strict=True))):
        below = [value for value in dict.fromkeys(values) if value.factor(key) > 0]
        above = [value for value in dict.fromkeys(values) if value.factor(key) < 0]
        lower.insert(0, tuple(bound(value, key) for value in below))
        upper.insert(0, tuple(bound(value, key) for value in above))
        for low in below:
            for high in above:
                add(NonNegative(low * -high.factor(key) + high * low.factor(key)), is_implied=True)
    return Solved(tuple(lower), tuple(upper), tuple(rest))


def is_linear_in(value: Index, key: str) -> bool:
    return key not in (value - Index.of(key) * value.factor(key)).keys


def bound(value: Index, key: str) -> Index:
    """The value of the key from which, or up to which, `value` is not negative."""
    factor = value.factor(key)
    others = value - Index.of(key) * factor
    return -(others // factor) if factor > 0 else others // -factor


def _inequalities(condition: Condition) -> Iterator[Condition]:
    for part in sets.conjuncts(condition):
        match part:
            case Zero(value) if value.is_affine:
                yield from _inequalities(NonNegative(value))
                yield from _inequalities(NonNegative(-value))
            case NonNegative(value) if (plain := _without_floor(value)) is not None:
                yield from _inequalities(NonNegative(plain))
            case NonNegative(value):
                yield NonNegative(value // (gcd(*(factor for _, factor in value.terms)) or 1))
            case _:
                yield part


def _without_floor(value: Index) -> Index | None:
    """`a <= b // d` is `d * a <= b`."""
    for atom, factor in value.terms:
        if isinstance(atom, Floor) and abs(factor) == 1:
            others = (value - Index.of(atom) * factor) * atom.divisor
            return others + atom.dividend * factor + (atom.divisor - 1 if factor < 0 else 0)
    return None


class Domain:
    def __init__(self, around: Around) -> None:
        self.loops = around.loops
        self._keys = [counter(depth) for depth in range(len(around.loops))]
        self._conditions = list(around.conditions)
        for key, loop in zip(self._keys, around.loops, strict=True):
            at = Index.of(key)
            self._conditions += [NonNegative(at - loop.first), NonNegative(loop.last - at)]
        solved = solve(self._keys, self._conditions)
        self.guards = solved.rest
        self.bounds: list[tuple[Index, Index]] = []
        self.hull: dict[str, Range] = {}
        self._ranges: dict[Index, Range | None] = {}
        for key, lower, upper in zip(self._keys, solved.lower, solved.upper, strict=True):
            first, last = self._tightest("max", lower), self._tightest("min", upper)
            self.bounds.append((first, last))
            self.hull[key] = interval(first, self.hull)[0], interval(last, self.hull)[1]

    def _tightest(self, kind: Literal["min", "max"], choices: Sequence[Index]) -> Index:
        sign, kept = (1 if kind == "max" else -1), list(dict.fromkeys(choices))
        for choice in kept.copy():
            leads = ((other - choice) * sign for other in kept if other != choice)
            if any(interval(lead, self.hull)[0] >= 0 for lead in leads):
                kept.remove(choice)
        return extreme(kind, kept)

    @cached_property
    def _is_box(self) -> bool:
        return not self.guards and not any(end.terms for ends in self.bounds for end in ends)

    def range_of(self, index: Index) -> Range | None:
        """None if there is no iteration."""
        moving = index - index.constant
        if moving not in self._ranges:
            self._ranges[moving] = self._range_of(moving)
        found = self._ranges[moving]
        return found and (found[0] + index.constant, found[1] + index.constant)

    def _range_of(self, index: Index) -> Range | None:
        if any(least > greatest for least, greatest in self.hull.values()):
            return None
        if not (self._is_box and index.is_affine):
            found = within_limit(lambda: self._exact_range(index), 0, _SHARE_OF_LIMIT)
            if found is None or isinstance(found, tuple):
                return found
        return interval(index, self.hull)

    def _exact_range(self, index: Index) -> Range | None:
        conditions = [*self._conditions, Zero(index - Index.of("value"))]
        points = sets.points(["value", *self._keys], conditions)
        if points.is_empty():
            return None
        return points.dim_min_val(0).to_python(), points.dim_max_val(0).to_python()


def interval(index: Index, hull: Mapping[str, Range]) -> Range:
    """Holds all its values, and perhaps more."""
    least = greatest = index.constant
    for atom, factor in index.terms:
        ends = [end * factor for end in _atom_interval(atom, hull)]
        least, greatest = least + ends[factor < 0], greatest + ends[factor > 0]
    return least, greatest


def _atom_interval(atom: Atom, hull: Mapping[str, Range]) -> Range:
    match atom:
        case str():
            return hull[atom]
        case Floor(dividend, divisor):
            least, greatest = interval(dividend, hull)
            return least // divisor, greatest // divisor
        case Extreme(kind, choices):
            lows, highs = zip(*(interval(choice, hull) for choice in choices), strict=True)
            return (min(lows), min(highs)) if kind == "min" else (max(lows), max(highs))
        case Choice(_, then, otherwise):
            ends = (*interval(then, hull), *interval(otherwise, hull))
            return min(ends), max(ends)
