"""Polynomials with exact coefficients, over symbols and rounded-down quotients of symbols."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache
from math import comb, prod
from typing import TypeAlias

from hotloop.analysis.limits import TooIntricateError
from hotloop.ir.index import Atom, Floor, Index

Monomial: TypeAlias = tuple[Atom, ...]
"""Sorted factors; a power repeats its base."""

_MOST_PRODUCTS = 2000
"""Of terms, in one multiplication. Each loop with symbols for both bounds doubles them."""


@dataclass(frozen=True)
class Formula:
    terms: frozenset[tuple[Monomial, Fraction]] = frozenset()

    @staticmethod
    def sum(terms: Iterable[tuple[Monomial, Fraction]]) -> "Formula":
        factors: dict[Monomial, Fraction] = {}
        for product, factor in terms:
            factors[product] = factors[product] + factor if product in factors else factor
        return Formula(frozenset(term for term in factors.items() if term[1]))

    @staticmethod
    def total(parts: Sequence["Formula"]) -> "Formula":
        return parts[0] if len(parts) == 1 else Formula.sum(t for one in parts for t in one.terms)

    @staticmethod
    def of(value: "Atom | int | Fraction | Index | Formula") -> "Formula":
        match value:
            case Formula():
                return value
            case int() | Fraction():
                return Formula.sum([((), Fraction(value))])
            case Index(terms, constant):
                parts = ((p, f * factor) for a, factor in terms for p, f in Formula.of(a).terms)
                return Formula.sum([*parts, ((), Fraction(constant))])
            case Floor(dividend, divisor) if dividend.terms and dividend.terms[0][1] < 0:
                return Formula.of(Floor(-dividend + (divisor - 1), divisor)) * -1
            case Floor(dividend, divisor) if not 0 <= dividend.constant < divisor:
                # So that `floor((n - 1)/2) + 1` and `floor((n + 1)/2)` are the same.
                whole = dividend.constant // divisor
                return Formula.of(Floor(dividend - whole * divisor, divisor)) + whole
        return Formula(frozenset([((value,), Fraction(1))]))

    def __add__(self, other: "Formula | int") -> "Formula":
        return Formula.sum([*self.terms, *Formula.of(other).terms])

    def __sub__(self, other: "Formula | int") -> "Formula":
        return self + Formula.of(other) * -1

    def __mul__(self, other: "Formula | Fraction | int") -> "Formula":
        others = Formula.of(other).terms
        if len(others) > 1 and len(self.terms) * len(others) > _MOST_PRODUCTS:
            raise TooIntricateError
        return Formula.sum(
            (tuple(sorted(left + right, key=str)), a * b)
            for left, a in self.terms
            for right, b in others
        )

    def __bool__(self) -> bool:
        return bool(self.terms)

    @property
    def atoms(self) -> frozenset[Atom]:
        return frozenset(atom for product, _ in self.terms for atom in product)

    @property
    def keys(self) -> frozenset[str]:
        return frozenset().union(*(Index.of(atom).keys for atom in self.atoms))

    @property
    def degree(self) -> int:
        return max((len(product) for product, _ in self.terms), default=0)

    @property
    def constant(self) -> Fraction | None:
        """Its value, if it has no other term."""
        return None if self.atoms else sum((factor for _, factor in self.terms), Fraction())

    def replace(self, value_of: Callable[[Atom], "Formula"]) -> "Formula":
        values = {atom: value_of(atom) for atom in self.atoms}
        if all(value == Formula.of(atom) for atom, value in values.items()):
            return self
        products = (
            prod((values[atom] for atom in product), start=Formula.of(factor))
            for product, factor in self.terms
        )
        return Formula.sum(term for one in products for term in one.terms)

    def substitute(self, values: Mapping[str, Index | int]) -> "Formula":
        return self.replace(lambda atom: Formula.of(Index.of(atom).substitute(values)))

    def value_at(self, values: Mapping[str, int]) -> Fraction:
        """`values` has all the keys."""
        numbers = {atom: Index.of(atom).substitute(values).constant for atom in self.atoms}
        terms = (factor * prod(numbers[atom] for atom in product) for product, factor in self.terms)
        return sum(terms, Fraction())

    def summed(self, key: str, first: Index, last: Index) -> "Formula":
        """Over the values of a key that no quotient names. Needs `last >= first - 1`."""
        total, end, start = Formula(), Formula.of(last + 1), Formula.of(first)
        by_power: dict[int, list[tuple[Monomial, Fraction]]] = defaultdict(list)
        for product, factor in self.terms:
            others = tuple(atom for atom in product if atom != key)
            by_power[len(product) - len(others)].append((others, factor))
        for power, terms in by_power.items():
            total += Formula.sum(terms) * (_powers_below(end, power) - _powers_below(start, power))
        return total

    def smoothed(self, values: Mapping[str, int] | None = None) -> "Formula":
        """With exact division. That keeps the leading terms, and all where the remainders are
        those that the `values` leave."""

        def exact(atom: Atom) -> Formula:
            if not isinstance(atom, Floor):
                return Formula.of(atom)
            remainder = atom.dividend.substitute(values).constant % atom.divisor if values else 0
            whole = Formula.of(atom.dividend - remainder).smoothed(values)
            return whole * Fraction(1, atom.divisor)

        return self.replace(exact)

    def leading(self) -> "Formula":
        """The terms that no other one outgrows when all the symbols are large."""
        kept: dict[tuple[Monomial, Fraction], set[tuple[Atom, int]]] = {}
        for term in sorted(self.terms, key=lambda term: -len(term[0])):
            factors = {(atom, term[0][:at].count(atom)) for at, atom in enumerate(term[0])}
            if not any(factors < other for other in kept.values()):
                kept[term] = factors
        return Formula.sum(kept)


@lru_cache(maxsize=1024)
def _powers_below(end: Formula, power: int) -> Formula:
    """Faulhaber's formula for the sum of `k ** power` over `0 <= k < end`, by Horner's rule."""
    total = Formula()
    for step in range(power + 1):
        total = (total + Formula.of(comb(power + 1, step) * _bernoulli(step))) * end
    return total * Fraction(1, power + 1)


@cache
def _bernoulli(number: int) -> Fraction:
    earlier = sum((comb(number + 1, k) * _bernoulli(k) for k in range(number)), Fraction())
    return -earlier / (number + 1) if number else Fraction(1)
