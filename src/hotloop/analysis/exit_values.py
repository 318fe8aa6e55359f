"""The values that loops leave in counters which the program reads afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass

import islpy as isl

from hotloop.analysis import sets
from hotloop.analysis.actions import Header
from hotloop.ir.index import AllOf, AnyOf, Condition, Index, Zero, negation, substitute_condition
from hotloop.ir.variables import Variable


@dataclass(frozen=True)
class ExitValue:
    counter: Variable
    when: tuple[Condition, ...]
    value: Index


def exit_values(headers: Sequence[Header], context: isl.Set) -> list[ExitValue]:
    """Where none of a counter's cases applies, no loop was entered and it keeps its value."""
    counters = dict.fromkeys(header.counting.counter for header in headers)
    found = []
    for counter in (c for c in counters if c.live_after and not c.declared_inside):
        own = [header for header in headers if header.counting.counter == counter]
        length = max(len(header.at.time) for header in own)
        exits = _exits(own[0], length)
        for header in own[1:]:
            exits |= _exits(header, length)
        last = exits.intersect_params(context).lexmax_pw_multi_aff().get_pw_aff(length)
        for where, value in last.coalesce().gist_params(context).get_pieces():
            when = sets.conditions_of(where.params(), context)
            found.append(ExitValue(counter, when, sets.index_of(value)))
    return found


def _exits(header: Header, length: int) -> isl.Set:
    """For each entry of the loop: its time, and the first value that fails the test."""
    counting = header.counting
    assert counting.start is not None
    assert counting.test is not None
    key = counting.counter.key
    before = {key: Index.of(key) - counting.step}
    ran_before = AllOf(tuple(substitute_condition(c, before) for c in header.iterations))
    reached = AnyOf((Zero(Index.of(key) - counting.start), ran_before))
    time = header.at.time + (Index(),) * (length - len(header.at.time))
    names = [f"time{level}" for level in range(length)]
    clock = AllOf(tuple(Zero(Index.of(n) - value) for n, value in zip(names, time, strict=True)))
    conditions = (*header.at.domain, reached, negation(counting.test), clock)
    return sets.points([*names, key], conditions, header.at.keys)
