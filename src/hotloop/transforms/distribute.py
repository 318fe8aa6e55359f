"""Loop distribution."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from graphlib import TopologicalSorter
from heapq import heappop, heappush
from itertools import pairwise

from hotloop.analysis.scope import Scope
from hotloop.ir.schedule import Leaf, Sweep, actions_in


def distribute(scope: Scope, sweep: Sweep, split_statements: bool = False) -> list[Sweep]:
    """Gives each part of the body a loop of its own, as far as the dependences allow.

    for j:                        for j:
        s[j] = 0            ->        s[j] = 0
        for i:                    for j:
            s[j] += a[i][j]           for i:
                                          s[j] += a[i][j]

    Neighbouring statements tend to share data, so they stay together unless asked otherwise.
    """
    count = len(sweep.body)
    reaches = [{part} for part in range(count)]
    for first, second in _orderings(scope, sweep, split_statements):
        reaches[first].add(second)
    for middle in range(count):
        for reached in reaches:
            if middle in reached:
                reached.update(reaches[middle])
    cycles = [tuple(o for o in sorted(reaches[n]) if n in reaches[o]) for n in range(count)]
    before = {
        cycle: {cycles[n] for n in range(count) if cycle[0] in reaches[n]} - {cycle}
        for cycle in cycles
    }
    return [
        replace(sweep, body=tuple(sweep.body[part] for part in cycle))
        for cycle in _in_source_order(before)
    ]


def _orderings(scope: Scope, sweep: Sweep, split_statements: bool) -> Iterator[tuple[int, int]]:
    part_of = {n: part for part, item in enumerate(sweep.body) for n in actions_in([item])}
    for dependence in scope.among([sweep]):
        yield part_of[dependence.source.number], part_of[dependence.target.number]
    together = []
    if not split_statements:
        leaves = [isinstance(item, Leaf) for item in sweep.body]
        together += [(n, n + 1) for n, pair in enumerate(pairwise(leaves)) if all(pair)]
    if sweep.most_trips is None:
        # Parting the users of a private variable would take a copy for every iteration.
        users = defaultdict(list)
        for number, part in part_of.items():
            for access in scope.model.actions[number].accesses:
                if access.private and sweep.values[number].keys & set(access.private.keys):
                    users[access.private].append(part)
        together += [pair for parts in users.values() for pair in pairwise(parts)]
    for first, second in together:
        yield from ((first, second), (second, first))


def _in_source_order(
    before: dict[tuple[int, ...], set[tuple[int, ...]]],
) -> Iterator[tuple[int, ...]]:
    sorter = TopologicalSorter(before)
    sorter.prepare()
    ready: list[tuple[int, ...]] = []
    while sorter.is_active():
        for cycle in sorter.get_ready():
            heappush(ready, cycle)
        yield (cycle := heappop(ready))
        sorter.done(cycle)
