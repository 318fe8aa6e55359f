"""Finds the passes of a loop in which its unrolled block is full, and runs nothing else."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import islpy as isl

from hotloop.analysis import sets
from hotloop.analysis.bounds import Bounds, solve
from hotloop.emit.loops.state import Pending, State
from hotloop.ir.index import (
    Condition,
    Index,
    NonNegative,
    Zero,
    condition_keys,
    negation,
    substitute_condition,
)


@dataclass(frozen=True)
class Stretch:
    """Where some actions run for each point of the block, and the others for none."""

    actions: tuple[int, ...]
    when: tuple[Condition, ...]
    """Tested before the loop. It implies that the stretch has a pass."""
    passes: Bounds


def stretches(key: str, block: Mapping[str, int], state: State, outside: isl.Set) -> list[Stretch]:
    """`block` gives the size for each unrolled key, and `state` is the one inside all of them."""
    groups: list[tuple[list[int], list[Condition]]] = []
    if any(pending.unknown for pending in state.pending.values()):
        return []
    for number, pending in sorted(state.pending.items(), key=lambda item: -item[1].action.depth):
        full = _for_all_points(pending, key, block, state.context)
        if full is None or not _has_many_passes(key, full, outside):
            continue
        for members, conditions in groups:
            if _has_many_passes(key, conditions + full, outside):
                members.append(number)
                conditions += full
                break
        else:
            groups.append(([number], full))
    found = []
    for members, conditions in groups:
        others = [pending for number, pending in state.pending.items() if number not in members]
        if alone := _without(others, conditions, key, block, state.context):
            found.append(_stretch(tuple(members), alone, key, outside))
    return [stretch for stretch in found if stretch.passes.lower and stretch.passes.upper]


def _stretch(
    actions: tuple[int, ...], conditions: list[Condition], key: str, outside: isl.Set
) -> Stretch:
    fixed = [condition for condition in conditions if key not in condition_keys(condition)]
    passes = solve(key, conditions).pruned(key, outside & sets.holds(*fixed))
    runs = (NonNegative(upper - lower) for lower in passes.lower for upper in passes.upper)
    return Stretch(actions, sets.not_implied(outside, (*fixed, *runs)), passes)


def _at_worst(condition: Condition, key: str, block: Mapping[str, int]) -> Condition | None:
    """The condition at the point of the block that is the first to fail it."""
    if not condition_keys(condition) & {key, *block}:
        return condition
    if not isinstance(condition, NonNegative) or not condition.value.is_affine:
        return None
    value = condition.value
    corner = {point: size - 1 if value.factor(point) < 0 else 0 for point, size in block.items()}
    return NonNegative(value.substitute(corner))


def _for_all_points(
    pending: Pending, key: str, block: Mapping[str, int], context: isl.Set
) -> list[Condition] | None:
    needed = (part for part in pending.conditions if not sets.implies(context, part))
    worst = [_at_worst(condition, key, block) for condition in needed]
    return None if None in worst else [condition for condition in worst if condition]


def _has_many_passes(key: str, conditions: list[Condition], context: isl.Set) -> bool:
    later = {key: Index.of(key) + 2}
    again = (substitute_condition(condition, later) for condition in conditions)
    return sets.overlap(context, sets.holds(*conditions, *again))


def _without(
    others: list[Pending],
    conditions: list[Condition],
    key: str,
    block: Mapping[str, int],
    context: isl.Set,
) -> list[Condition] | None:
    """Adds, for each other action that could still run, a condition that keeps it out."""
    for other in others:
        if not sets.overlap(context, sets.holds(*conditions, *other.conditions)):
            continue
        for exclusion in _exclusions(other, key):
            worst = _at_worst(exclusion, key, block)
            if worst and _has_many_passes(key, [*conditions, worst], context):
                conditions = [*conditions, worst]
                break
        else:
            return None
    return conditions


def _exclusions(other: Pending, key: str) -> Iterator[Condition]:
    """Conditions each of which stops the action. Those that pin it to one pass cost the least."""
    pinned = [
        part for part in other.conditions if isinstance(part, Zero) and part.value.factor(key)
    ]
    for part in pinned:
        yield from (NonNegative(part.value - 1), NonNegative(-part.value - 1))
    yield from (negation(part) for part in other.conditions if isinstance(part, NonNegative))
