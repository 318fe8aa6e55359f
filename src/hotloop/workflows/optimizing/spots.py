"""Finds, in each hot loop, the largest nests that can be proved and checked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from math import prod

from hotloop.analysis.actions import find_unknown
from hotloop.analysis.caches.symbols import readable_symbols
from hotloop.analysis.costs import action_cost
from hotloop.analysis.extents import counter_range
from hotloop.analysis.limits import within_limit
from hotloop.analysis.model import Model, build_model
from hotloop.emit.printers import printer_for
from hotloop.ir.expressions import Call, walk_expression
from hotloop.ir.nest import Nest, own_expressions, walk_nodes
from hotloop.ir.outline import FunctionOutline, LoopOutline
from hotloop.ir.source import MAY_OVERLAP, Refusal
from hotloop.measure.attribution import Attribution
from hotloop.measure.sites import MOST_SIZES, Output, Site
from hotloop.schedule.recipe import holds_up_a_nest
from hotloop.workflows.common.containment import contained
from hotloop.workflows.common.sources import Sources
from hotloop.workflows.optimizing.hot_loops import HotLoop

MOST_SPOTS = 96
_LEAST_OPERATIONS = 2000
"""In a nest of fixed size. The probes would cost more than a smaller one does."""
_FEW_SWEEPS = 4
_OWN_WORK = 0.02
_MOST_PAIRS = 12
"""Of arrays in a guard, before the callers are searched for a proof instead."""


@dataclass(frozen=True, eq=False)
class Spot:
    """A nest to rewrite: a hot loop, a loop inside one, or several neighbours to be fused."""

    owners: tuple[HotLoop, ...]
    model: Model
    site: Site
    callees: frozenset[FunctionOutline] = frozenset()
    """All that it reaches."""
    has_room: Callable[[int], bool] = lambda _: True
    """For so many bytes of new local arrays."""
    only_calls: bool = False
    """Whether nearly all of its time is spent in the loops of its callees."""

    def encloses(self, other: "Spot") -> bool:
        return self.site.encloses(other.site) or other.owners[0].function in self.callees


class SpotFinder:
    def __init__(self, sources: Sources, shares: Attribution, least: float) -> None:
        self._sources, self._shares, self._least = sources, shares, least

    def spots(self, loops: Sequence[HotLoop]) -> list[Spot]:
        found: list[Spot] = []
        for function in dict.fromkeys(hot.function for hot in loops):
            owners = {hot.loop: hot for hot in loops if hot.function == function}
            found += self._among(function.loops, owners, is_described=False)
        found.sort(key=lambda spot: -self._total(spot.owners[0], spot.owners[0].loop))
        for spot in found[MOST_SPOTS:]:
            spot.owners[0].is_left_out = True
        return found[:MOST_SPOTS]

    def _among(
        self,
        siblings: Sequence[LoopOutline],
        owners: dict[LoopOutline, HotLoop],
        is_described: bool,
    ) -> list[Spot]:
        """`is_described` says that a loop around them is."""
        found: list[Spot] = []
        runs: list[list[LoopOutline]] = [[]]
        for loop in siblings:
            owner = owners.get(loop)
            if owner is None:
                runs.append([])
                continue
            nest = contained(partial(self._sources.read, owner.function, [loop]), loop.span.line)
            is_known = is_described or self._describe(owner, loop, nest)
            spot = nest if isinstance(nest, Refusal) else self._spot(nest, [loop], owners)
            if not (isinstance(spot, Spot) and loop.follows_loop):
                runs.append([])
            if isinstance(spot, Refusal):
                owner.obstacles.append(spot)
            else:
                found.append(spot)
                runs[-1].append(loop)
            is_whole = isinstance(spot, Spot) and not _has_many_sweeps(spot.model, loop)
            for inner in (
                _moved_whole(spot.model, loop)
                if isinstance(spot, Spot) and is_whole
                else [loop.inner]
            ):
                hot = (one for one in inner if self._total(owner, one) >= self._least / 2)
                found += self._among(inner, dict.fromkeys(hot, owner), is_known)
        groups = (self._group(run, owners) for run in runs if len(run) > 1)
        return found + [group for group in groups if isinstance(group, Spot)]

    def _total(self, owner: HotLoop, loop: LoopOutline) -> float:
        return self._shares.total_share(owner.function, loop)

    def _describe(self, owner: HotLoop, loop: LoopOutline, nest: Nest | Refusal) -> bool:
        if isinstance(nest, Refusal):
            return False
        arrays = (one for one in nest.variables.values() if one.axes and not one.declared_inside)
        owner.arrays.update(dict.fromkeys(one.text for one in arrays))
        if find_unknown(nest):
            return False
        owner.described_share += self._shares.own_share(owner.function, loop)
        return True

    def _group(
        self, loops: list[LoopOutline], owners: dict[LoopOutline, HotLoop]
    ) -> Spot | Refusal:
        read = partial(self._sources.read, owners[loops[0]].function, loops)
        nest = contained(read, loops[0].span.line)
        return nest if isinstance(nest, Refusal) else self._spot(nest, loops, owners)

    def _spot(
        self, nest: Nest, loops: list[LoopOutline], owners: dict[LoopOutline, HotLoop]
    ) -> Spot | Refusal:
        own = tuple(dict.fromkeys(owners[loop] for loop in loops))
        return contained(partial(self._made, nest, loops, own), loops[0].span.line)

    def _made(
        self, nest: Nest, loops: list[LoopOutline], owners: tuple[HotLoop, ...]
    ) -> Spot | Refusal:
        function = owners[0].function
        model = model_of(self._sources, nest, function, loops)
        if isinstance(model, Refusal):
            return model
        if within_limit(partial(_is_tiny, model), nest.span.line) is True:
            return Refusal("it is so short that the compiler unrolls it", nest.span.line)
        site = site_of(model, function)
        if isinstance(site, Refusal):
            return site
        has_room = cache(partial(self._sources.has_room, function))
        own = sum(self._shares.own_share(function, loop) for loop in loops)
        only_calls = own < _OWN_WORK * sum(self._total(owners[0], loop) for loop in loops)
        return Spot(owners, model, site, self._callees(nest), has_room, only_calls)

    def _callees(self, nest: Nest) -> frozenset[FunctionOutline]:
        expressions = (one for node in walk_nodes(nest.body) for one in own_expressions(node))
        parts = (part for expression in expressions for part in walk_expression(expression))
        names = {p.function for p in parts if isinstance(p, Call) and p.operations is not None}
        called = (function for name in names for function in self._sources.all_named(name))
        return frozenset(one for start in called for one in self._sources.reached_from(start))


def model_of(
    sources: Sources, nest: Nest, function: FunctionOutline, loops: list[LoopOutline]
) -> Model | Refusal:
    """A test at run time comes first, since it holds for callers that are yet to be written."""
    model = build_model(nest)
    if isinstance(model, Refusal):
        is_good = model.cause != MAY_OVERLAP
    else:
        is_good = len(model.guard.overlaps.pairs) <= _MOST_PAIRS
    if is_good:
        return model
    informed = sources.read(function, loops, whole_program=True)
    better = informed if isinstance(informed, Refusal) else build_model(informed)
    return model if isinstance(better, Refusal) and isinstance(model, Model) else better


def site_of(model: Model, function: FunctionOutline) -> Site | Refusal:
    nest = model.nest
    printed = printer_for(nest).print_visit(model)
    if isinstance(printed, Refusal):
        return printed
    visit, arrays, scalars = printed
    return Site(
        nest.file,
        nest.span,
        function.preamble_at,
        tuple(Output(variable.text, variable.type) for variable in arrays),
        visit.text,
        tuple(Output(variable.text, variable.type) for variable in scalars),
        visit.definitions,
        nest.dialect,
        nest.team is not None,
        readable_symbols(nest)[:MOST_SIZES],
    )


def _is_tiny(model: Model) -> bool:
    operations = 0
    for action in model.actions:
        ranges = [counter_range([action], key, model.context) for key in action.at.keys]
        widths = [ends[1] - ends[0] for ends in ranges if ends]
        if action.has_loop or len(widths) < len(ranges) or any(width.terms for width in widths):
            return False
        operations += action_cost(action) * prod(width.constant + 1 for width in widths)
    return operations < _LEAST_OPERATIONS


def _has_many_sweeps(model: Model, loop: LoopOutline) -> bool:
    """One recipe seldom suits all the sweeps of a long time loop, so each is tried alone too.

    So are those beside an ordered sum, which needs more trials than whole runs leave time for.
    """
    if len(loop.inner) > 1 and any(map(holds_up_a_nest, model.dependences)):
        return True
    return len(loop.inner) > _FEW_SWEEPS and len(model.actions) > 3 * _FEW_SWEEPS


def _moved_whole(model: Model, loop: LoopOutline) -> list[tuple[LoopOutline, ...]]:
    """The loops that the model sees only as parts of one statement, by statement."""
    whole = [action.node.span for action in model.actions if action.has_loop]
    unseen = [tuple(one for one in loop.inner if span.contains(one.span)) for span in whole]
    seen = (one for one in loop.inner if not any(one in group for group in unseen))
    return unseen + [group for one in seen for group in _moved_whole(model, one)]
