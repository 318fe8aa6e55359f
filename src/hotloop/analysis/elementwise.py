"""Arrays that may be one and the same, as in `axpy(x, y, x)`, while a loop runs side by side."""

from dataclasses import replace

from hotloop.analysis.aliasing import Region
from hotloop.analysis.model import Model


def allowing_same_arrays(model: Model) -> Model:
    """Only for a loop that keeps its text: no rewrite may then reorder its statements."""
    overlaps = model.guard.overlaps
    same = frozenset(
        (first.footprint.variable.key, second.footprint.variable.key)
        for first, second in overlaps.pairs
        if _go_in_step(model, first, second)
    )
    return replace(model, guard=replace(model.guard, overlaps=replace(overlaps, may_be_same=same)))


def _go_in_step(model: Model, first: Region, second: Region) -> bool:
    """Whether each pass of a single loop has one element of both to itself."""
    one, other = first.footprint.variable, second.footprint.variable
    uses = [a for action in model.actions for a in action.accesses if a.variable in (one, other)]
    counters = {action.at.keys for action in model.actions}
    subscripts = {access.subscripts for access in uses}
    if len(model.nest.body) > 1 or len(counters) > 1 or len(subscripts) > 1:
        return False
    match counters.pop(), subscripts.pop() if subscripts else ():
        case (key,), (index,) if index is not None and index.factor(key):
            return (
                all(isinstance(atom, str) for atom, _ in index.terms)
                and not any(use.private or use.situation.inner_counters for use in uses)
                and not any(axis.member for axis in (*one.axes, *other.axes))
                and not (one.pattern or other.pattern)
                and one.type.size == other.type.size
                and first.box == second.box
            )
    return False
