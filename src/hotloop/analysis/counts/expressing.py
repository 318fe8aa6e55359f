"""Turns a count, which has a formula for each case, into one formula in the user's own names."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import groupby
from math import lcm

import islpy as isl

from hotloop.analysis import sets
from hotloop.analysis.counts.formulas import Formula, Monomial
from hotloop.analysis.counts.points import Case, Count
from hotloop.analysis.limits import within_limit
from hotloop.ir.index import Atom, Floor, Index, NonNegative, Zero
from hotloop.ir.source import Refusal

_LARGE = 1 << 20
_ROUND = 720_720 << 10
"""Most strides divide it."""
_MOST_FACTORED, _MOST_ATOMS, _HIGHEST_DEGREE, _LARGEST_FACTOR = 80, 8, 8, 1 << 64
"""sympy cannot be stopped. Beyond these, factoring could take long, and seldom shortens."""
_MOST_CASES = 200
_MOST_ROUNDED = 40
"""Terms with `floor`. A longer formula is given for one remainder of its symbols instead."""


def typical_values(counts: Iterable[Count], known: Mapping[str, int]) -> dict[str, int]:
    """Adds a value for each other symbol, such that the largest loops are long."""
    counts = list(counts)
    unset = sorted({key for one in counts for key in one.keys} - known.keys())
    parts = sorted((p for one in counts for p in one.parts.items()), key=lambda p: -p[1].degree)
    cases = list(dict.fromkeys(case for case, _ in parts))[:_MOST_CASES]
    found = within_limit(lambda: _inside_most(cases, known, unset), 0) if unset else {}
    chosen = {} if isinstance(found, Refusal) else found
    return {**dict.fromkeys(unset, _ROUND), **chosen, **known}


def _inside_most(cases: list[Case], known: Mapping[str, int], unset: list[str]) -> dict[str, int]:
    region = sets.holds()
    for margin in _LARGE, 0:
        for case in cases:
            values = sorted((value.substitute(known) for value in case), key=repr)
            wanted = (NonNegative(one - margin * bool(_slopes(one))) for one in values)
            if not (smaller := region & sets.holds(*wanted)).is_empty():
                region = smaller
    for key, multiple in ((key, multiple) for key in unset for multiple in (4, 2, 8, 1, 16)):
        if not (smaller := region & sets.holds(Zero(Index.of(key) - multiple * _ROUND))).is_empty():
            region = smaller
    point = region.sample_point()
    places = {key: region.find_dim_by_name(sets.PARAMETER, key) for key in unset}
    return {
        key: point.get_coordinate_val(isl.dim_type.param, at).to_python()
        for key, at in places.items()
        if at >= 0
    }


@cache
def _slopes(value: Index) -> list[Fraction]:
    return [factor for product, factor in Formula.of(value).smoothed().terms if product]


@dataclass(frozen=True)
class Local:
    """A count's formula around some values of its symbols."""

    formula: Formula
    bounds: list[Formula]
    """What must not be negative for it to hold, besides large sizes."""
    periods: dict[str, int]
    """The symbols that must keep their remainders, each with its divisor."""


def local_formula(count: Count, values: Mapping[str, int]) -> Local:
    needed: set[Index] = set()
    for case in count.parts:
        failing = [-one - 1 for one in case if one.substitute(values).constant < 0]
        failing.sort(key=lambda one: (not _grows(one), repr(one)))
        needed.update(failing[:1] or case)
    conditions = [NonNegative(one) for one in sorted(needed, key=repr) if not _grows(one)]
    kept = within_limit(lambda: sets.not_implied(sets.holds(), conditions), 0)
    bounds = [Formula.of(c.value) for c in conditions if isinstance(kept, Refusal) or c in kept]
    formula = count.formula_at(values)
    floors = {a for one in (formula, *bounds) for a in one.atoms if isinstance(a, Floor)}
    is_periodic = not all(one.smoothed().atoms for one in bounds)
    if not floors or (len(formula.terms) <= _MOST_ROUNDED and not is_periodic):
        return Local(formula, bounds, {})
    periods: dict[str, int] = {}
    for floor in floors:
        for key in floor.dividend.keys:
            periods[key] = lcm(periods.get(key, 1), _period(floor))
    smooth = (one.smoothed(values) for one in bounds)
    return Local(formula.smoothed(values), [one for one in smooth if one.atoms], periods)


def _period(floor: Floor) -> int:
    inner = (_period(atom) for atom, _ in floor.dividend.terms if isinstance(atom, Floor))
    return floor.divisor * lcm(*inner)


