"""Counts the integer points of a set exactly, as a formula in its symbols.

isl cuts the set into disjoint convex pieces. Each is summed one counter at a time, with a case
for each pair of bounds that can be the tightest, and for each remainder that a stride leaves.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, count, product
from math import gcd
from operator import and_

import islpy as isl

from hotloop.analysis import sets
from hotloop.analysis.counts.formulas import Formula
from hotloop.analysis.limits import TooIntricateError
from hotloop.ir.index import Atom, Floor, Index, NonNegative, Zero

Case = frozenset[Index]
"""Values over symbols, none of which is negative."""

_MOST_STEPS = 1500
"""Counting steps, not seconds, gives the same answer on any machine."""
_MOST_PIECES = _MOST_STEPS // 2
"""Each takes two steps or more."""
_TERMS_PER_STEP, _BOUNDS_PER_STEP = 20, 16
"""A long formula, or many bounds, make a step count for several."""
_MOST_TERMS = 4000
"""In all the cases of one count."""


@dataclass(frozen=True)
class Count:
    """The sum of the formulas whose cases hold."""

    parts: Mapping[Case, Formula] = field(default_factory=dict)

    @staticmethod
    def sum(parts: Iterable[tuple[Case, Formula]]) -> "Count":
        by_case: dict[Case, list[Formula]] = defaultdict(list)
        for case, formula in parts:
            by_case[case].append(formula)
        totals = {case: Formula.total(formulas) for case, formulas in by_case.items()}
        return Count({case: formula for case, formula in totals.items() if formula})

    def __mul__(self, other: "Count | int") -> "Count":
        parts = {Case(): Formula.of(other)} if isinstance(other, int) else other.parts
        if isinstance(other, Count) and self.size * other.size > _MOST_TERMS:
            raise TooIntricateError
        pairs = product(self.parts.items(), parts.items())
        return Count.sum((one | another, left * right) for (one, left), (another, right) in pairs)

    @property
    def size(self) -> int:
        return sum(len(formula.terms) for formula in self.parts.values())

    @cached_property
    def keys(self) -> frozenset[str]:
        in_cases = (value.keys for case in self.parts for value in case)
        return frozenset().union(*in_cases, *(one.keys for one in self.parts.values()))

    def formula_at(self, values: Mapping[str, int]) -> Formula:
        """`values` has all the keys."""
        return Formula.total([one for case, one in self.parts.items() if holds_at(case, values)])

    def value_at(self, values: Mapping[str, int]) -> int:
        return int(self.formula_at(values).value_at(values))


def holds_at(case: Iterable[Index], values: Mapping[str, int]) -> bool:
    return all(value.substitute(values).constant >= 0 for value in case)


def count_points(points: isl.Set, keys: Sequence[str]) -> Count:
    """All its dimensions are parameters: the `keys` are counted, and the others are symbols."""
    summer, parts = _Summer(), _disjoint(points.compute_divs().coalesce())
    pieces = (piece for part in parts for piece in sets.pieces(part))
    total = Count.sum(part for piece in pieces for part in summer.piece(piece, keys))
    if total.size > _MOST_TERMS:
        raise TooIntricateError
    return total


def _disjoint(points: isl.Set) -> list[isl.Set]:
    """Unlike isl's `make_disjoint`, it stays quick where each symbol doubles the pieces."""
    parts, covered = [], isl.Set.empty(points.get_space())
    for basic in map(isl.Set.from_basic_set, points.get_basic_sets()):
        parts.append(basic - covered)
        covered |= basic
        if sum(part.n_basic_set() for part in parts) > _MOST_PIECES:
            raise TooIntricateError
    return parts


