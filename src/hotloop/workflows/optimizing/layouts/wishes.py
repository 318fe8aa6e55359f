"""The layouts that the hot loops would like, from their strides and the cache model."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from hotloop.analysis.accesses import iteration_conditions
from hotloop.ir.expressions import Call, Expression, Reference, walk_expression
from hotloop.ir.index import NonNegative
from hotloop.ir.layout import LayoutChange, Permute, Split
from hotloop.ir.nest import Loop, Nest, Node, inner_nodes, own_expressions
from hotloop.ir.source import Refusal
from hotloop.ir.variables import Step, Variable, values_as_built
from hotloop.schedule.layouts import Judge, padding, steps_over_structs, suited_order, walked_axis
from hotloop.workflows.common.containment import contained
from hotloop.workflows.common.sources import Sources
from hotloop.workflows.optimizing.contests import Contest
from hotloop.workflows.optimizing.hot_loops import HotLoop
from hotloop.workflows.optimizing.predictions import judge_for

_LEAST_SHARE = 0.05
"""Of the time that is left, for a loop to have a say."""
_UNROLLED = 16
"""A fixed loop of so few passes does not count as the innermost."""


@dataclass(frozen=True)
class Wish:
    hot: HotLoop
    array: str
    change: LayoutChange
    shares: tuple[tuple[HotLoop, float], ...] = ()
    """Of the loops that use an array of that name."""


@dataclass(frozen=True)
class _Reading:
    hot: HotLoop
    share: float
    judge: Judge
    walks: Mapping[Variable, Mapping[int, int]]
    """How many of the deepest references walk along each axis."""


def wishes(
    sources: Sources,
    shares: Mapping[HotLoop, float],
    contests: Sequence[Contest],
    reordered: Sequence[HotLoop],
) -> list[Wish]:
    """The weightiest first. The strides of a loop that was `reordered` are no longer its own."""
    by_name: dict[str, list[tuple[_Reading, Variable]]] = defaultdict(list)
    for hot in sorted(
        (one for one in shares if shares[one] >= _LEAST_SHARE), key=lambda h: -shares[h]
    ):
        reading = contained(partial(_read, sources, hot, shares[hot], contests), hot.loop.span.line)
        if isinstance(reading, Refusal):
            continue
        for variable in reading.walks:
            by_name[variable.text].append((reading, variable))
    found = []
    for name, uses in by_name.items():
        wish = contained(partial(_wish, name, uses, reordered), 0)
        if isinstance(wish, Wish):
            found.append(replace(wish, shares=tuple((one.hot, one.share) for one, _ in uses)))
    return found


def _read(
    sources: Sources, hot: HotLoop, share: float, contests: Sequence[Contest]
) -> _Reading | Refusal:
    own = (one for one in contests if one.spot.owners == (hot,))
    whole = next((one for one in own if one.spot.site.span.contains(hot.loop.span)), None)
    nest = whole.spot.model.nest if whole else sources.read(hot.function, [hot.loop])
    if isinstance(nest, Refusal):
        return nest
    uses = list(_references(nest, nest.body, "", 0))
    deepest = max((depth for _, _, depth in uses), default=0)
    walks: dict[Variable, dict[int, int]] = defaultdict(lambda: defaultdict(int))
    for reference, key, depth in uses:
        axis = walked_axis(reference.subscripts, key)
        if depth == deepest and axis is not None and not reference.variable.declared_inside:
            walks[reference.variable][axis] += 1
    return _Reading(hot, share, judge_for(nest, whole.call if whole else None), walks)


def _references(
    nest: Nest, nodes: Sequence[Node], key: str, depth: int
) -> Iterator[tuple[Reference, str, int]]:
    """Each with the counter of the innermost loop around it, and that loop's depth."""
    for node in nodes:
        for expression in own_expressions(node):
            yield from ((one, key, depth) for one in _elements(expression))
        if isinstance(node, Loop) and node.counting and not _is_short(nest, node):
            yield from _references(nest, node.body, node.counting.counter.key, depth + 1)
        else:
            yield from _references(nest, inner_nodes(node), key, depth)


def _elements(expression: Expression) -> Iterator[Reference]:
    for part in walk_expression(expression):
        if isinstance(part, Reference) and part.subscripts:
            yield part
        elif isinstance(part, Call):
            yield from (effect.reference for effect in part.effects)


def _is_short(nest: Nest, loop: Loop) -> bool:
    values = values_as_built(nest.variables.values())
    ends = [
        one.value
        for one in iteration_conditions(loop.counting) or ()
        if isinstance(one, NonNegative)
    ]
    length = (ends[0] + ends[1]).substitute(values) if len(ends) == 2 else None
    return length is not None and not length.terms and length.constant < _UNROLLED


def _wish(
    name: str, uses: Sequence[tuple[_Reading, Variable]], reordered: Sequence[HotLoop]
) -> Wish | None:
    reading, variable = uses[0]
    axes = variable.axes
    for one, own in uses:
        if steps_over_structs(own, one.walks[own]):
            return Wish(one.hot, name, Split())
    if len(axes) < 2 or any(one.member or one.step is not Step.NESTED for one in axes):
        return None
    votes: dict[int, float] = defaultdict(float)
    for one, own in uses:
        for axis, count in one.walks[own].items() if len(own.axes) == len(axes) else ():
            walked = len(axes) - 1 if one.hot in reordered else axis
            votes[walked] += one.share * count / sum(one.walks[own].values())
    judges = [one for one, _ in uses if one.hot not in reordered]
    order = suited_order(len(axes), votes)
    if list(order) != sorted(order):
        verdicts = (one.judge.spares_misses({name: Permute(order)}) for one in judges)
        return (
            Wish(reading.hot, name, Permute(order))
            if any(v is not False for v in verdicts)
            else None
        )
    for one in (one for one in judges if one.judge.has_conflicting_rows(variable)):
        # Arrays that crowd the same sets may all have to be padded before any of them gains.
        crowd = {v.text: padding(v) for v in one.walks if one.judge.has_conflicting_rows(v)}
        if one.judge.spares_misses(crowd):
            return Wish(one.hot, name, padding(variable))
    return None
