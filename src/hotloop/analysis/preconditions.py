"""The conditions on a nest's symbols under which its affine description is exact."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import or_

import islpy as isl

from hotloop.analysis import sets
from hotloop.analysis.accesses import Situation
from hotloop.analysis.actions import Parts, Position
from hotloop.analysis.footprints import Footprint
from hotloop.ir.index import NEVER, Condition, Index, NonNegative, Zero, condition_keys, negation
from hotloop.ir.nest import Nest
from hotloop.ir.source import Refusal
from hotloop.ir.variables import Role, Step, Variable


class Preconditions:
    """Gathers tests in an order in which each is safe to evaluate once the earlier ones hold."""

    def __init__(self, nest: Nest, parts: Parts) -> None:
        self._nest, self._parts = nest, parts
        self._tests: list[Condition] = []
        symbols = [one for one in nest.variables.values() if one.role is Role.SYMBOL]
        self._ranges = sets.holds(*(limit for symbol in symbols for limit in _range(symbol)))
        values = (Zero(Index.of(one.key) - one.value) for one in symbols if one.value is not None)
        self._values = sets.holds(*values)
        self.context = sets.holds(
            *(NonNegative(Index.of(one.key)) for one in symbols if _is_never_negative(one))
        )
        self.refusal: Refusal | None = None
        self._settled: set[str] = set()
        self._pending: set[str] = set()
        self._reached: dict[str, isl.Set] = defaultdict(lambda: sets.holds(NEVER))
        for at, effects in parts.effects:
            for where, variable in effects.evaluated:
                for hazard in variable.hazards if where.certain else ():
                    self._reached[hazard] |= _occurs(at, where)

    @property
    def tests(self) -> tuple[Condition, ...]:
        keys = frozenset().union(*map(condition_keys, self._tests))
        if any(self._nest.variables[key].hazards for key in keys):
            return tuple(self._tests)
        return sets.not_implied(self._ranges, self._tests)

    def require_running_loops(self) -> None:
        """Leaving idle loops to the original code makes the new code and its guard much plainer."""
        for header in self._parts.headers:
            keys = {*header.at.keys, header.counting.counter.key}
            # A test of symbols alone is a switch, and both of its sides should gain.
            domain = [c for c in header.at.domain + header.iterations if condition_keys(c) & keys]
            running = sets.somewhere(domain, sorted(keys)).remove_divs()
            if sets.overlap(running, self.as_built()):
                self._require(running, "")

    def require_exactness(self, footprints: Sequence[Footprint]) -> None:
        """Requires what the facts and the shapes of the arrays ask for."""
        for key in sorted(self._symbols(footprints)):
            self._require_symbol(self._nest.variables[key])
        for at, effects in self._parts.effects:
            for where, fact in effects.facts:
                broken = _occurs(at, where.given(negation(fact)))
                self._require(broken.complement(), "its integer arithmetic may wrap around")
        for footprint in footprints:
            self._require_shape(footprint)

    def require_safe(self, variable: Variable) -> None:
        """Lets the new code evaluate `p->n` only where the original was sure to follow `p`."""
        for hazard in sorted(variable.hazards - self._settled):
            reason = f"`{variable.text}` may not be safe to evaluate before the loop"
            if hazard in self._pending:
                self._refuse(reason)
                return
            self._pending.add(hazard)
            self._require(self._reached[hazard], reason)
            # The original may get here without it, as an assignment that allocates does.
            for witness in self._nest.variables.values():
                if witness.vouches_for and f"{hazard}(".startswith(f"{witness.vouches_for}("):
                    self._add(Zero(Index.of(witness.key) - 1))
            self._settled.add(hazard)

    def _require_shape(self, footprint: Footprint) -> None:
        axes = footprint.variable.axes
        reason = f"the subscripts of `{footprint.variable.text}` may run over the end of a row"
        for position in range(1, len(axes)):
            step, extent = axes[position - 1].step, axes[position].extent
            if step is Step.TABLE or (step is Step.NESTED and not footprint.is_written):
                continue
            if extent is None:
                self._refuse(reason)
            elif not footprint.is_written:
                self._require(sets.holds(NonNegative(extent)), reason)
            else:
                # Distinct subscripts mean distinct elements if they span no more than a row.
                key = footprint.keys[position]
                apart = sets.holds(NonNegative(Index.of(key) - Index.of("other") - extent))
                values = sets.without(footprint.placed, (k for k in footprint.keys if k != key))
                others = sets.without(values & sets.holds(_equal(key, "other")), [key])
                too_wide = sets.without(values & others & apart, (key, "other"))
                self._require(too_wide.complement(), reason)

    def _require(self, wanted: isl.Set, reason: str) -> None:
        if self.refusal or (self.context & self._ranges).is_subset(wanted):
            return
        if not sets.overlap(wanted, self.as_built()):
            self._refuse(reason)
            return
        # Cases that only other values of the constants would meet are not worth their length.
        cases = map(isl.Set.from_basic_set, wanted.coalesce().get_basic_sets())
        wanted = reduce(or_, (case for case in cases if sets.overlap(case, self.as_built())))
        for test in sets.conditions_of(wanted, self.context & self._ranges):
            for key in sorted(condition_keys(test)):
                self._require_symbol(self._nest.variables[key])
            self._add(test)

    def _require_symbol(self, symbol: Variable) -> None:
        self.require_safe(symbol)
        # The new code reads a `size_t` as a signed number, which the largest ones do not survive.
        if symbol.type.kind == "unsigned":
            self._add(NonNegative(Index.of(symbol.key)))

    def _add(self, test: Condition) -> None:
        if not sets.implies(self.context, test):
            self._tests.append(test)
            self.context = sets.both(self.context, sets.holds(test))

    def _refuse(self, reason: str) -> None:
        self.refusal = self.refusal or Refusal(reason, self._nest.span.line)

    def as_built(self) -> isl.Set:
        """A guard that the macros of this very build would fail is of no use."""
        return self.context & self._ranges & self._values

    def _symbols(self, footprints: Sequence[Footprint]) -> set[str]:
        keys: set[str] = set()
        for action in self._parts.actions:
            keys.update(*map(condition_keys, action.at.domain))
            for access in action.accesses:
                keys.update(*map(condition_keys, access.situation.when))
                keys.update(*(index.keys for index in access.subscripts if index is not None))
        for header in self._parts.headers:
            keys.update(*map(condition_keys, header.at.domain + header.iterations))
        for footprint in footprints:
            for axis in footprint.variable.axes:
                keys.update(axis.lower.keys, axis.extent.keys if axis.extent else ())
        # A callee's counters are not among the variables.
        known = self._nest.variables
        return {key for key in keys if key in known and known[key].role is Role.SYMBOL}


def _occurs(at: Position, where: Situation) -> isl.Set:
    return sets.somewhere(at.domain + where.when, at.keys + where.inner_counters)


def _equal(first: str, second: str) -> Condition:
    return Zero(Index.of(first) - Index.of(second))


def _is_never_negative(symbol: Variable) -> bool:
    return symbol.type.kind == "unsigned" and (symbol.type.size < 8 or symbol.value is not None)


def _range(symbol: Variable) -> list[Condition]:
    value, count = Index.of(symbol.key), 1 << 8 * symbol.type.size
    least = 0 if _is_never_negative(symbol) else -count // 2
    return [NonNegative(value - least), NonNegative(-value + (least + count - 1))]
