"""Makes a function's touches fewer, and their facts independent of its own loops."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import groupby
from operator import or_
from typing import TypeVar

import islpy as isl

from hotloop.analysis import sets
from hotloop.analysis.limits import within_limit
from hotloop.frontends.c.callees.summaries import Level, Touch
from hotloop.frontends.c.integers import Value, distinct
from hotloop.frontends.c.paths import Element, Member, UnreadableError
from hotloop.frontends.polynomial import Polynomial
from hotloop.ir.index import AllOf, Condition, Index, NonNegative, Zero, condition_keys, negation
from hotloop.ir.source import Refusal

SHORTEST_RUN = 3

T = TypeVar("T")


def closed(facts: Sequence[Condition], levels: Sequence[Level]) -> tuple[Condition, ...]:
    """What makes the facts hold in every pass of the loops around them."""
    conditions = [condition for level in levels for condition in level.conditions]
    if not facts or not conditions:
        return tuple(facts)
    counters = [key for level in levels for key in level.counters]

    def needed() -> tuple[Condition, ...]:
        broken = sets.somewhere([*conditions, negation(AllOf(tuple(facts)))], counters)
        return sets.conditions_of(broken.complement(), sets.holds())

    found = _limited(needed)
    return distinct(found, *(level.facts for level in levels)) if found else ()


def is_covered(read: Touch, writes: Iterable[Touch], is_fixed: Callable[[str], bool]) -> bool:
    """Whether earlier writes are sure to have set all that it reads.

    `is_fixed` accepts the symbols that no write can change during the call.
    """
    if not _is_plain(read, is_fixed):
        return False
    usable = []
    for write in writes:
        shared = 0
        for ours, theirs in zip(read.levels, write.levels, strict=False):
            if ours is not theirs:
                break
            shared += 1
        own = write.levels[shared:]
        if all(level.certain for level in own) and _is_plain(write, is_fixed):
            if not own and write.offsets == read.offsets:
                return True
            usable.append((write, own))
    if not usable or not all(_is_affine(touch) for touch in (read, *(w for w, _ in usable))):
        return False

    def is_within() -> bool:
        cells = (_cells(write, own, hides_counters=True) for write, own in usable)
        return _cells(read, read.levels, hides_counters=False).is_subset(reduce(or_, cells))

    return _limited(is_within)


def _is_plain(touch: Touch, is_fixed: Callable[[str], bool]) -> bool:
    keys: set[str] = set()
    facts = [fact for level in touch.levels for fact in level.facts]
    for offset in touch.offsets:
        if offset is None:
            return False
        keys.update(*(Index.of(atom).keys for atom in offset.polynomial.atoms))
        facts += offset.facts
    for level in touch.levels:
        keys.update(*map(condition_keys, level.conditions))
    counters = {key for level in touch.levels for key in level.counters}
    # A caller may fail to state a fact, and would then know nothing of the write.
    return not facts and all(map(is_fixed, keys - counters))


def _is_affine(touch: Touch) -> bool:
    return all(offset and _index(offset) is not None for offset in touch.offsets)


def _index(offset: Value) -> Index | None:
    return offset.polynomial.index(lambda _: None)


def _cells(touch: Touch, levels: Sequence[Level], *, hides_counters: bool) -> isl.Set:
    conditions = [condition for level in levels for condition in level.conditions]
    for position, offset in enumerate(touch.offsets):
        if offset and (index := _index(offset)) is not None:
            conditions.append(Zero(index - Index.of(f"cell{position}")))
    counters = [key for level in levels for key in level.counters]
    return sets.somewhere(conditions, counters if hides_counters else ())


def _limited(task: Callable[[], T]) -> T:
    found = within_limit(task, 0)
    if isinstance(found, Refusal):
        raise UnreadableError("has bounds and subscripts that are too intricate to analyse")
    return found


def merged(touches: Iterable[Touch]) -> list[Touch]:
    """Drops repeats, and turns `x[0]`, `x[1]`, ... `x[7]` into one touch with a counter."""
    found = list({_key(touch): touch for touch in map(_tidy, touches)}.values())
    for position in reversed(range(max((len(touch.offsets) for touch in found), default=0))):
        groups: dict[Hashable, dict[int, Touch]] = defaultdict(dict)
        for touch in found:
            offset = touch.offsets[position] if position < len(touch.offsets) else None
            start = dict(offset.polynomial.terms).get((), 0) if offset else 0
            groups[_key(_shifted(touch, position, Polynomial.of(-start)))][start] = touch
        found = [one for group in groups.values() for one in _runs(group, position)]
    return found


def _tidy(touch: Touch) -> Touch:
    """Levels that only say that the data decides become one."""
    levels = [level for level in touch.levels if level.conditions or level.facts]
    if len(levels) < len(touch.levels) and not all(level.certain for level in touch.levels):
        levels.append(Level(certain=False))
    return replace(touch, levels=tuple(levels))


def _key(touch: Touch) -> Hashable:
    return touch.path.shape, touch.offsets, touch.writes, touch.levels


def _shifted(touch: Touch, position: int, amount: Polynomial) -> Touch:
    offsets = list(touch.offsets)
    if position < len(offsets) and (offset := offsets[position]):
        offsets[position] = replace(offset, polynomial=offset.polynomial + amount)
    return replace(touch, offsets=tuple(offsets))


def _has_terms(step: Element | Member) -> bool:
    return isinstance(step, Element) and bool(step.terms)


def _runs(by_start: dict[int, Touch], position: int) -> Iterable[Touch]:
    key = f"run{position}"
    for _, pairs in groupby(enumerate(sorted(by_start)), lambda pair: pair[1] - pair[0]):
        starts = [start for _, start in pairs]
        run = [by_start[start] for start in starts]
        if len(run) < SHORTEST_RUN:
            yield from run
            continue
        # `*p` has no terms, and would not make an axis.
        model = max(run, key=lambda one: _has_terms(one.path.steps[position]))
        first = _shifted(replace(run[0], path=model.path), position, Polynomial.of(key))
        counter = Index.of(key)
        limits = NonNegative(counter), NonNegative(-counter + len(run) - 1)
        yield replace(first, levels=(*first.levels, Level((key,), limits)))


def stays_in_rows(touch: Touch, known: Sequence[Condition]) -> bool:
    """Whether each subscript but the first lies within its array, given what is known."""
    conditions = [*known, *(one for level in touch.levels for one in level.conditions)]
    limits: list[Condition] = []
    for step, offset in zip(touch.path.steps[1:], touch.offsets[1:], strict=True):
        index = _index(offset) if offset else None
        count = step.container.count if isinstance(step, Element) else None
        if index is None or count is None:
            return False
        limits += NonNegative(index), NonNegative(-index + count - 1)
    return _limited(lambda: sets.holds(*conditions).is_subset(sets.holds(*limits)))
