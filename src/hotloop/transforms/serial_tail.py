"""Parts what must keep its order, such as a sum or a scatter, from the work before it."""

from dataclasses import replace

from hotloop.analysis.costs import action_cost
from hotloop.analysis.scope import Scope
from hotloop.ir.schedule import Item, Sweep, actions_in, nested, perfect_chain
from hotloop.ir.source import Refusal
from hotloop.transforms.tile import strips


def serial_items(scope: Scope, sweep: Sweep) -> list[Item]:
    """The parts of the innermost body that wait for an earlier iteration, or for such a part."""
    chain = perfect_chain(sweep)
    body = chain[-1].body
    place = {number: at for at, item in enumerate(body) for number in actions_in([item])}
    waiting = {
        place[dependence.target.number]
        for level, loop in enumerate(chain)
        for dependence in scope.inside(*chain[:level]).carried_by(loop)
    }
    edges = {(place[d.source.number], place[d.target.number]) for d in scope.among([sweep])}
    while more := {later for first, later in edges if first in waiting} - waiting:
        waiting |= more
    return [body[at] for at in sorted(waiting)]


def split_tail(scope: Scope, sweep: Sweep, level: int, size: int, threads: bool) -> Sweep | Refusal:
    """Cuts one loop of a perfect nest into strips, and runs the serial parts after each strip.

    for i:                           for i0 in steps of size:      (threads, by turns)
        t = f(x[i])            ->        for i: t[i - i0] = f(x[i])
        sum += t                         for i: sum += t[i - i0]   (strip after strip)
    """
    chain, serial = perfect_chain(sweep), serial_items(scope, sweep)
    free = [item for item in chain[-1].body if item not in serial]
    if not serial or _cost(scope, free) <= _cost(scope, serial):
        return Refusal("little of its work is free of the order", scope.line(sweep))
    if threads and scope.model.nest.in_parallel_region:
        return Refusal("it already runs inside a parallel region", scope.line(sweep))
    cut = strips(chain[level], size)
    points = [perfect_chain(cut)[1], *chain[level + 1 :]]
    tail = replace(nested(points, tuple(serial)), in_order=threads)
    outer = [replace(loop, threaded=threads) for loop in (*chain[:level], cut)]
    return nested(outer, (nested(points, tuple(free)), tail))


def _cost(scope: Scope, items: list[Item]) -> int:
    actions = (scope.model.actions[number] for number in actions_in(items))
    # A loop further in makes an unknown number of passes.
    return sum(action_cost(one) * 4 ** (one.depth + one.has_loop) for one in actions)
