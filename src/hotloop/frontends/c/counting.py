"""Turns a counted header into the values that its counter takes."""

from hotloop.frontends.c.headers import CountedHeader
from hotloop.frontends.c.integers import WIDE, CounterRange, Integers, distinct
from hotloop.frontends.c.syntax import Syntax
from hotloop.frontends.polynomial import Polynomial
from hotloop.ir.index import (
    AllOf,
    AnyOf,
    Condition,
    Index,
    NonNegative,
    Zero,
    condition_keys,
    negation,
)
from hotloop.ir.nest import Counting


def read_counting(
    integers: Integers, loop: Syntax, header: CountedHeader
) -> tuple[Counting, tuple[Condition, ...]]:
    """Also records the counter's range, which the loops inside it may need."""
    counter = integers.symbols.local(header.counter)
    facts: list[Condition] = []
    if header.amount:
        amount = integers.value(header.amount)
        pinned = amount and integers.pinned(amount)
        if pinned and pinned.polynomial.constant is not None:
            facts += pinned.facts
        else:
            return Counting(counter, None, None, header.step), ()
    first = integers.value(header.start)
    start = integers.index(first.polynomial) if first else None
    if first and start is not None:
        facts += first.facts
        start -= 1 if header.decrement else 0
    bounds = None
    if test := integers.test(header.test):
        bounds = _bounds(test.condition, counter.key, header.step)
    if test and bounds:
        facts += [*test.facts, *bounds[1]]
    if bounds or not _stops_before_wrapping(header):
        facts += _range_facts(integers, header, counter.key)
    limits = bounds[0] if bounds else []
    ends = (start, _last(limits, counter.key))
    near, far = (None if end is None else Polynomial.of(end) for end in ends)
    lowest, highest = (near, far) if header.step > 0 else (far, near)
    integers.ranges[loop.body] = CounterRange(counter.key, lowest, highest)
    condition = None if not limits else limits[0] if len(limits) == 1 else AllOf(tuple(limits))
    return Counting(counter, start, condition, header.step), distinct(facts)


def _conjuncts(condition: Condition) -> list[Condition]:
    if isinstance(condition, AllOf):
        return [leaf for part in condition.parts for leaf in _conjuncts(part)]
    return [condition]


def _bounds(
    condition: Condition, key: str, step: int
) -> tuple[list[Condition], list[Condition]] | None:
    """The test as bounds that the counter runs into, and the facts that this reading needs."""
    limits: list[Condition] = []
    facts: list[Condition] = []
    for part in _conjuncts(condition):
        if (difference := _unequal(part)) is not None and difference.factor(key):
            # `i != n` is `i < n` as long as the counter never gets past `n`.
            gap = difference if difference.factor(key) * step < 0 else -difference
            facts.append(NonNegative(gap))
            limits.append(NonNegative(gap - 1))
        else:
            limits.append(part)
    moving = [limit for limit in limits if key in condition_keys(limit)]
    if moving and all(_is_bound(limit, key, step) for limit in moving):
        return limits, facts
    return None


def _unequal(condition: Condition) -> Index | None:
    if isinstance(condition, AnyOf) and condition.parts:
        first = condition.parts[0]
        if isinstance(first, NonNegative) and condition == negation(Zero(first.value + 1)):
            return first.value + 1
    return None


def _is_bound(condition: Condition, key: str, step: int) -> bool:
    if not isinstance(condition, NonNegative):
        return False
    factor = condition.value.factor(key)
    return factor * step < 0 and key not in (condition.value - Index.of(key) * factor).keys


def _last(limits: list[Condition], key: str) -> Index | None:
    """A value that the counter does not get past inside the loop."""
    for limit in limits:
        if isinstance(limit, NonNegative) and (factor := limit.value.factor(key)) in (1, -1):
            return Index.of(key) - limit.value * factor
    return None


def _range_facts(integers: Integers, header: CountedHeader, key: str) -> list[Condition]:
    """The start is in range already, so only the side that the counter moves towards matters."""
    type_ = header.counter.type
    amount = header.amount.type if header.amount else type_
    wraps = (
        type_.kind == "unsigned"
        or type_.is_narrow
        or integers.symbols.roles.usage.unit.flags.signed_wraps
        or (amount.size, amount.kind == "unsigned") > (type_.size, False)
    )
    lowest, highest = type_.limits
    tested = Index.of(key) + (1 if header.decrement else 0)
    if wraps and header.step < 0 and (type_.size < WIDE or type_.kind == "unsigned"):
        return [NonNegative(tested - lowest)]
    if wraps and header.step > 0 and type_.size < WIDE:
        return [NonNegative(-tested + highest)]
    return []


def _stops_before_wrapping(header: CountedHeader) -> bool:
    """As `i < anything` does for `i++`, if the comparison is made in the counter's own type."""
    test = header.test.bare
    if test.operator != {1: "<", -1: ">"}.get(header.step):
        return False
    left = test.children[0]
    return left.variable is header.counter and left.type.limits == header.counter.type.limits
