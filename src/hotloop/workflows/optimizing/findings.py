"""What a run has found so far, and the report that it makes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from hotloop.measure.gain import Gain
from hotloop.render.wording import factor
from hotloop.report import (
    AdjustmentReport,
    CheckReport,
    LoopReport,
    MpiReport,
    OptimizeReport,
    Speedup,
    Target,
)
from hotloop.schedule.notes import Rewrite
from hotloop.verify import Verdict
from hotloop.workflows.optimizing.contests import Choice, Contest
from hotloop.workflows.optimizing.finals import Finalist, NoPatch
from hotloop.workflows.optimizing.hot_loops import HotLoop
from hotloop.workflows.optimizing.loop_reports import loop_report

_ADDED_NOTHING = "A rewrite was faster on its own, but added nothing to the change in allocation."


@dataclass
class Findings:
    asked: Target
    notes: list[str] = field(default_factory=list)
    loops: list[HotLoop] = field(default_factory=list)
    contests: list[Contest] = field(default_factory=list)
    goes_by_clock: bool = False
    mpi: MpiReport | None = None

    @property
    def subject(self) -> str:
        return f"{self.asked.function}()" if self.asked.function else "the program"

    def with_patch(
        self,
        finalist: Finalist,
        build_advice: str,
        others: Sequence[AdjustmentReport],
        withdrawn: str = _ADDED_NOTHING,
    ) -> OptimizeReport:
        verdict, flags, speed = finalist.verdict, finalist.flags, finalist.speed
        if speed.baseline_has_flags:
            self.notes.append(f"The original is faster with {flags[0]} too, and was timed so.")
        return OptimizeReport(
            target=self.asked,
            outcome="patched",
            summary=f"The patch makes {self.subject} {factor(speed.speedup.median)} as fast.",
            build_flags=flags,
            build_advice=build_advice,
            goes_by_clock=self.goes_by_clock,
            mpi=self.mpi,
            speedup=_speedup(speed.speedup),
            # A patch without threads runs on one anyway.
            speedup_one_thread=_speedup(speed.one_thread or speed.speedup),
            baseline_s=speed.baseline_s,
            patched_s=speed.patched_s,
            rounds=speed.rounds,
            check=_check(verdict) if verdict else None,
            notes=list(dict.fromkeys(self.notes)),
            loops=self._loop_reports(finalist.choices, "" if finalist.choices else withdrawn),
            adjustments=[
                AdjustmentReport(
                    id=Rewrite.MOVE_ALLOCATION,
                    description=one.description,
                    file=str(one.file.path),
                    line=one.line,
                    function=one.function,
                )
                for one in finalist.adjustments
            ]
            + list(others),
        )

    def without_patch(self, why: NoPatch) -> OptimizeReport:
        return OptimizeReport(
            target=self.asked,
            outcome=why.outcome,
            summary=why.summary,
            goes_by_clock=self.goes_by_clock,
            mpi=self.mpi,
            notes=list(dict.fromkeys(self.notes)),
            loops=self._loop_reports([], why.withdrawn),
        )

    def _loop_reports(self, choices: Sequence[Choice], withdrawn: str) -> list[LoopReport]:
        return [
            loop_report(hot, self.contests, choices, self.asked.reassociate, withdrawn)
            for hot in self.loops
            if hot.is_hot_itself or any(hot in one.spot.owners for one in self.contests)
        ]


def _speedup(gain: Gain) -> Speedup:
    return Speedup(median=gain.median, low=gain.low, high=gain.high)


def _check(verdict: Verdict) -> CheckReport:
    share = verdict.max_relative_difference
    return CheckReport(
        kind="bit_for_bit" if verdict.tolerance is None else "tolerance",
        tolerance=verdict.tolerance,
        values_compared=verdict.values_compared,
        calls_compared=verdict.calls_compared,
        calls=verdict.calls,
        max_ulps=verdict.max_ulps,
        max_relative_difference=share if share is not None and math.isfinite(share) else None,
        max_relative_error=verdict.max_relative_error,
    )
