"""The search's winners must build with the user's flags, pass the check, and win again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from hotloop.ir.outline import FunctionOutline
from hotloop.ir.replacement import THREADS, WIDE_VECTORS, Adjustment, for_openmp
from hotloop.measure.program import BuildError, Program, RunError
from hotloop.measure.survey import Survey
from hotloop.measure.timing import Comparison, compare_speed
from hotloop.measure.trials import Trial
from hotloop.report import Outcome
from hotloop.verify import Recording, Verdict, check, harm_of_flags, same_behaviour
from hotloop.workflows.common.patches import Patch
from hotloop.workflows.optimizing.abilities import Abilities
from hotloop.workflows.optimizing.contests import Choice, Contest, choose

TOLERANCE = 1e-9
"""For doubles under `--reassociate`, relative to the largest value in the array."""
_CLEARLY = 1.1


@dataclass(frozen=True)
class NoPatch:
    outcome: Outcome
    summary: str
    withdrawn: str = ""
    """What to say of a loop whose candidate won its own timing."""


_FAILED = NoPatch(
    "failed_check",
    "The faster versions failed the check of their results.",
    "A faster version failed the check.",
)


@dataclass(frozen=True)
class Finalist:
    """A patch that passed the check and was timed against the original."""

    choices: Sequence[Choice]
    verdict: Verdict | None
    """None if no nest is changed."""
    flags: tuple[str, ...]
    speed: Comparison
    adjustments: Sequence[Adjustment] = ()

    @property
    def gains(self) -> bool:
        return self.speed.speedup.is_clear

    def is_behind(self, other: "Finalist") -> bool:
        return self.speed.speedup.median <= other.speed.speedup.median

    @property
    def loses_by_threads(self) -> bool:
        """A nest's own timing sees neither the start of the threads nor their effect on others."""
        alone, together = self.speed.one_thread, self.speed.speedup.median
        if alone is None or THREADS not in self.flags or self.speed.baseline_has_flags:
            return False
        return alone.low > max(1, together) and alone.median > _CLEARLY * together


