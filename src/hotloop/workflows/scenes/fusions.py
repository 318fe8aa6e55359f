"""Neighbouring loops with the same bounds, and whether they may be fused."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

from hotloop.analysis.limits import within_limit
from hotloop.ir.outline import FunctionOutline, LoopOutline
from hotloop.ir.schedule import Sweep
from hotloop.ir.source import Refusal
from hotloop.report.scene import SceneFusion, SceneNest, SceneNode
from hotloop.workflows.common.containment import contained
from hotloop.workflows.common.sources import Sources

_MOST_PARTS = 45
"""Nodes and accesses in all the pairs that are put to the proof. Each takes some milliseconds."""
_UNTRIED = "Whether a dependence forbids it was not tested."

Loops = Mapping[tuple[FunctionOutline, LoopOutline], SceneNest]


def find_fusions(
    loops: Loops, sources: Sources | None, cost: Callable[[FunctionOutline, LoopOutline], float]
) -> list[SceneFusion]:
    """Leaves out those that a dependence forbids. The costliest loops get the proofs."""
    room, found = _MOST_PARTS, []
    pairs = sorted(_pairs(loops), key=lambda one: -cost(one[1][0], one[0]) if sources else 0)
    for _, (function, outlines, (first, second)) in pairs:
        size = _parts(first) + _parts(second)
        verdict: bool | Refusal | None = None
        if sources and outlines and size <= room:
            room -= size
            verdict = contained(partial(_may_fuse, sources, function, outlines), first.place[0])
        if verdict is not False:
            remark = "" if verdict is True else _UNTRIED
            if isinstance(verdict, Refusal):
                remark = f"It could not be proved: {verdict.reason} (line {verdict.line})."
            ids = {"first": first.id, "second": second.id}
            found.append(SceneFusion(**ids, is_proved=not remark, remark=remark))
    return found


_Pair = tuple[FunctionOutline, Sequence[LoopOutline], tuple[SceneNode, SceneNode]]


def _pairs(loops: Loops) -> Iterator[tuple[LoopOutline, _Pair]]:
    """Each with the nest that holds its second loop."""
    for (function, loop), nest in loops.items():
        yield from ((loop, pair) for pair in _pairs_among(function, [loop], nest.body))
        before = dict(pairwise(function.loops[::-1])).get(loop) if loop.follows_loop else None
        earlier = loops.get((function, before)) if before and nest.body else None
        if before and earlier and earlier.body and _is_alike(earlier.body[-1], nest.body[0]):
            yield loop, (function, (before, loop), (earlier.body[-1], nest.body[0]))


def _pairs_among(
    function: FunctionOutline, outlines: Sequence[LoopOutline], nodes: Sequence[SceneNode]
) -> Iterator[_Pair]:
    """The `outlines` are those of the loops among the nodes, unless these belong to a callee."""

    def outline(node: SceneNode) -> LoopOutline | None:
        first, _, last, _ = node.place
        found = [one for one in outlines if first <= one.span.line and one.last_line == last]
        return found[0] if len(found) == 1 and node.kind == "loop" else None

    for first, second in pairwise(nodes):
        if _is_alike(first, second) and first.place != second.place:
            own = [found for node in (first, second) if (found := outline(node))]
            yield function, own if len(own) == 2 else (), (first, second)
    for node in nodes:
        inner = found.inner if (found := outline(node)) else outlines
        for arm in node.body, node.otherwise:
            yield from _pairs_among(function, inner, arm)


def _is_alike(first: SceneNode, second: SceneNode) -> bool:
    is_counted = first.kind == second.kind == "loop" and None not in (first.first, first.last)
    return is_counted and (first.first, first.last) == (second.first, second.last)


def _parts(node: SceneNode) -> int:
    return 1 + len(node.accesses) + sum(map(_parts, (*node.body, *node.otherwise)))


def _may_fuse(
    sources: Sources, function: FunctionOutline, loops: Sequence[LoopOutline]
) -> bool | Refusal:
    # Most programs have no such pair, and need not wait for these imports.
    from hotloop.analysis.model import build_model
    from hotloop.analysis.scope import Scope
    from hotloop.transforms.fuse import fuse

    nest = sources.read(function, loops)
    model = nest if isinstance(nest, Refusal) else build_model(replace(nest, obstacles=()))
    if isinstance(model, Refusal):
        return model
    line = loops[0].span.line
    match model.order:
        case (Sweep() as first, Sweep() as second):
            scope = Scope.of(model)
            return within_limit(lambda: isinstance(fuse(scope, first, second), Sweep), line)
    return Refusal("one of them can only be moved as a whole", line)
