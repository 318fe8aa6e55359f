"""Times candidates on the nests' own data: one of each kind first, then the leader's neighbours."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

from hotloop.advice.plugins import Plugins
from hotloop.advice.ranking import Adviser
from hotloop.emit.loops.scan import local_bytes
from hotloop.ir.replacement import THREADS
from hotloop.ir.source import Refusal
from hotloop.machine.host import Host
from hotloop.measure.program import Program
from hotloop.measure.survey import Survey
from hotloop.measure.trials import run_trials
from hotloop.render.wording import counted
from hotloop.schedule.candidates import Candidate, Proposer, best
from hotloop.schedule.copying import copying_recipes
from hotloop.schedule.notes import Rewrite
from hotloop.schedule.recipe import Recipe, first_recipes, neighbours, with_other_loads
from hotloop.schedule.sizes import Sizes
from hotloop.workflows.common.containment import contained
from hotloop.workflows.optimizing.abilities import Abilities
from hotloop.workflows.optimizing.advised import in_advised_order
from hotloop.workflows.optimizing.contests import Contest, variant_of
from hotloop.workflows.optimizing.foreign import foreign_candidates
from hotloop.workflows.optimizing.predictions import RANKING_S, judge_for, ranked
from hotloop.workflows.optimizing.spots import Spot

_NEGLIGIBLE = 0.001
_PREPARATION_SHARE = 0.3
_RETIMED_BELOW_S = 0.5
_FEW = 4
_CLOSE = 1.3
_WORTH_ADVICE = 0.1
_REORDERING = (
    Rewrite.INTERCHANGE,
    Rewrite.TILE,
    Rewrite.FUSE,
    Rewrite.HOIST,
    Rewrite.UNROLL_AND_JAM,
)


@dataclass(frozen=True)
class Rounds:
    program: Program
    survey: Survey
    host: Host
    abilities: Abilities
    threads: int
    reassociate: bool
    progress: Callable[[str], None]
    adviser: Adviser
    plugins: Plugins

    def run(self, spots: Sequence[Spot], budget: float) -> list[Contest]:
        deadline = time.monotonic() + budget
        contests = [Contest(s, self.survey.of(s.site).total_s, Proposer(s.model)) for s in spots]
        for contest in contests:
            contest.call = self.survey.records[contest.spot.site].longest
        least = _NEGLIGIBLE * max((contest.seconds for contest in contests), default=0)
        running = [c for c in contests if self.survey.of(c.spot.site).picks and c.seconds >= least]
        deadline += self._round(running, self._first, 0.55 * budget, "Timing {candidates}")
        for part in 0.75, 1.0:
            if (left := deadline - time.monotonic()) < 0.15 * budget:
                break
            self._round(running, self._later, part * left, "Timing {count} more, near the best")
        for contest in running:
            contest.spare_one_thread(self.threads)
        # In a round of their own, so that one which is fast and wrong cuts off none of ours.
        ask = partial(foreign_candidates, self.plugins, self.program.target.root, self.reassociate)
        if foreign := {contest: found for contest in running if (found := list(ask(contest)))}:
            message = "Timing {count} from plug-ins"
            self._round(list(foreign), lambda contest: iter(foreign[contest]), budget / 4, message)
        return contests

    def _round(
        self,
        contests: list[Contest],
        propose: Callable[[Contest], Iterator[Candidate]],
        seconds: float,
        message: str,
    ) -> float:
        """Returns the time of the cache model, which must not cost a candidate its turn."""
        start = time.monotonic()
        weights = {contest: self._weight(contest) for contest in contests}
        shares = {
            contest: weight / (sum(weights.values()) or 1) for contest, weight in weights.items()
        }
        entries = {
            contest: found
            for contest in contests
            if (found := _within(propose(contest), _PREPARATION_SHARE * seconds * shares[contest]))
        }
        if all(self._is_settled(c, one) for c, found in entries.items() for one in found):
            return 0.0
        count = sum(map(len, entries.values()))
        self.progress(message.format(count=count, candidates=counted(count, "candidate")))
        left = max(seconds - 2 * (time.monotonic() - start), 0.3 * seconds)
        ranking_from = time.monotonic()
        for contest, found in entries.items():
            # The order matters only where the time may not reach them all.
            needed = 2 * len(found) * self.survey.of(contest.spot.site).picks[0].seconds
            if propose == self._first and needed > left * shares[contest]:
                if shares[contest] >= _WORTH_ADVICE:
                    found = in_advised_order(contest.spot.model, found, self.adviser)
                entries[contest] = ranked(contest, found, RANKING_S * shares[contest])
        ranking_s = time.monotonic() - ranking_from
        wanted = {flag for found in entries.values() for one in found for flag in one.flags}
        leaders = {
            contest: min(contest.ratios(self.reassociate).values(), default=1.0)
            for contest in entries
        }
        results = run_trials(
            self.program,
            self.survey,
            {
                contest.spot.site: [variant_of(one) for one in found]
                for contest, found in entries.items()
            },
            self.abilities.flags_for(wanted),
            self.threads,
            {contest.spot.site: left * shares[contest] for contest in entries},
            {contest.spot.site: ratio for contest, ratio in leaders.items()},
        )
        for contest, found in entries.items():
            for candidate, trial in zip(found, results[contest.spot.site], strict=True):
                contest.record(candidate, trial)
        return ranking_s

    def _is_settled(self, contest: Contest, candidate: Candidate) -> bool:
        return candidate in contest.trials and contest.trials[candidate].outcome != "skipped"

    def _weight(self, contest: Contest) -> float:
        """By a root of its time, since a small nest needs as many candidates, but quicker ones."""
        ratio = min([1.0, *contest.ratios(self.reassociate).values()])
        # Fusion seldom beats the best versions of the separate loops.
        is_fusion = len(contest.spot.model.nest.body) > 1
        return math.sqrt(contest.seconds * ratio) * (0.3 if is_fusion else 1)

    def _first(self, contest: Contest) -> Iterator[Candidate]:
        may_thread = self.abilities.flag == THREADS and (
            self.threads > 1 or contest.spot.model.nest.is_threaded
        )
        recipes = first_recipes(contest.spot.model, self.host, may_thread, self.reassociate)
        plain = Recipe("keep", threads=may_thread, reassociate=self.reassociate)
        # They are proposed only on good evidence, and a long nest has time for few trials.
        copying = [one for one in self._on_copies(contest, plain) if one.copies][:1]
        return self._made(contest, [*recipes[:1], *copying, *recipes[1:]])

    def _later(self, contest: Contest) -> Iterator[Candidate]:
        model, ratios = contest.spot.model, contest.ratios(self.reassociate)
        leaders = [one for one in sorted(ratios, key=ratios.__getitem__)[:2] if ratios[one] < 1]
        leaders = [one for one in leaders if ratios[one] < _CLOSE * ratios[leaders[0]]]
        untried = [one for one, trial in contest.trials.items() if trial.outcome == "skipped"]
        if len(contest.trials) - len(untried) < _FEW:
            # A leader among so few is not worth refining yet.
            yield from untried[:_FEW]
            untried = untried[_FEW:]
        plain = Recipe("keep", threads=model.nest.is_threaded, reassociate=self.reassociate)
        base = leaders[0].recipe if leaders else plain
        yield from self._made(contest, self._on_copies(contest, base))
        # Timed again beside their rivals, since the machine's speed drifts between runs.
        shortest = [one for one in ratios if one is best(ratios, _CLOSE) and ratios[one] < 1]
        # What threads give swings most, with the work of others on the same machine.
        with_threads = [replace(one.recipe, threads=True) for one in leaders[:1]]
        threaded = [one for one in contest.trials if one.recipe in with_threads]
        for one in dict.fromkeys(leaders + shortest + threaded):
            if ratios.get(one, 0) * contest.seconds < _RETIMED_BELOW_S:
                yield one
        for leader in leaders[:1]:
            yield from self._near(contest, leader.recipe)
        if not self.reassociate and any(dependence.reduction for dependence in model.dependences):
            # These only tell the user what the flag would give.
            plain = Recipe("keep", threads=self.abilities.flag == THREADS and self.threads > 1)
            bases = [one.recipe for one in leaders[:1]] + [plain]
            free = self._made(contest, (replace(base, reassociate=True) for base in bases))
            yield from (candidate for candidate in free if candidate.reorders_sums)
        yield from untried
        for leader in leaders[1:]:
            yield from islice(self._near(contest, leader.recipe), 4)
        yield from self._first(contest)

    def _near(self, contest: Contest, recipe: Recipe) -> Iterator[Candidate]:
        ratios = {
            one.recipe: trial.ratio
            for one, trial in contest.trials.items()
            if trial.outcome != "skipped" and not one.plugin
        }
        sizes = Sizes(recipe, contest.spot.model, self.host)
        # Sizes tell little while the compiler leaves a register block scalar.
        first = with_other_loads(recipe)
        return self._made(contest, chain(first, sizes.next_recipes(ratios), neighbours(recipe)))

    def _on_copies(self, contest: Contest, base: Recipe) -> list[Recipe]:
        model = contest.spot.model
        judge = judge_for(model.nest, contest.call)
        recipes = contained(lambda: list(copying_recipes(model, base, judge)), 0)
        return [] if isinstance(recipes, Refusal) else recipes

    def _made(self, contest: Contest, recipes: Iterable[Recipe]) -> Iterator[Candidate]:
        for recipe in recipes:
            made = contained(partial(contest.proposer.make, recipe), contest.spot.site.span.line)
            if isinstance(made, Refusal):
                contest.proposer.obstacles.append(made)
            elif made and _suits(contest.spot, made):
                yield made


def _suits(spot: Spot, candidate: Candidate) -> bool:
    room = partial(spot.has_room, local_bytes(candidate.model, candidate.code))
    if contained(room, spot.site.span.line) is not True:
        return False
    if THREADS in candidate.replacement.flags:
        return True
    # A loop that the user gave threads keeps them, whatever is faster on this machine.
    if spot.model.nest.is_threaded:
        return False
    # Unless the calls run in another order, any gain would be luck.
    return not spot.only_calls or any(step.id in _REORDERING for step in candidate.steps)


def _within(candidates: Iterator[Candidate], seconds: float) -> list[Candidate]:
    deadline, found = time.monotonic() + seconds, []
    for candidate in candidates:
        found.append(candidate)
        if time.monotonic() > deadline:
            break
    return found
