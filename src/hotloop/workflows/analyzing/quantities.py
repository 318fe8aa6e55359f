"""Counts as the report gives them: a formula in the user's names, and its value at their sizes."""

from collections.abc import Iterable
from functools import cache

from hotloop.analysis.caches.tracing import ASSUMED_TRIPS
from hotloop.analysis.counts import TRIPS, Amount, Bound, Formula, expressing, joined
from hotloop.report.analyze import Quantity
from hotloop.report.base import Origin
from hotloop.workflows.analyzing.sizes import Symbols

_USUAL_SIZE = 1000
_INVERSE: dict[Bound, Bound] = {"upper": "lower", "lower": "upper"}

_formula_text = cache(expressing.formula_text)
_ratio_text = cache(expressing.ratio_text)


def trips_in(amounts: Iterable[Amount]) -> list[str]:
    return sorted({key for one in amounts for key in one.count.keys if key.startswith(TRIPS)})


class Quantities:
    def __init__(self, symbols: Symbols, amounts: Iterable[Amount]) -> None:
        """The `amounts` name all the symbols that later ones do."""
        amounts, self._symbols = list(amounts), symbols
        self._guessed = {key for key in trips_in(amounts) if key not in symbols.values}
        self._known = {**dict.fromkeys(self._guessed, ASSUMED_TRIPS), **symbols.values}
        self._locals: dict[object, expressing.Local] = {}
        self._typical = expressing.typical_values((one.count for one in amounts), self._known)

    def value(self, amount: Amount) -> int | None:
        if amount.bound == "unknown" or not amount.count.keys <= self._known.keys():
            return None
        return amount.count.value_at(self._known)

    def of(self, amount: Amount) -> Quantity:
        if amount.bound == "unknown":
            return Quantity()
        local = self._local(amount)
        needed = {expressing.inequality_text(self._named(one)) for one in local.bounds}
        for key, period in local.periods.items():
            name = expressing.expanded_text(self._symbols.meaning(key))
            name = f"({name})" if " " in name else name
            needed.add(f"{name} % {period} == {self._typical[key] % period}")
        growth = self._named(expressing.growth(local.formula, self._typical)).leading()
        return Quantity(
            formula=_formula_text(self._named(local.formula)),
            value=self.value(amount),
            bound=self._bound(amount),
            growth=expressing.expanded_text(growth),
            holds_if=sorted(needed),
            sources=self._sources(amount),
        )

    def ratio(self, above: Amount, below: Amount) -> Quantity:
        bound = joined([self._bound(above), _INVERSE.get(below.bound, self._bound(below))])
        text = _ratio_text(*(self._named(self._local(one).formula) for one in (above, below)))
        if bound == "unknown" or text is None:
            return Quantity()
        top, bottom = self.value(above), self.value(below)
        return Quantity(
            formula=text,
            value=top / bottom if top is not None and bottom else None,
            bound=bound,
            sources=self._sources(above + below),
        )

    def rough_value(self, amount: Amount) -> float:
        """To compare loops by, even where their sizes are unset."""
        growth = expressing.growth(self._local(amount).formula, self._typical)
        values = dict.fromkeys(growth.keys, _USUAL_SIZE) | self._known
        return float(growth.value_at(values))

    def names(self, amount: Amount) -> set[str]:
        """Those that it depends on."""
        return {str(atom) for key in amount.count.keys for atom in self._symbols.meaning(key).atoms}

    def _sources(self, amount: Amount) -> dict[str, Origin]:
        return {"value": Origin.ESTIMATED} if self._bound(amount) == "about" else {}

    def _bound(self, amount: Amount) -> Bound:
        is_guess = not self._guessed.isdisjoint(amount.count.keys)
        return joined([amount.bound, "about" if is_guess else "exact"])

    def _local(self, amount: Amount) -> expressing.Local:
        parts = frozenset(amount.count.parts.items())
        if parts not in self._locals:
            self._locals[parts] = expressing.local_formula(amount.count, self._typical)
        return self._locals[parts]

    def _named(self, formula: Formula) -> Formula:
        return expressing.in_names(formula, self._symbols.meaning)
