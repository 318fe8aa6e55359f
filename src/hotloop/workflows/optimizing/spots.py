"""Finds, in each hot loop, the largest nests that can be proved and checked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from hotloop.analysis.model import Model, build_model
from hotloop.emit.c.nest import print_visit
from hotloop.ir.outline import FunctionOutline, LoopOutline
from hotloop.ir.source import Refusal
from hotloop.measure.attribution import Attribution
from hotloop.measure.sampling import Profile
from hotloop.measure.sites import Output, Site
from hotloop.workflows.optimizing.containment import contained
from hotloop.workflows.optimizing.sources import Sources

THRESHOLD = 0.01
MOST_SPOTS = 32
_ENOUGH_SAMPLES = 100


@dataclass(eq=False)
class HotLoop:
    """An outermost loop of a function."""

    function: FunctionOutline
    loop: LoopOutline
    share: float
    seconds: float
    obstacles: list[Refusal] = field(default_factory=list)
    is_left_out: bool = False
    """Whether the limit on the number of nests kept one of its own from being tried."""


@dataclass(frozen=True, eq=False)
class Spot:
    """A nest to rewrite: a hot loop, a loop inside one, or several neighbours to be fused."""

    owners: tuple[HotLoop, ...]
    model: Model
    site: Site


class SpotFinder:
    def __init__(
        self, sources: Sources, shares: Attribution, profile: Profile, focus: FunctionOutline | None
    ) -> None:
        self._sources, self._shares = sources, shares
        whole = shares.function_share(focus) if focus else 1.0
        # A function that few samples fell in may still be the one that matters to its user.
        self._least = (
            THRESHOLD * whole
            if not focus or whole * profile.sample_count >= _ENOUGH_SAMPLES
            else 0.0
        )
        self.loops = sorted(
            (
                HotLoop(function, loop, share, share * profile.total_weight / profile.runs)
                for function in (sources.reached_from(focus) if focus else sources.functions)
                for loop in function.loops
                if (share := shares.own_share(function, loop)) >= self._least
            ),
            key=lambda hot: -hot.share,
        )

    def spots(self) -> list[Spot]:
        found: list[Spot] = []
        for function in dict.fromkeys(hot.function for hot in self.loops):
            owners = {hot.loop: hot for hot in self.loops if hot.function == function}
            found += self._among(function.loops, owners)
        found.sort(key=lambda spot: -spot.owners[0].share)
        for spot in found[MOST_SPOTS:]:
            spot.owners[0].is_left_out = True
        return found[:MOST_SPOTS]

    def _among(
        self, siblings: Sequence[LoopOutline], owners: dict[LoopOutline, HotLoop]
    ) -> list[Spot]:
        found: list[Spot] = []
        runs: list[list[LoopOutline]] = [[]]
        for loop in siblings:
            owner = owners.get(loop)
            spot = self._spot([loop], owners) if owner else None
            if not (isinstance(spot, Spot) and loop.follows_loop):
                runs.append([])
            if owner is None or spot is None:
                continue
            if isinstance(spot, Refusal):
                owner.obstacles.append(spot)
            else:
                found.append(spot)
                runs[-1].append(loop)
            for inner in (
                [loop.inner] if isinstance(spot, Refusal) else _moved_whole(spot.model, loop)
            ):
                shares = {one: self._shares.own_share(owner.function, one) for one in inner}
                hot = (one for one, share in shares.items() if share >= self._least / 2)
                found += self._among(inner, dict.fromkeys(hot, owner))
        groups = (self._spot(run, owners) for run in runs if len(run) > 1)
        return found + [group for group in groups if isinstance(group, Spot)]

    def _spot(self, loops: list[LoopOutline], owners: dict[LoopOutline, HotLoop]) -> Spot | Refusal:
        return contained(partial(self._read, loops, owners), loops[0].span.line)

    def _read(self, loops: list[LoopOutline], owners: dict[LoopOutline, HotLoop]) -> Spot | Refusal:
        function = owners[loops[0]].function
        nest = self._sources.read(function, loops)
        model = nest if isinstance(nest, Refusal) else build_model(nest)
        if isinstance(model, Refusal):
            return model
        printed = print_visit(model)
        if isinstance(printed, Refusal):
            return printed
        visit, arrays, scalars = printed
        site = Site(
            model.nest.file,
            model.nest.span,
            function.preamble_at,
            tuple(Output(variable.text, variable.type) for variable in arrays),
            visit.text,
            tuple(Output(variable.text, variable.type) for variable in scalars),
            visit.definitions,
        )
        return Spot(tuple(dict.fromkeys(owners[loop] for loop in loops)), model, site)


def _moved_whole(model: Model, loop: LoopOutline) -> list[tuple[LoopOutline, ...]]:
    """The loops that the model sees only as parts of one statement, by statement."""
    whole = [action.node.span for action in model.actions if action.has_loop]
    unseen = [tuple(one for one in loop.inner if span.contains(one.span)) for span in whole]
    seen = (one for one in loop.inner if not any(one in group for group in unseen))
    return unseen + [group for one in seen for group in _moved_whole(model, one)]
