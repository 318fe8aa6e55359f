"""Running the passes of a loop at the same time: on threads, or in the lanes of a vector."""

from dataclasses import replace

from hotloop.analysis.extents import holds_only_short_loops
from hotloop.analysis.scope import Scope
from hotloop.ir.nest import Jump, Loop, walk_nodes
from hotloop.ir.schedule import Sweep, actions_in, is_innermost, unrolled_block, walk_items
from hotloop.ir.source import Refusal


def parallelize(scope: Scope, sweep: Sweep, reassociate: bool = False) -> Sweep | Refusal:
    """for i: ...   ->   #pragma omp parallel for"""
    if scope.model.nest.in_parallel_region and not scope.model.nest.team:
        other = " or a pure procedure" * scope.model.nest.dialect.is_fortran
        return Refusal(f"it already runs inside a parallel region{other}", scope.line(sweep))
    around = (*scope.outer, *(item for item in walk_items([sweep]) if isinstance(item, Sweep)))
    if sweep.unrolled_from or any(loop.threaded for loop in around):
        return Refusal("it is unrolled, or another loop has the threads", scope.line(sweep))
    return _unless_broken(scope, replace(sweep, threaded=True), reassociate, "threads")


def vectorize(scope: Scope, sweep: Sweep, reassociate: bool = False) -> Sweep | Refusal:
    """for i: ...   ->   #pragma omp simd"""
    nodes = walk_nodes(scope.model.actions[number].node for number in actions_in([sweep]))
    is_lanes = any(loop.unrolled_from for loop in scope.outer)
    is_plain = is_innermost(sweep) and (is_lanes or not sweep.unrolled_from)
    is_flat = is_plain or unrolled_block(sweep) or holds_only_short_loops(scope.model, sweep)
    if not is_flat or any(isinstance(node, Loop | Jump) for node in nodes):
        return Refusal(
            "only an innermost loop, or one around short loops, is vectorised", scope.line(sweep)
        )
    return _unless_broken(scope, replace(sweep, vector=True), reassociate, "vectors")


def _unless_broken(scope: Scope, sweep: Sweep, reassociate: bool, means: str) -> Sweep | Refusal:
    broken = sorted(scope.conflicts(sweep, reassociate), key=lambda one: bool(one.reduction))
    if not broken:
        return sweep
    remedy = "pass --reassociate to allow another order" if broken[0].reduction else ""
    return broken[0].refusal(f"its iterations cannot be shared out to {means}", remedy)
