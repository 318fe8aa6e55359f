"""The steps from a built program to a checked and timed change."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from hotloop import report
from hotloop.ir.source import Refusal
from hotloop.machine.host import Host
from hotloop.measure.attribution import attribute
from hotloop.measure.gain import Gain
from hotloop.measure.program import BuildError, Program, RunError
from hotloop.measure.recording import build_recorder
from hotloop.measure.sampling import sample
from hotloop.measure.survey import Survey, survey
from hotloop.render.wording import factor
from hotloop.report import OptimizeReport
from hotloop.verify import record_reference
from hotloop.workflows.optimizing.abilities import find_abilities
from hotloop.workflows.optimizing.finals import Finalist, Finals
from hotloop.workflows.optimizing.loop_reports import loop_report
from hotloop.workflows.optimizing.patching import Patch
from hotloop.workflows.optimizing.search import Choice, Contest, Search
from hotloop.workflows.optimizing.sources import Sources
from hotloop.workflows.optimizing.spots import HotLoop, Spot, SpotFinder

Changes: TypeAlias = Mapping[Path, tuple[bytes, bytes]]

SHORTEST_S = 0.0005
"""Loops that take less than this in all are lost in the noise of starting a program."""
_ALL_REFUSED = "No hot loop can be rewritten."


class Optimization:
    def __init__(
        self, program: Program, host: Host, asked: report.Target, progress: Callable[[str], None]
    ) -> None:
        self._program, self._host, self._asked, self._progress = program, host, asked, progress
        self._notes: list[str] = []
        self._loops: list[HotLoop] = []
        self._contests: list[Contest] = []

    def run(self, budget: float | None) -> tuple[OptimizeReport, Changes]:
        program, asked, threads = self._program, self._asked, self._asked.threads
        self._progress("Building the program")
        executable = program.build()
        sources = Sources(program)
        self._notes += sources.notes
        focus = sources.named(asked.function) if asked.function is not None else None

        self._progress("Finding the hot loops")
        profile = sample(program, executable, {"OMP_NUM_THREADS": str(threads)})
        shares = attribute(profile, sources.functions)
        finder = SpotFinder(sources, shares, profile.sample_count, focus)
        self._loops = finder.loops
        in_loops = sum(hot.share for hot in finder.loops) * profile.total_weight / profile.runs
        if in_loops < SHORTEST_S and profile.wall_s < 100 * SHORTEST_S and not focus:
            return self._too_short(), {}
        spots = finder.spots()
        if not finder.loops:
            return self._unpatched(f"No loop takes 1% of the time of {self._subject}."), {}
        if not spots:
            return self._unpatched(_ALL_REFUSED), {}

        self._progress("Recording what they compute")
        spots, surveyed = self._survey(spots)
        if not spots:
            return self._unpatched(_ALL_REFUSED), {}
        if max(surveyed.of(spot.site).total_s for spot in spots) < SHORTEST_S / 2:
            if any(
                hot.obstacles and hot.share * profile.wall_s > SHORTEST_S for hot in self._loops
            ):
                return self._unpatched(_ALL_REFUSED), {}
            if not any(surveyed.of(spot.site).calls for spot in spots):
                why = f"With this input, no loop of {self._subject} is ever reached."
                return self._unpatched(why, withdrawn="It never ran."), {}
            return self._too_short(), {}
        reference = record_reference(program, [spot.site for spot in spots], threads)
        abilities = find_abilities(program, sources.uses_openmp, threads)
        self._notes += abilities.notes

        self._progress("Working out the legal rewrites")
        search = Search(
            program, surveyed, self._host, abilities, threads, asked.reassociate, self._progress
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
            self._notes.append,
        )
        budget = budget or min(max(18, 6 * profile.wall_s), 180)
        whole_s = profile.wall_s * (shares.function_share(focus) if focus else 1)
        timing_s = min(max(16, 6 * profile.wall_s), 120)
        self._contests = search.run(spots, budget)
        finalist = finals.run(self._contests, whole_s, timing_s)
        if isinstance(finalist, str):
            return self._unpatched(finalist), {}

        if finalist.loses_by_threads:
            self._progress("Trying without threads, which cost more than they gave")
            chosen = [choice.contest.spot for choice in finalist.choices]
            again = replace(search, threads=1).run(chosen, budget / 4)
            finalist = self._better(finalist, finals.run(again, whole_s, timing_s / 2), again)
        if not finalist.gains:
            why = _no_gain(finalist.speed.speedup, self._subject)
            return self._unpatched(why, withdrawn=why), {}
        return self._patched(finalist), Patch(finalist.choices).changes(program.target.root)

    @property
    def _subject(self) -> str:
        return f"{self._asked.function}()" if self._asked.function else "the program"

    def _better(self, threaded: Finalist, serial: Finalist | str, again: list[Contest]) -> Finalist:
        if isinstance(serial, str) or not serial.gains:
            return threaded
        if threaded.gains and threaded.speed.speedup.median > serial.speed.speedup.median:
            return threaded
        self._contests += again
        self._notes.append("Threads cost more than they gave in this run, so none were added.")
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

    def _patched(self, finalist: Finalist) -> OptimizeReport:
        verdict, flags, speed = finalist.verdict, finalist.flags, finalist.speed
        if speed.baseline_has_flags:
            self._notes.append(f"The original is faster with {flags[0]} too, and was timed so.")
        return OptimizeReport(
            target=self._asked,
            outcome="patched",
            summary=f"The patch makes {self._subject} {factor(speed.speedup.median)} as fast.",
            build_flags=flags,
            speedup=_speedup(speed.speedup),
            # A patch without threads runs on one anyway.
            speedup_one_thread=_speedup(speed.one_thread or speed.speedup),
            baseline_s=speed.baseline_s,
            patched_s=speed.patched_s,
            rounds=speed.rounds,
            check=report.CheckReport(
                kind="bit_for_bit" if verdict.tolerance is None else "tolerance",
                tolerance=verdict.tolerance,
                values_compared=verdict.values_compared,
                calls_compared=verdict.calls_compared,
                calls=verdict.calls,
                max_ulps=verdict.max_ulps,
                max_relative_error=verdict.max_relative_error,
            ),
            notes=list(dict.fromkeys(self._notes)),
            loops=self._loop_reports(finalist.choices, ""),
        )

    def _too_short(self) -> OptimizeReport:
        why = "The run is too short to measure. Give it an input that takes a second or so."
        return self._unpatched(why).model_copy(update={"outcome": "too_short"})

    def _unpatched(self, summary: str, withdrawn: str = "") -> OptimizeReport:
        return OptimizeReport(
            target=self._asked,
            outcome="nothing_to_gain",
            summary=summary,
            notes=list(dict.fromkeys(self._notes)),
            loops=self._loop_reports([], withdrawn),
        )

    def _loop_reports(self, choices: Sequence[Choice], withdrawn: str) -> list[report.LoopReport]:
        return [
            loop_report(hot, self._contests, choices, self._asked.reassociate, withdrawn)
            for hot in self._loops
        ]


def _no_gain(gain: Gain, subject: str) -> str:
    result = "slower" if gain.high < 1 else "no faster beyond the noise"
    return (
        f"Rewrites that were faster on their own made {subject} {result} "
        f"({factor(gain.median)}, interval {factor(gain.low)} to {factor(gain.high)})."
    )


def _speedup(gain: Gain) -> report.Speedup:
    return report.Speedup(median=gain.median, low=gain.low, high=gain.high)
