"""Adds up a nest's events for the whole, for each statement and for each array."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from operator import mul, or_
from typing import Literal

import islpy as isl

from hotloop.analysis import sets
from hotloop.analysis.counts.events import Event, Events, Place
from hotloop.analysis.counts.points import Count, count_points
from hotloop.analysis.limits import within_limit
from hotloop.ir.index import Condition, Index, Zero
from hotloop.ir.nest import Nest
from hotloop.ir.source import Refusal, Span
from hotloop.ir.variables import Step

Bound = Literal["exact", "upper", "lower", "about", "unknown"]
"""How an amount stands to the truth."""

_SHARE_OF_LIMIT = 0.2
"""For one set. A nest has one for each array, and for each test."""


@dataclass(frozen=True)
class Amount:
    count: Count = field(default_factory=Count)
    bound: Bound = "exact"

    @staticmethod
    def sum(amounts: Iterable["Amount"]) -> "Amount":
        amounts = list(amounts)
        parts = (part for one in amounts for part in one.count.parts.items())
        return Amount(Count.sum(parts), joined(one.bound for one in amounts))

    def __add__(self, other: "Amount") -> "Amount":
        return Amount.sum([self, other])

    def __mul__(self, scale: int) -> "Amount":
        return Amount(self.count * scale, self.bound)

    def being(self, bound: Bound) -> "Amount":
        return Amount(self.count, joined([self.bound, bound]))


def joined(bounds: Iterable[Bound]) -> Bound:
    """The bound of a sum."""
    kinds = set(bounds) - {"exact"}
    if len(kinds) > 1:
        return "unknown" if "unknown" in kinds else "about"
    return kinds.pop() if kinds else "exact"


@dataclass(frozen=True)
class StatementCounts:
    span: Span
    flops: Amount
    bytes: Amount


@dataclass(frozen=True)
class ArrayCounts:
    name: str
    loaded: Amount
    """In bytes, as are the others."""
    stored: Amount
    footprint: Amount
    """Each element that is touched counts once."""


@dataclass(frozen=True)
class NestCounts:
    flops: Amount
    bytes: Amount
    footprint: Amount
    past_registers: Amount
    """The bytes that are left if the compiler keeps in registers all that it could."""
    statements: tuple[StatementCounts, ...]
    arrays: tuple[ArrayCounts, ...]
    notes: tuple[str, ...]
    """A sentence for each thing that makes an amount less than exact."""


def count_nest(nest: Nest, *, by_array: bool = True) -> NestCounts:
    """Without `by_array` it is quicker, and has only the flops and the bytes."""
    events, fold = Events(nest), str.lower if nest.dialect.is_fortran else str
    by_statement: dict[int, list[Event]] = {span.start: [] for span in events.incomplete}
    spans = {span.start: span for span in events.incomplete}
    of_array: dict[str, list[Event]] = {}
    for event in events.found:
        spans.setdefault(event.statement.start, event.statement)
        by_statement.setdefault(event.statement.start, []).append(event)
        if event.array and by_array:
            of_array.setdefault(fold(event.array.text), []).append(event)
    doubts: dict[int, Bound] = {span.start: "lower" for span in events.incomplete}
    doubts |= {span.start: "about" for span in events.estimated}
    statements = tuple(
        StatementCounts(
            spans[start],
            _total(own, lambda event: event.flops).being(doubts.get(start, "exact")),
            _total(own, _size).being(doubts.get(start, "exact")),
        )
        for start, own in sorted(by_statement.items())
    )
    arrays = tuple(map(_array, of_array.values()))
    footprint = Amount.sum(array.footprint for array in arrays)
    return NestCounts(
        Amount.sum(one.flops for one in statements),
        Amount.sum(one.bytes for one in statements),
        footprint.being("lower" if events.incomplete else "exact"),
        _past_registers(events.found) if by_array else Amount(),
        statements,
        arrays,
        tuple(events.notes),
    )


def _size(event: Event) -> int:
    return event.array.type.size if event.array else 0


def _total(events: Iterable[Event], weight: Callable[[Event], int]) -> Amount:
    weights: Counter[Place] = Counter()
    for event in events:
        weights[event.place] += weight(event)
    return Amount.sum(iterations(place) * scale for place, scale in weights.items() if scale)


def iterations(place: Place) -> Amount:
    amount = _points(place.counters, frozenset([(place.conditions, ())]))
    return amount if place.is_certain else amount.being("upper")


def _past_registers(events: Iterable[Event]) -> Amount:
    """An element is loaded once, outside the inner loops that do not move it or are unrolled."""
    amounts, seen = [], set()
    for event in events:
        place, array = event.place, event.array
        if array is None or array.declared_inside or not place.is_certain:
            continue
        used = {key for one in event.subscripts for key in (one.keys if one else place.counters)}
        moving = (n for n, key in enumerate(place.counters, 1) if key in used - place.short)
        hidden = tuple(key for key in place.counters[max(moving, default=0) :] if key not in used)
        if (identity := (place, array, event.subscripts, event.writes)) not in seen:
            seen.add(identity)
            kept = tuple(key for key in place.counters if key not in hidden)
            amounts.append(_points(kept, frozenset([(place.conditions, hidden)])) * array.type.size)
    return Amount.sum(amounts)


def _array(events: Sequence[Event]) -> ArrayCounts:
    members: dict[tuple[str, ...], list[Event]] = {}
    for event in events:
        assert event.array is not None
        members.setdefault(tuple(axis.member for axis in event.array.axes), []).append(event)
    return ArrayCounts(
        events[0].array.text if events[0].array else "",
        _total((event for event in events if not event.writes), _size),
        _total((event for event in events if event.writes), _size),
        sum(map(_footprint, members.values()), Amount()),
    )


def _footprint(events: Sequence[Event]) -> Amount:
    """Where a subscript depends on data, each access may touch another element."""
    keys = tuple(f"element{axis}" for axis in range(len(events[0].subscripts)))
    images, scattered = set(), {}
    for event in events:
        known = [one for one in event.subscripts if one is not None]
        if len(known) < len(keys):
            scattered[event.place, event.subscripts] = event
            continue
        equations = (Zero(Index.of(key) - one) for key, one in zip(keys, known, strict=True))
        images.add(((*event.place.conditions, *equations), event.place.counters))
    amount = _points(keys, frozenset(images)) * _size(events[0]) if images else Amount()
    is_sure = not scattered and all(one.place.is_certain and _has_rows(one) for one in events)
    return (amount + _total(scattered.values(), _size)).being("exact" if is_sure else "upper")


def _has_rows(event: Event) -> bool:
    """Whether different subscripts mean different elements. A flat array's diagonals may not."""
    axes = event.array.axes if event.array else ()
    counters = [one.keys & {*event.place.counters} if one else set() for one in event.subscripts]
    pairs = zip(axes, counters, counters[1:], strict=False)
    return all(axis.step is not Step.FLAT or not row & column for axis, row, column in pairs)


@lru_cache(maxsize=1024)
def _points(
    keys: tuple[str, ...], pieces: frozenset[tuple[tuple[Condition, ...], tuple[str, ...]]]
) -> Amount:
    """Of a union of sets, each given by its conditions and the keys that they only mention."""

    def union() -> isl.Set:
        return reduce(or_, (sets.somewhere(*piece) for piece in sorted(pieces, key=repr)))

    def exactly() -> Amount:
        return Amount(count_points(union(), keys))

    def by_box() -> Amount:
        hull = union().remove_divs()
        sides = (count_points(sets.without(hull, set(keys) - {key}), [key]) for key in keys)
        return Amount(reduce(mul, sides), "upper")

    for method in (exactly, by_box) if keys else (exactly,):
        amount = within_limit(method, 0, _SHARE_OF_LIMIT)
        if not isinstance(amount, Refusal):
            return amount
    return Amount(bound="unknown")
