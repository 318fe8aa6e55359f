"""Integer polynomials: what a subscript such as `i * n + j` is before it is split into axes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

from hotloop.ir.index import Atom, Index

Monomial: TypeAlias = tuple[Atom, ...]
"""Sorted factors. The empty product stands for the constant term."""


def monomial(factors: Iterable[Atom]) -> Monomial:
    return tuple(sorted(factors, key=str))


def varies(atom: Atom, counters: frozenset[str]) -> bool:
    return not Index.of(atom).keys.isdisjoint(counters)


@dataclass(frozen=True)
class Polynomial:
    terms: tuple[tuple[Monomial, int], ...] = ()
    """Highest degree first, in an order that multiplication preserves, as division needs."""

    @staticmethod
    def sum(terms: Iterable[tuple[Monomial, int]]) -> "Polynomial":
        factors: dict[Monomial, int] = {}
        for product, factor in terms:
            factors[product] = factors.get(product, 0) + factor
        kept = [term for term in factors.items() if term[1]]
        kept.sort(key=lambda term: (-len(term[0]), [str(atom) for atom in term[0]]))
        return Polynomial(tuple(kept))

    @staticmethod
    def of(value: "Atom | int | Index | Polynomial") -> "Polynomial":
        if isinstance(value, Polynomial):
            return value
        index = Index.of(value)
        terms: list[tuple[Monomial, int]] = [((atom,), factor) for atom, factor in index.terms]
        return Polynomial.sum([*terms, ((), index.constant)])

    def __add__(self, other: "Polynomial | int") -> "Polynomial":
        return Polynomial.sum(self.terms + Polynomial.of(other).terms)

    def __sub__(self, other: "Polynomial | int") -> "Polynomial":
        return self + Polynomial.of(other) * -1

    def __mul__(self, other: "Polynomial | int") -> "Polynomial":
        return Polynomial.sum(
            (monomial(left + right), a * b)
            for left, a in self.terms
            for right, b in Polynomial.of(other).terms
        )

    def __divmod__(self, divisor: "Polynomial") -> tuple["Polynomial", "Polynomial"]:
        """The remainder keeps each term that the divisor's first term does not divide."""
        leading, scale = divisor.terms[0]
        quotient, remainder, rest = Polynomial(), Polynomial(), self
        while rest.terms:
            product, factor = rest.terms[0]
            others = without(product, leading)
            if others is None or factor % scale:
                remainder += Polynomial(rest.terms[:1])
                rest = Polynomial(rest.terms[1:])
            else:
                part = Polynomial(((others, factor // scale),))
                quotient += part
                rest -= part * divisor
        return quotient, remainder

    @property
    def constant(self) -> int | None:
        """Its value, if it has no other term."""
        if any(product for product, _ in self.terms):
            return None
        return sum(factor for _, factor in self.terms)

    @property
    def atoms(self) -> tuple[Atom, ...]:
        return tuple(dict.fromkeys(atom for product, _ in self.terms for atom in product))

    def substitute(self, atom: Atom, value: "Polynomial | int") -> "Polynomial":
        total = Polynomial()
        for product, factor in self.terms:
            term = Polynomial.of(factor)
            for part in product:
                term *= Polynomial.of(value if part == atom else part)
            total += term
        return total

    def is_linear_in(self, counters: frozenset[str]) -> bool:
        """Whether counters are multiplied by constants only."""
        return not any(
            len(product) > 1 and any(varies(atom, counters) for atom in product)
            for product, _ in self.terms
        )

    def index(self, name: Callable[[Monomial], str | None]) -> Index | None:
        """The affine form, with each product replaced by the symbol that `name` gives it."""
        total = Index()
        for product, factor in self.terms:
            atom: Atom | int | None = 1
            if product:
                atom = product[0] if len(product) == 1 else name(product)
            if atom is None:
                return None
            total += Index.of(atom) * factor
        return total


def without(product: Monomial, factors: Monomial) -> Monomial | None:
    """The product divided by the factors; None if it lacks one."""
    rest = list(product)
    for atom in factors:
        if atom not in rest:
            return None
        rest.remove(atom)
    return tuple(rest)
