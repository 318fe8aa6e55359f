"""Array contraction."""

from dataclasses import replace

import islpy as isl

from hotloop.analysis.accesses import Situation
from hotloop.analysis.outputs import temporary_arrays
from hotloop.analysis.scope import Scope
from hotloop.ir.schedule import Sweep, actions_in, is_innermost
from hotloop.ir.variables import Variable


def contract(scope: Scope, sweep: Sweep) -> Sweep:
    """Keeps in a scalar each temporary array whose values never outlive one pass.

    for i:                         for i:
        t[i] = f(a[i])       ->        t = f(a[i])
        b[i] = g(t[i])                 b[i] = g(t)
    """
    found = (one for one in temporary_arrays(scope.model) if is_contractible(scope, sweep, one))
    return replace(sweep, contracted=tuple(found))


def is_contractible(scope: Scope, sweep: Sweep, variable: Variable) -> bool:
    """Whether each use follows the first statement's write of that element, in the same pass."""
    model, here = scope.model, actions_in([sweep])
    uses = [(one, a) for one in model.actions for a in one.accesses if a.variable == variable]
    if not is_innermost(sweep) or any(action.number not in here for action, _ in uses):
        return False
    if any(loop.unrolled_from for loop in (*scope.outer, sweep)):
        return False
    (writer, write), *later = uses

    def passes(number: int) -> isl.Map:
        values = tuple(loop.values[number] for loop in (*scope.outer, sweep))
        return model.actions[number].mapped_to("pass", values, Situation())

    # Whatever the guard says: where it fails, the original loop must not need an earlier run's.
    written = passes(writer.number).reverse().apply_range(writer.touches(write))
    return written.is_single_valued() and all(
        here.index(action.number) > here.index(writer.number)
        and passes(action.number).reverse().apply_range(action.touches(access)).is_subset(written)
        for action, access in later
    )
