"""Wavefronts of tiles."""

from dataclasses import replace

from hotloop.analysis.scope import Scope
from hotloop.ir.schedule import Sweep, actions_in, nested, perfect_chain
from hotloop.ir.source import Refusal


def wavefront(scope: Scope, sweep: Sweep) -> Sweep | Refusal:
    """Runs two loops over tiles by anti-diagonals, whose tiles do not depend on each other.

    for i0:                 for wave:
        for j0:       ->        for i0:
                                    j0 = wave - i0
    """
    chain = perfect_chain(sweep)[:2]
    if len(chain) < 2 or not all(loop.is_tiles for loop in chain):
        return Refusal("a wavefront takes two loops over tiles", scope.line(sweep))
    numbers = actions_in([sweep])
    first, second = (loop.values[numbers[0]].terms[0][1] for loop in chain)
    size = max(first, second)
    if size % first or size % second:
        return Refusal("one tile size must be a multiple of the other", scope.line(sweep))
    values = {
        number: chain[0].values[number] * (size // first)
        + chain[1].values[number] * (size // second)
        for number in numbers
    }
    # The loop over the smaller tiles gives the position of the larger ones without a division.
    inner = chain if first <= second else chain[::-1]
    waves = nested([replace(sweep, values=values, most_trips=None), *inner], chain[1].body)
    return scope.violation([waves], reassociate=True) or waves
