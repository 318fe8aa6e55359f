"""Compares what one site did in two runs, and says in a sentence where they first differ."""

import math
from dataclasses import dataclass

import numpy as np

from hotloop.measure.recording import DENSE_TRAIL, TRAIL_STRIDE, SiteRecord, Stored
from hotloop.measure.sites import Output, Site
from hotloop.verify.values import (
    Difference,
    Distance,
    distance,
    first_difference,
    is_float,
    tolerance_for,
)


@dataclass(frozen=True)
class Agreement:
    """About the calls that both runs made. Whether their numbers agree is judged elsewhere."""

    problem: str | None = None
    array: str | None = None
    calls: int = 0
    values: int = 0
    relative_error: float = 0.0
    at_ns: float = math.inf
    """When the problem first showed in the second run, if that is known."""


def in_rank(problem: str, rank: int, rank_count: int) -> str:
    return f"in rank {rank}, {problem}" if rank_count > 1 else problem


def compare_exactly(site: Site, expected: SiteRecord, found: SiteRecord) -> Agreement:
    same_count = expected.observed == found.observed
    differing = _differing_outputs(site, expected, found) if same_count else []
    if same_count and not differing:
        return Agreement(calls=found.observed, values=found.values)
    if expected.several_threads or found.several_threads:
        if not differing:
            return Agreement("the number of calls differs, and they come from several threads")
        return Agreement(f"{differing[0].name} differs in some call", differing[0].name)

    common = min(len(expected.trail), len(found.trail))
    unequal = np.flatnonzero(expected.trail["digest"][:common] != found.trail["digest"][:common])
    if not same_count and not len(unequal):
        calls = _calls_in_trail(common)
        return Agreement(calls=calls, values=found.values * calls // max(found.observed, 1))
    place = int(unequal[0]) if len(unequal) else common
    call = int(expected.trail["call"][place]) if len(unequal) else found.finished
    at_ns = int(found.trail["at_ns"][place]) if len(unequal) else math.inf
    # Otherwise some calls before it were not hashed, or left no mark.
    is_first = call == place + 1
    when = f"after call {call}" if is_first else f"by call {call}"
    for number, output, old, new in _stored_pairs(site, expected, found):
        if number >= call and (problem := _exact_problem(output, number, old, new)):
            earlier = f"; the first difference came {'in' if is_first else 'by'} call {call}"
            return Agreement(problem + (earlier if number > call else ""), output.name, at_ns=at_ns)
    array = differing[0].name if differing else None
    return Agreement(f"{array or 'what it writes'} differs {when}", array, at_ns=at_ns)


def compare_within(
    site: Site, expected: SiteRecord, found: SiteRecord, tolerance: float
) -> Agreement:
    """Only stored values can be held to a tolerance; integers are compared in every hashed call."""
    exact = compare_exactly(site, expected, found)
    if exact.problem is None or expected.several_threads or found.several_threads:
        return exact
    calls, values, error = set(), 0, 0.0
    for call, output, old, new in _stored_pairs(site, expected, found):
        if not is_float(output.type) or old.size != new.size:
            if problem := _exact_problem(output, call, old, new):
                return Agreement(problem, output.name)
        elif gap := distance(output.type, old, new):
            allowed = tolerance_for(output.type, tolerance)
            if gap.relative > allowed:
                problem = (
                    f"{_describe(output, call, old, gap.worst)}, a relative difference of "
                    f"{gap.relative:.2g} where {allowed:.2g} is allowed"
                )
                return Agreement(problem, output.name, relative_error=gap.relative)
            error = max(error, gap.relative)
        calls.add(call)
        values += old.size // output.type.size
    if expected.observed == found.observed:
        for output in _differing_outputs(site, expected, found):
            if not is_float(output.type):
                return Agreement(f"{output.name} differs in some call", output.name)
    return Agreement(None, None, len(calls), values, error) if values else exact


def distances(site: Site, expected: SiteRecord, found: SiteRecord) -> list[Distance | None]:
    """An entry for each float output after each call that both runs stored."""
    if expected.several_threads or found.several_threads:
        return []
    return [
        distance(output.type, old, new)
        for _, output, old, new in _stored_pairs(site, expected, found)
        if is_float(output.type) and old.size == new.size
    ]


def _differing_outputs(site: Site, expected: SiteRecord, found: SiteRecord) -> list[Output]:
    digest = "any_order" if expected.several_threads or found.several_threads else "in_order"
    differs = expected.digests[digest] != found.digests[digest]
    return [site.outputs[index] for index in np.flatnonzero(differs).tolist()]


def _calls_in_trail(length: int) -> int:
    return min(length, DENSE_TRAIL) + max(length - DENSE_TRAIL, 0) * TRAIL_STRIDE


def _stored_pairs(
    site: Site, expected: SiteRecord, found: SiteRecord
) -> list[tuple[int, Output, Stored, Stored]]:
    return [
        (call, output, old, new)
        for call in sorted(expected.stored.keys() & found.stored.keys())
        for output, old, new in zip(
            site.outputs, expected.stored[call], found.stored[call], strict=True
        )
        if old.size or new.size
    ]


def _exact_problem(output: Output, call: int, old: Stored, new: Stored) -> str | None:
    if old.size != new.size:
        return (
            f"call {call} may write {new.size // output.type.size} elements of {output.name} "
            f"instead of {old.size // output.type.size}"
        )
    difference = first_difference(output.type, old, new)
    return _describe(output, call, old, difference) if difference else None


def _describe(output: Output, call: int, stored: Stored, difference: Difference) -> str:
    what = output.name
    if stored.size > output.type.size:
        what = f"element {difference.element} of the part of {what} that it may write"
    return f"after call {call}, {what} is {difference.found} instead of {difference.expected}"
