"""The steps from a built program to a checked and timed change."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from hotloop import report
from hotloop.ir.outline import FunctionOutline
from hotloop.ir.source import Refusal
from hotloop.machine.host import Host
from hotloop.measure.attribution import attribute
from hotloop.measure.gain import Gain
from hotloop.measure.program import Program, RunError
from hotloop.measure.sampling import sample
from hotloop.measure.survey import Survey, survey
from hotloop.measure.timing import Comparison, compare_speed
from hotloop.report import OptimizeReport
from hotloop.verify import Recording, Verdict, check, record_reference
from hotloop.workflows.optimizing.abilities import Abilities, find_abilities
from hotloop.workflows.optimizing.loop_reports import loop_report
from hotloop.workflows.optimizing.patching import Patch
from hotloop.workflows.optimizing.search import Choice, Contest, Search, choose
from hotloop.workflows.optimizing.sources import Sources
from hotloop.workflows.optimizing.spots import HotLoop, Spot, SpotFinder

Changes: TypeAlias = Mapping[Path, tuple[bytes, bytes]]

TOLERANCE = 1e-9
"""For doubles under `--reassociate`, relative to the largest value in the array."""
SHORTEST_S = 0.0005
"""Loops that take less than this in all are lost in the noise of starting a program."""
_LEAST_GAIN = 1.02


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
        if not spots:
            why = (
                "No hot loop can be rewritten." if finder.loops else "No loop takes 1% of the time."
            )
            return self._unpatched(why), {}

        self._progress("Recording what they compute")
        spots, surveyed = self._survey(spots)
        if max((surveyed.of(spot.site).total_s for spot in spots), default=1) < SHORTEST_S / 2:
            return self._too_short(), {}
        reference = record_reference(program, [spot.site for spot in spots], threads)
        abilities = find_abilities(program, sources.uses_openmp, threads)
        self._notes += abilities.notes

        self._progress("Working out the legal rewrites")
        search = Search(
            program, surveyed, self._host, abilities, threads, asked.reassociate, self._progress
        )
        self._contests = search.run(spots, budget or min(max(18, 6 * profile.wall_s), 180))
        whole_s = profile.wall_s * (shares.function_share(focus) if focus else 1)
        choices = choose(self._contests, asked.reassociate, whole_s)
        if not choices:
            return self._unpatched("No rewrite was clearly faster."), {}

        self._progress("Checking the results against the original")
        choices, verdict = self._checked(choices, reference, surveyed, abilities)
        if not choices:
            why = "The faster versions failed the check of their results."
            return self._unpatched(why, withdrawn=why), {}

        self._progress("Timing the patched program against the original")
        return self._timed(choices, verdict, _flags(choices, abilities), focus, profile.wall_s)

    def _survey(self, spots: list[Spot]) -> tuple[list[Spot], Survey]:
        """An element that only some data would have a nest write need not exist at all."""
        try:
            return spots, survey(self._program, [spot.site for spot in spots], self._asked.threads)
        except RunError as error:
            doubtful = [spot for spot in spots if spot.model.writes_depend_on_data]
            if error.crash is None or not doubtful:
                raise
        for spot in doubtful:
            reason = "what it writes depends on the data, and could not be observed safely"
            spot.owners[0].obstacles.append(Refusal(reason, spot.site.span.line))
        return self._survey([spot for spot in spots if spot not in doubtful])

    def _checked(
        self, choices: list[Choice], reference: Recording, surveyed: Survey, abilities: Abilities
    ) -> tuple[list[Choice], Verdict]:
        """Drops a nest that fails, and checks the rest again without it."""
        while True:
            variants = {choice.contest.spot.site: choice.variant for choice in choices}
            tolerance = TOLERANCE if any(c.candidate.reorders_sums for c in choices) else None
            flags, threads = _flags(choices, abilities), self._asked.threads
            verdict = check(self._program, reference, surveyed, variants, flags, threads, tolerance)
            if verdict.passed:
                return choices, verdict
            failed = min(verdict.mismatches, key=lambda mismatch: mismatch.site.span)
            self._notes.append(f"A rewrite failed the check and was dropped. {failed.message}")
            choices = [choice for choice in choices if choice.contest.spot.site != failed.site]
            if not choices:
                return choices, verdict

    def _timed(
        self,
        choices: list[Choice],
        verdict: Verdict,
        flags: tuple[str, ...],
        focus: FunctionOutline | None,
        wall_s: float,
    ) -> tuple[OptimizeReport, Changes]:
        patch, threads = Patch(choices), self._asked.threads
        after = focus and patch.moved(focus)
        seconds = min(max(16, 6 * wall_s), 120)
        speed = compare_speed(self._program, patch.contents, flags, threads, seconds, focus, after)
        gain = speed.speedup
        if gain.low <= 1 or gain.median < _LEAST_GAIN:
            measured = f"{gain.median:.2f}, from {gain.low:.2f} to {gain.high:.2f}"
            why = f"The gain of the faster loops was within the noise of the whole ({measured})."
            return self._unpatched(why, withdrawn=why), {}
        if speed.baseline_has_flags:
            self._notes.append(f"The original is faster with {flags[0]} too, and was timed so.")
        return self._patched(choices, verdict, flags, speed), patch.changes(
            self._program.target.root
        )

    def _patched(
        self, choices: list[Choice], verdict: Verdict, flags: tuple[str, ...], speed: Comparison
    ) -> OptimizeReport:
        subject = f"{self._asked.function}()" if self._asked.function else "the program"
        return OptimizeReport(
            target=self._asked,
            outcome="patched",
            summary=f"The patch makes {subject} {speed.speedup.median:.2f} times as fast.",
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
            notes=self._notes,
            loops=self._loop_reports(choices, ""),
        )

    def _too_short(self) -> OptimizeReport:
        why = "The run is too short to measure. Give it an input that takes a second or so."
        return self._unpatched(why).model_copy(update={"outcome": "too_short"})

    def _unpatched(self, summary: str, withdrawn: str = "") -> OptimizeReport:
        return OptimizeReport(
            target=self._asked,
            outcome="nothing_to_gain",
            summary=summary,
            notes=self._notes,
            loops=self._loop_reports([], withdrawn),
        )

    def _loop_reports(self, choices: Sequence[Choice], withdrawn: str) -> list[report.LoopReport]:
        return [
            loop_report(hot, self._contests, choices, self._asked.reassociate, withdrawn)
            for hot in self._loops
        ]


def _flags(choices: Sequence[Choice], abilities: Abilities) -> tuple[str, ...]:
    return abilities.flags_for(
        {flag for one in choices for flag in one.candidate.replacement.flags}
    )


def _speedup(gain: Gain) -> report.Speedup:
    return report.Speedup(median=gain.median, low=gain.low, high=gain.high)