class _Summer:
    def __init__(self) -> None:
        self._steps, self._names = 0, (f"quotient{number}" for number in count())

    def piece(
        self, constraints: Iterable[NonNegative | Zero], keys: Sequence[str]
    ) -> Iterator[tuple[Case, Formula]]:
        """Each quotient of counters becomes a counter that has one value, so the count stays."""
        quotients: dict[Floor, str] = {}
        values: list[Index] = []

        def lifted(index: Index) -> Index:
            terms = (Index.of(named(atom)) * factor for atom, factor in index.terms)
            return sum(terms, Index.of(index.constant))

        def named(atom: Atom) -> Atom:
            if not isinstance(atom, Floor) or atom.dividend.keys.isdisjoint(keys):
                return atom
            if atom not in quotients:
                quotients[atom] = next(self._names)
                rest = lifted(atom.dividend) - Index.of(quotients[atom]) * atom.divisor
                values.extend((rest, -rest + (atom.divisor - 1)))
            return quotients[atom]

        for constraint in constraints:
            value = lifted(constraint.value)
            values += (value, -value) if isinstance(constraint, Zero) else (value,)
        return self._sum(Formula.of(1), (*keys, *quotients.values()), values)

    def _step(self, formula: Formula, values: Sequence[Index]) -> None:
        self._steps += 1 + len(formula.terms) // _TERMS_PER_STEP + len(values) // _BOUNDS_PER_STEP
        if self._steps > _MOST_STEPS:
            raise TooIntricateError

    def _sum(
        self, formula: Formula, keys: tuple[str, ...], given: Sequence[Index]
    ) -> Iterator[tuple[Case, Formula]]:
        self._step(formula, given)
        values = _simplified(given, keys)
        if values is None:
            return
        if not keys:
            yield Case(values), formula
            return
        for key in keys:
            if (others := _without_fixed(key, values, formula)) is not None:
                yield from self._sum(others[0], _less(keys, key), others[1])
                return
        solvable = [key for key in reversed(keys) if all(abs(v.factor(key)) < 2 for v in values)]
        if solvable:
            key = min(solvable, key=lambda key: sum(bool(v.factor(key)) for v in values))
            yield from self._between_bounds(formula, keys, key, values)
        else:
            key = min(reversed(keys), key=lambda key: max(abs(v.factor(key)) for v in values))
            yield from self._by_remainder(formula, keys, values, key)

    def _between_bounds(
        self, formula: Formula, keys: tuple[str, ...], key: str, values: Sequence[Index]
    ) -> Iterator[tuple[Case, Formula]]:
        lower = [Index.of(key) - value for value in values if value.factor(key) > 0]
        upper = [Index.of(key) + value for value in values if value.factor(key) < 0]
        if not lower or not upper:
            raise TooIntricateError
        others = [value for value in values if not value.factor(key)]
        for (a, first), (b, last) in product(enumerate(lower), enumerate(upper)):
            # Where two bounds tie, the earlier one counts.
            tightest = [first - other - (at < a) for at, other in enumerate(lower)]
            tightest += [other - last - (at < b) for at, other in enumerate(upper)]
            inner = formula.summed(key, first, last)
            yield from self._sum(inner, _less(keys, key), [*others, *tightest, last - first])

    def _by_remainder(
        self, formula: Formula, keys: tuple[str, ...], given: Sequence[Index], target: str
    ) -> Iterator[tuple[Case, Formula]]:
        """`j <= i / 2` is affine for the even values of `i`, and for the odd ones."""
        self._step(formula, given)
        if (values := _simplified(given, keys)) is None:
            return
        value = max(values, key=lambda value: abs(value.factor(target)), default=Index())
        step = abs(value.factor(target))
        if step < 2:
            yield from self._between_bounds(formula, keys, target, values)
            return
        key = next(key for key in keys if value.factor(key) % step)
        period = step // gcd(step, value.factor(key))
        for remainder in range(period):
            change = {key: Index.of(key) * period + remainder}
            changed = [one.substitute(change) for one in values]
            yield from self._by_remainder(formula.substitute(change), keys, changed, target)


def _less(keys: tuple[str, ...], key: str) -> tuple[str, ...]:
    return tuple(other for other in keys if other != key)


def _simplified(given: Iterable[Index], keys: Sequence[str]) -> list[Index] | None:
    """Without common factors and implied constraints. None if nothing satisfies them."""
    tightest: dict[Index, int] = {}
    for value in given:
        moving = Index(tuple(term for term in value.terms if term[0] in keys))
        if common := gcd(*(factor for _, factor in (moving.terms or value.terms))):
            value = moving // common + (value - moving) // common
        terms = Index(value.terms)
        tightest[terms] = min(tightest.get(terms, value.constant), value.constant)
    if tightest.pop(Index(), 0) < 0:
        return None
    values = [terms + constant for terms, constant in tightest.items()]
    if all(sum(bool(value.factor(key)) for value in values) <= 2 for key in keys):
        return values
    conditions = [NonNegative(value) for value in values]
    if sets.holds(*conditions).is_empty():
        return None
    earlier = list(accumulate(map(sets.holds, conditions), and_, initial=sets.holds()))
    later = sets.holds()
    for position, condition in reversed(list(enumerate(conditions))):
        is_bound = not condition.value.keys.isdisjoint(keys)
        if is_bound and sets.implies(earlier[position] & later, condition):
            del values[position]
        else:
            later &= sets.holds(condition)
    return values


def _without_fixed(
    key: str, values: Sequence[Index], formula: Formula
) -> tuple[Formula, list[Index]] | None:
    """Drops a counter that the others determine, as a point determines the tile that it is in."""
    for low in values:
        step = low.factor(key)
        high = -low + (step - 1)
        if step <= 0 or high not in values:
            continue
        rest = [value for value in values if value not in (low, high)]
        # The counter is `dividend // step`.
        dividend = Index.of(key) * step + high
        if step == 1:
            change = {key: dividend}
            return formula.substitute(change), [value.substitute(change) for value in rest]
        if key not in formula.keys and all(abs(value.factor(key)) < 2 for value in rest):
            return formula, [_scaled(value, key, dividend, step) for value in rest]
    return None


def _scaled(value: Index, key: str, dividend: Index, step: int) -> Index:
    sign = value.factor(key)
    others = value - Index.of(key) * sign
    return others * step + dividend * sign + (step - 1) * (sign < 0) if sign else value
