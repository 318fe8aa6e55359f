"""Skewing: new loop directions, along none of which a dependence points backwards."""

from dataclasses import replace

from hotloop.analysis.bands import find_directions
from hotloop.analysis.scope import Scope
from hotloop.ir.schedule import Leaf, Sweep, actions_in, nested, perfect_chain
from hotloop.ir.source import Refusal


def skew(scope: Scope, sweep: Sweep, factor: int) -> Sweep | Refusal:
    """Shifts the inner of two loops by a multiple of the outer. This changes no order.

    for i:                        for i:
        for j:              ->        for j from 2 * i:
            f(i, j)                       f(i, j - 2 * i)
    """
    chain = perfect_chain(sweep)
    if len(chain) < 2:
        return Refusal("statements stand between the loops to be skewed", scope.line(sweep))
    values = {n: chain[1].values[n] + sweep.values[n] * factor for n in actions_in([sweep])}
    return nested([sweep, replace(chain[1], values=values)], chain[1].body)


def permutable_band(scope: Scope, sweep: Sweep) -> list[Sweep] | Refusal:
    """Loops around the unchanged sweep that may be put in any order, and so may be tiled.

    for t:                                      for t, 2 * t + i:
        for i: b[i] = a[i - 1] + a[i + 1]  ->       b[i] = a[i - 1] + a[i + 1]
        for i: a[i] = b[i]                          a[i - 1] = b[i - 1]
    """
    band = [Sweep(values, (sweep,)) for values in find_directions(scope, sweep)]
    if len(band) < 2 or any(scope.reversed_by(loop) for loop in band):
        carried = scope.carried_by(sweep)
        if carried:
            return carried[0].refusal("no skewing lets these loops be tiled")
        return Refusal("no skewing lets these loops be tiled", scope.line(sweep))
    return band


def as_perfect_nest(scope: Scope, band: list[Sweep]) -> Sweep | Refusal:
    """The band with its statements directly inside, if it has a loop for each of their counters."""
    leaves = tuple(Leaf(number) for number in actions_in(band[0].body))
    perfect = nested(band, leaves)
    depth = max(scope.model.actions[leaf.action].depth for leaf in leaves)
    if len(band) + sum(not outer.is_tiles for outer in scope.outer) < depth:
        return Refusal("an inner loop cannot join the others", scope.line(perfect))
    return scope.violation([perfect]) or perfect
