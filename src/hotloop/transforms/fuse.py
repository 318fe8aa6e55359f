"""Loop fusion."""

from hotloop.analysis.scope import Scope
from hotloop.ir.schedule import Sweep, actions_in
from hotloop.ir.source import Refusal

_MOST_LAG = 4


def fuse(scope: Scope, first: Sweep, second: Sweep) -> Sweep | Refusal:
    """Merges two neighbouring loops. The second lags behind by as few passes as it must.

    for i:                           for i:
        b[i] = f(a[i])         ->        b[i] = f(a[i])
    for i:                               c[i - 1] = b[i - 2] + b[i]
        c[i] = b[i - 1] + b[i + 1]
    """
    leading = {number: first.values[number] for number in actions_in([first])}
    lag = 0
    while True:
        lagging = {number: second.values[number] + lag for number in actions_in([second])}
        fused = Sweep(leading | lagging, first.body + second.body)
        backwards = scope.reversed_by(fused)
        if backwards is None:
            return fused
        if lag == _MOST_LAG:
            return backwards.refusal("the loops cannot be fused")
        lag += 1
