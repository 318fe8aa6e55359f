"""The steps from a built program to a checked and timed change."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from hotloop import report
from hotloop.advice.plugins import Plugins
from hotloop.advice.ranking import Adviser
from hotloop.emit.patch import Changes
from hotloop.ir.outline import FunctionOutline
from hotloop.ir.replacement import Adjustment, for_openmp
from hotloop.ir.source import Refusal
from hotloop.machine.host import Host
from hotloop.machine.model import Machine
from hotloop.machine.topology import describe_topology
from hotloop.measure.attribution import attribute
from hotloop.measure.gain import Gain
from hotloop.measure.program import BuildError, Program, RunError
from hotloop.measure.recording import SiteRecord, build_recorder
from hotloop.measure.sampling import Profile, sample
from hotloop.measure.sites import Site
from hotloop.measure.survey import Survey, survey
from hotloop.render.wording import factor
from hotloop.report import OptimizeReport
from hotloop.report.scene import Scene
from hotloop.verify import ensure_repeatable, record_reference
from hotloop.workflows.common.patches import Patch, changes_in
from hotloop.workflows.common.ranks import mpi_report
from hotloop.workflows.common.sources import Sources
from hotloop.workflows.optimizing.abilities import find_abilities, may_widen
from hotloop.workflows.optimizing.allocations import allocation_plans, first_that_gains
from hotloop.workflows.optimizing.contests import Contest
from hotloop.workflows.optimizing.dormant import Silenced, silence_stale_openmp
from hotloop.workflows.optimizing.finals import Finalist, Finals, NoPatch
from hotloop.workflows.optimizing.findings import Findings
from hotloop.workflows.optimizing.foreign import failure_notes
from hotloop.workflows.optimizing.hot_loops import hot_loops, kernel_among, least_share
from hotloop.workflows.optimizing.layouts.run import Layouts
from hotloop.workflows.optimizing.predictions import with_predictions
from hotloop.workflows.optimizing.search import Rounds
from hotloop.workflows.optimizing.spots import Spot, SpotFinder
from hotloop.workflows.scenes.building import safely
from hotloop.workflows.scenes.runs import run_scene

SHORTEST_S = 0.0005
"""Loops that take less than this in all are lost in the noise of starting a program."""
_SECONDS_PER_NEST = 2.5
_SCENE_S = 3.0
_ALL_REFUSED = NoPatch("refused", "No hot loop can be rewritten.")
TOO_SHORT = NoPatch(
    "too_short", "The run is too short to measure. Give it an input that takes a second or so."
)


class Optimization:
    def __init__(
        self,
        program: Program,
        host: Host,
        asked: report.Target,
        progress: Callable[[str], None],
        adviser: Adviser,
        plugins: Plugins,
    ) -> None:
        self._adviser, self._plugins = adviser, plugins
        self._program, self._host, self._asked, self._progress = program, host, asked, progress
        self._found = Findings(asked)
        self._functions: Sequence[FunctionOutline] = ()
        self._records: Mapping[Site, SiteRecord] = {}
        self._searched_s = 0.0

    def run(
        self, budget: float | None, machine: Machine | None, with_layouts: bool = True
    ) -> tuple[OptimizeReport, Changes]:
        self._progress("Building the program")
        silenced = silence_stale_openmp(self._program)
        executable = self._program.build()
        sources = Sources(self._program)
        name, threads = self._asked.function, self._asked.threads
        focus = None if name is None else sources.named(name)

        self._progress("Finding the hot loops")
        profile = sample(self._program, executable, {"OMP_NUM_THREADS": str(threads)})
        result = self._best(sources, profile, focus, budget)
        self._found.notes[:0] = sources.notes
        self._found.notes += [*self._adviser.notes, *self._plugins.notes]
        self._found.notes += failure_notes(self._found.contests)
        first = self._reported(result, sources, silenced, machine)
        if not with_layouts:
            return first
        drawn = {"scene": safely(partial(self._scene, sources, profile))}
        if result is TOO_SHORT:
            return first[0].model_copy(update=drawn), first[1]
        program, found, progress = self._program, self._found, self._progress
        fresh = Optimization(
            program, self._host, found.asked, progress, self._adviser, self._plugins
        )
        left = budget and max(budget - self._searched_s, budget / 4)
        again = partial(fresh.run, left, machine, with_layouts=False)
        seconds = timing_seconds(profile.wall_s)
        layouts = Layouts(program, sources, found, focus, silenced, seconds, progress, again)
        last, changes = layouts.run(first)
        return last.model_copy(update=drawn), changes

    def _scene(self, sources: Sources, profile: Profile) -> Scene:
        loops = [(hot.function, hot.loop) for hot in self._found.loops]
        caches = describe_topology().caches
        return run_scene(sources, self._functions, loops, profile, caches, _SCENE_S, self._records)

    def _reported(
        self,
        result: Finalist | NoPatch,
        sources: Sources,
        silenced: Sequence[Silenced],
        machine: Machine | None,
    ) -> tuple[OptimizeReport, Changes]:
        if isinstance(result, NoPatch):
            return self._found.without_patch(result), {}
        patch = Patch([one.change for one in result.choices], result.adjustments)
        # A file that is patched anyway was read with those comments, and keeps them.
        openmp = for_openmp(result.flags)
        silenced = [one for one in silenced if openmp or one.original.path in patch.contents]
        before = patch.before | {one.original.path: one.original.data for one in silenced}
        after = {one.original.path: one.contents for one in silenced} | patch.contents
        changes = changes_in(self._program.target.root, before, after)
        advice = self._program.flag_advice(result.flags) if result.flags else ""
        if openmp and sources.uses_openmp and not self._program.has_openmp:
            self._found.notes.append(
                f"{openmp[0]} also wakes the program's own OpenMP lines. "
                "Only those that this run reaches were checked."
            )
        patched = self._found.with_patch(result, advice, [one.report for one in silenced])
        ours = [choice for choice in result.choices if not choice.candidate.plugin]
        return with_predictions(patched, ours, machine), changes

    def _best(
        self,
        sources: Sources,
        profile: Profile,
        focus: FunctionOutline | None,
        budget: float | None,
    ) -> Finalist | NoPatch:
        found = self._found
        found.goes_by_clock, found.mpi = profile.goes_by_clock, mpi_report(profile)
        sampled = sources.functions_in(profile.files_worth_reading())
        if profile.goes_by_clock and not focus and (focus := kernel_among(sampled, profile)):
            found.asked = found.asked.model_copy(update={"function": focus.name})
        functions = sources.reached_from(focus) if focus else sampled
        self._functions = list(dict.fromkeys([*sampled, *functions]))
        shares = attribute(profile, self._functions)
        least = least_share(functions, shares, profile, focus)
        found.loops = hot_loops(functions, shares, profile, least)
        in_loops = sum(hot.seconds for hot in found.loops)
        if in_loops < SHORTEST_S and profile.wall_s < 100 * SHORTEST_S and not focus:
            return TOO_SHORT
        if not found.loops:
            return NoPatch("nothing_to_gain", f"No loop takes 1% of the time of {found.subject}.")

        adjusted = None
        if not focus and (
            plans := allocation_plans(self._program, sources, profile, sampled, found.loops)
        ):
            self._progress("Timing it with less allocation")
            threads, seconds = self._asked.threads, timing_seconds(profile.wall_s) / 2
            adjusted = first_that_gains(self._program, plans, threads, seconds, found.notes.append)

        self._progress("Reading the hot loops")
        spots = SpotFinder(sources, shares, least).spots(found.loops)
        whole_s = profile.wall_s * (shares.function_share(focus) if focus else 1)
        kept = adjusted.adjustments if adjusted else ()
        result = self._rewritten(sources, profile, focus, spots, kept, whole_s, budget)
        if adjusted and (isinstance(result, NoPatch) or result.is_behind(adjusted)):
            return adjusted
        return result

    def _rewritten(
        self,
        sources: Sources,
        profile: Profile,
        focus: FunctionOutline | None,
        spots: list[Spot],
        adjustments: Sequence[Adjustment],
        whole_s: float,
        budget: float | None,
    ) -> Finalist | NoPatch:
        program, asked, threads = self._program, self._asked, self._asked.threads
        if not spots:
            return _ALL_REFUSED

        self._progress("Recording what they compute")
        spots, surveyed = self._survey(spots)
        self._records = surveyed.records
        self._found.goes_by_clock |= surveyed.goes_by_clock
        if not spots:
            return _ALL_REFUSED
        if max(surveyed.of(spot.site).total_s for spot in spots) < SHORTEST_S / 2:
            if any(hot.obstacles and hot.seconds > SHORTEST_S for hot in self._found.loops):
                return _ALL_REFUSED
            if not any(surveyed.of(spot.site).calls for spot in spots):
                why = f"With this input, no loop of {self._found.subject} is ever reached."
                return NoPatch("nothing_to_gain", why, withdrawn="It never ran.")
            return TOO_SHORT
        reference = record_reference(program, [spot.site for spot in spots], threads)
        abilities = find_abilities(program, sources.uses_openmp, threads)
        abilities = replace(abilities, may_widen=may_widen(program, self._host))
        self._found.notes += abilities.notes

        self._progress("Working out the legal rewrites")
        search = Rounds(
            program,
            surveyed,
            self._host,
            abilities,
            threads,
            asked.reassociate,
            self._progress,
            self._adviser,
            self._plugins,
        )
        finals = Finals(
            program,
            reference,
            surveyed,
            abilities,
            threads,
            asked.reassociate,
            focus,
            self._progress,
            self._found.notes.append,
            adjustments,
        )
        budget = budget or max(min(max(15, 4 * profile.wall_s), 60), _SECONDS_PER_NEST * len(spots))
        timing_s = timing_seconds(profile.wall_s)
        started = time.monotonic()
        self._found.contests = search.run(spots, budget)
        self._searched_s = time.monotonic() - started
        finalist = finals.run(self._found.contests, whole_s, timing_s)
        if isinstance(finalist, NoPatch):
            # The check would have said so, and the answer should not depend on who won.
            ensure_repeatable(program, reference, [spot.site for spot in spots])
            return finalist

        if finalist.loses_by_threads:
            self._progress("Trying without threads, which cost more than they gave")
            chosen = [choice.contest.spot for choice in finalist.choices]
            again = replace(search, threads=1).run(chosen, budget / 4)
            finalist = self._better(finalist, finals.run(again, whole_s, timing_s / 2), again)
        return finalist if finalist.gains else no_gain(finalist.speed.speedup, self._found.subject)

    def _better(
        self, threaded: Finalist, serial: Finalist | NoPatch, again: list[Contest]
    ) -> Finalist:
        if isinstance(serial, NoPatch) or not serial.gains:
            return threaded
        if threaded.gains and threaded.speed.speedup.median > serial.speed.speedup.median:
            return threaded
        self._found.contests += again
        self._found.notes.append(
            "Threads cost more than they gave in this run, so none were added."
        )
        return serial

    def _survey(self, spots: list[Spot]) -> tuple[list[Spot], Survey]:
        """Leaves out the nests that our probes cannot watch: that is not the program's failure."""
        try:
            return spots, survey(self._program, [spot.site for spot in spots], self._asked.threads)
        except BuildError:
            unfit = [spot for spot in spots if not self._takes_probes(spot)]
            reason = "it does not compile with the code that hotloop adds to record its results"
            if not unfit:
                raise
        except RunError as error:
            # An element that only some data would have a nest write need not exist at all.
            unfit = [spot for spot in spots if spot.model.writes_depend_on_data]
            reason = "what it writes depends on the data, and could not be observed safely"
            if error.crash is None or not unfit:
                raise
        for spot in unfit:
            spot.owners[0].obstacles.append(Refusal(reason, spot.site.span.line))
        return self._survey([spot for spot in spots if spot not in unfit])

    def _takes_probes(self, spot: Spot) -> bool:
        try:
            build_recorder(self._program, [spot.site])
        except BuildError:
            return False
        return True


def timing_seconds(wall_s: float) -> float:
    return min(max(12, 5 * wall_s), 60)


def no_gain(gain: Gain, subject: str) -> NoPatch:
    result = "slower" if gain.high < 1 else "no faster beyond the noise"
    why = (
        f"Rewrites that were faster on their own made {subject} {result} "
        f"({factor(gain.median)}, interval {factor(gain.low)} to {factor(gain.high)})."
    )
    return NoPatch("nothing_to_gain", why, withdrawn=why)
