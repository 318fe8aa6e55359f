"""Loop interchange."""

from collections.abc import Sequence

from hotloop.analysis.scope import Scope
from hotloop.ir.schedule import Sweep, nested, perfect_chain
from hotloop.ir.source import Refusal


def interchange(scope: Scope, sweep: Sweep, order: Sequence[int]) -> Sweep | Refusal:
    """Puts the first loops of a perfect nest in a new order.

    for j:                    for i:
        for i:          ->        for j:
            a[i][j] = 0               a[i][j] = 0
    """
    chain = perfect_chain(sweep)
    if len(chain) < len(order):
        return Refusal("statements stand between the loops to be interchanged", scope.line(sweep))
    reordered = nested([chain[level] for level in order], chain[len(order) - 1].body)
    backwards = scope.reversed_within(perfect_chain(reordered)[: len(order)])
    return backwards.refusal("the loops cannot be interchanged") if backwards else reordered