@dataclass(frozen=True)
class Finals:
    program: Program
    reference: Recording
    survey: Survey
    abilities: Abilities
    threads: int
    reassociate: bool
    focus: FunctionOutline | None
    progress: Callable[[str], None]
    note: Callable[[str], None]
    adjustments: Sequence[Adjustment] = ()
    """Changes outside the nests that have proved their worth already."""

    def run(
        self, contests: Sequence[Contest], whole_s: float, seconds: float
    ) -> Finalist | NoPatch:
        """The patch, timed for about `seconds`, or why there is none."""
        choices = self._trusted(contests, whole_s)
        if not choices:
            return NoPatch("nothing_to_gain", "No rewrite was clearly faster.")
        if WIDE_VECTORS in self._flags(choices) and not self._suits_wide_vectors(choices):
            narrow = replace(self, abilities=replace(self.abilities, may_widen=False))
            return narrow.run(contests, whole_s, seconds)
        self.progress("Checking the results against the original")
        choices, verdict = self._checked(choices)
        if not choices:
            return _FAILED
        adjustments = [one for one in self.adjustments if not _clashes(one, choices)]
        patch, flags, focus = (
            Patch([one.change for one in choices], adjustments),
            self._flags(choices),
            self.focus,
        )
        self.progress("Timing the patched program against the original")
        after = focus and patch.moved(focus)
        try:
            speed = compare_speed(
                self.program, patch.contents, flags, self.threads, seconds, focus, after
            )
        except RunError as error:
            self.note(f"The patch was dropped, since a run of the final timing failed: {error}")
            return _FAILED
        return Finalist(choices, verdict, flags, speed, adjustments)

    def _suits_wide_vectors(self, choices: Sequence[Choice]) -> bool:
        """Whether the flag changes the patched code, and none of the original's results."""
        contents, wide = Patch(one.change for one in choices).contents, self._flags(choices)
        narrow = for_openmp(wide)
        builds = (self.program.build(contents, flags, strict=True) for flags in (wide, narrow))
        if len({one.code_digest for one in builds}) == 1:
            return False
        if harm := harm_of_flags(self.program, [WIDE_VECTORS], self.threads):
            self.note(f"No patch uses {WIDE_VECTORS}: {harm.reason}")
        return harm is None

    def _trusted(self, contests: Sequence[Contest], whole_s: float) -> list[Choice]:
        """A plug-in's code is first checked alone, so that ours can take its place if it fails."""
        passed = set()
        while True:
            choices = self._buildable(contests, whole_s)
            doubtful = [c for c in choices if c.candidate.plugin and c.candidate not in passed]
            if not doubtful:
                return choices
            self.progress("Checking the code of a plug-in")
            for choice in doubtful:
                if self._checked([choice])[0] and self._changes_nothing_else(choice):
                    passed.add(choice.candidate)
                else:
                    choice.contest.trials[choice.candidate] = Trial(None, "wrong")

    def _changes_nothing_else(self, choice: Choice) -> bool:
        """The check watches what the original loop writes, and foreign code may write more."""
        contents, flags = Patch([choice.change]).contents, self._flags([choice])
        difference = same_behaviour(self.program, contents, flags, self.threads)
        if difference:
            self.note(f"With the code of {choice.candidate.plugin}, {difference}.")
        return difference is None

    def _buildable(self, contests: Sequence[Contest], whole_s: float) -> list[Choice]:
        """Candidates were timed without the user's -Werror or C89, which their build will have."""
        while choices := choose(contests, self.reassociate, whole_s):
            if not (together := self._complaint(choices)):
                break
            # Where only their combination fails, the last one goes.
            alone = ((one, text) for one in choices if (text := self._complaint([one])))
            culprit, complaint = next(alone, (choices[-1], together))
            culprit.contest.trials[culprit.candidate] = Trial(None, "unbuildable")
            self.note(
                f"A faster version of the loop at {culprit.contest.spot.site.place} was dropped, "
                f"since it does not build with your flags: {complaint}."
            )
        return choices

    def _complaint(self, choices: Sequence[Choice]) -> str | None:
        try:
            self.program.build(
                Patch(one.change for one in choices).contents, self._flags(choices), strict=True
            )
        except BuildError as error:
            return (error.output.partition("error: ")[2] or str(error)).partition("\n")[0]
        return None

    def _checked(self, choices: list[Choice]) -> tuple[list[Choice], Verdict]:
        """Drops a nest that fails, and checks the rest again without it."""
        while True:
            variants = {choice.contest.spot.site: choice.variant for choice in choices}
            tolerance = TOLERANCE if any(c.candidate.reorders_sums for c in choices) else None
            flags = self._flags(choices)
            verdict = check(
                self.program, self.reference, self.survey, variants, flags, self.threads, tolerance
            )
            if verdict.passed:
                return choices, verdict
            failed = min(verdict.mismatches, key=lambda mismatch: mismatch.site.span)
            self.note(f"A rewrite failed the check and was dropped. {failed.message}")
            for choice in choices:
                if choice.contest.spot.site == failed.site:
                    choice.contest.trials[choice.candidate] = Trial(None, "wrong")
            choices = [choice for choice in choices if choice.contest.spot.site != failed.site]
            if not choices:
                return choices, verdict

    def _flags(self, choices: Sequence[Choice]) -> tuple[str, ...]:
        return self.abilities.flags_for({flag for one in choices for flag in one.candidate.flags})


def _clashes(adjustment: Adjustment, choices: Sequence[Choice]) -> bool:
    sites = (choice.contest.spot.site for choice in choices)
    return any(
        edit.start < site.span.end and site.span.start < edit.end
        for site in sites
        if site.file == adjustment.file
        for edit in adjustment.edits
    )