def growth(formula: Formula, values: Mapping[str, int]) -> Formula:
    """Without roundings, and without symbols that only say where a loop starts."""
    formula = formula.smoothed()

    def slope_at_zero(key: str) -> Fraction:
        linear = Formula.sum(term for term in formula.terms if term[0].count(key) == 1)
        return linear.value_at({**values, key: 1})

    if all(factor > 0 for _, factor in formula.leading().terms):
        return formula
    starts = {key for key in formula.keys if slope_at_zero(key) < 0}
    return Formula.sum(term for term in formula.terms if starts.isdisjoint(term[0]))


def _grows(value: Index) -> bool:
    return bool(slopes := _slopes(value)) and min(slopes) > 0


def in_names(formula: Formula, meaning: Callable[[str], Formula]) -> Formula:
    """Its atoms are text afterwards, so formulas of different nests can be added."""

    def named(atom: Atom) -> Formula:
        if isinstance(atom, Floor):
            dividend = in_names(Formula.of(atom.dividend), meaning)
            text = (
                expanded_text(dividend)
                if len(dividend.terms) == 1
                else f"({expanded_text(dividend)})"
            )
            return Formula.of(f"floor({text}/{atom.divisor})")
        return meaning(str(atom))

    return formula.replace(named)


def inequality_text(value: Formula) -> str:
    left = Formula.sum(term for term in value.terms if term[0] and term[1] > 0)
    if not left:
        constant = Formula.sum(term for term in value.terms if not term[0])
        return f"{expanded_text(constant - value)} <= {expanded_text(constant)}"
    return f"{expanded_text(left)} >= {expanded_text(left - value)}"


def formula_text(formula: Formula) -> str:
    """In Python's syntax, and factored if that is no longer."""
    expanded = expanded_text(formula)
    if len(formula.terms) > 1 and _is_small(formula):
        return min(
            _factored(formula), expanded, key=lambda text: len(text) + 6 * (text is expanded)
        )
    return expanded


def ratio_text(above: Formula, below: Formula) -> str | None:
    """None if there is nothing to divide by."""
    if not below:
        return None
    (product, factor), factors = _ordered(below)[0], dict(above.terms)
    if not above - below * (scale := factors.get(product, Fraction()) / factor):
        return str(scale)
    if not _is_small(above, below):
        return f"({expanded_text(above)})/({expanded_text(below)})"
    return _factored(above, below)


def _is_small(*formulas: Formula) -> bool:
    terms = [term for formula in formulas for term in formula.terms]
    products = {product for product, _ in terms}
    return (
        len(products) <= _MOST_FACTORED
        and len({atom for product in products for atom in product}) <= _MOST_ATOMS
        and max(map(len, products)) <= _HIGHEST_DEGREE
        and all(abs(factor.numerator) < _LARGEST_FACTOR for _, factor in terms)
    )


def _factored(above: Formula, below: Formula | None = None) -> str:
    import sympy  # It takes half a second, which a plain product need not wait for.

    atoms = sorted(map(str, above.atoms | (below.atoms if below else frozenset())))
    symbols = {atom: sympy.Symbol(f"x{number}_") for number, atom in enumerate(atoms)}

    def converted(formula: Formula) -> object:
        return sympy.Add(
            *(
                sympy.Mul(sympy.Rational(factor), *(symbols[str(atom)] for atom in product))
                for product, factor in formula.terms
            )
        )

    whole = sympy.Mul(converted(above), sympy.Pow(converted(below), -1) if below else 1)
    return re.sub(r"x(\d+)_", lambda match: atoms[int(match[1])], str(sympy.factor(whole)))


def _ordered(formula: Formula) -> list[tuple[Monomial, Fraction]]:
    return sorted(formula.terms, key=lambda term: (-len(term[0]), term[1] < 0, str(term[0])))


def expanded_text(formula: Formula) -> str:
    text = ""
    for product, factor in _ordered(formula):
        powers = ((atom, len(list(same))) for atom, same in groupby(product))
        parts = [f"{atom}**{power}" if power > 1 else str(atom) for atom, power in powers]
        number = [str(abs(factor.numerator))] if abs(factor.numerator) > 1 or not parts else []
        term = "*".join(number + parts) + f"/{factor.denominator}" * (factor.denominator > 1)
        text += f" {'-' if factor < 0 else '+'} {term}" if text else "-" * (factor < 0) + term
    return text or "0"
