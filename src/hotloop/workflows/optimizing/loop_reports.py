"""Says of each hot loop what was done to it and why, or what stood in the way."""

from collections import Counter
from collections.abc import Iterable, Sequence

from hotloop.analysis.model import Model
from hotloop.emit.printers import printer_for
from hotloop.ir.source import Refusal
from hotloop.render.wording import counted
from hotloop.report import CandidateReport, LoopReport, LoopStatus, Obstacle, RewriteReport
from hotloop.workflows.common.verdicts import MOST_OBSTACLES, NOT_TIMED, WORTH_A_HINT, in_the_way
from hotloop.workflows.optimizing.contests import WORTH_A_PATCH, Choice, Contest
from hotloop.workflows.optimizing.hot_loops import HotLoop


def loop_report(
    hot: HotLoop,
    contests: Sequence[Contest],
    choices: Sequence[Choice],
    reassociate: bool,
    withdrawn: str,
) -> LoopReport:
    """`withdrawn` says why a candidate that won its timing is not in the patch, if so."""
    own = [contest for contest in contests if hot in contest.spot.owners]
    won = [choice for choice in choices if choice.contest in own]
    status, reason = _verdict(hot, own, won, reassociate, withdrawn)
    obstacles = list(hot.obstacles)
    if not won:
        obstacles += (one for contest in own for one in contest.proposer.obstacles)
    steps = dict.fromkeys(step for choice in won for step in choice.candidate.steps)
    ours = [choice for choice in won if not choice.candidate.plugin]
    before = sum(choice.contest.seconds for choice in won)
    if won and not _is_whole(hot, won):
        before = max(before, hot.seconds)
    return LoopReport(
        file=str(hot.function.file.path),
        line=hot.loop.span.line,
        last_line=hot.loop.last_line,
        function=hot.function.name,
        time_share=hot.share,
        described_share=min(hot.share, hot.described_share),
        arrays=list(hot.arrays),
        status=status,
        reason=reason,
        rewrites=[RewriteReport(id=step.id, description=step.description) for step in steps],
        proved=len(ours) == len(won) if won else None,
        guards=list(dict.fromkeys(g for choice in ours for g in _guards(choice.candidate.model))),
        obstacles=_distinct(str(hot.function.file.path), obstacles),
        speedup=before / (before - sum(choice.saving for choice in won)) if before else None,
        reassociate_speedup=None if reassociate else _reassociation_gain(own),
        candidates=[
            CandidateReport(
                description=f"line {contest.spot.site.span.line}: {candidate.description}",
                speedup=1 / trial.ratio if trial.ratio else None,
                outcome=trial.outcome,
            )
            for contest in own
            for candidate, trial in contest.trials.items()
        ],
    )


def _verdict(
    hot: HotLoop, own: list[Contest], won: list[Choice], reassociate: bool, withdrawn: str
) -> tuple[LoopStatus, str]:
    outcomes = Counter(trial.outcome for contest in own for trial in contest.trials.values())
    timed = outcomes["timed"] + outcomes["slower"]
    if won:
        lines = sorted(choice.contest.spot.site.span.line for choice in won)
        whole = _is_whole(hot, won)
        where = "" if whole else f" (for the inner loop at line {' and '.join(map(str, lines))})"
        rank = f"the best of {timed} legal versions" if timed > 1 else "the one legal version"
        if any(choice.candidate.plugin for choice in won):
            rank = rank.replace("legal ", "")
        if any(len(choice.contest.spot.owners) > 1 for choice in won):
            where += ", together with the loops next to it"
        return "optimized", f"This was {rank} timed on its own data{where}."
    if outcomes["wrong"]:
        return "unchanged", "A rewrite gave other results than the original, and was dropped."
    if any(r <= WORTH_A_PATCH for contest in own for r in contest.ratios(reassociate).values()):
        return "unchanged", withdrawn or "A faster version was found, but saves too little overall."
    if outcomes["unbuildable"]:
        return "unchanged", "No version that builds with your flags was clearly faster."
    if timed:
        return "unchanged", f"Nothing was clearly faster ({counted(timed, 'version')} timed)."
    if outcomes["crashed"]:
        return "unchanged", "Its rewrites crashed when they were tried, and were dropped."
    if outcomes["skipped"]:
        return "skipped", NOT_TIMED
    if obstacles := hot.obstacles or [o for contest in own for o in contest.proposer.obstacles]:
        return "refused", in_the_way(obstacles[0].line, obstacles[0].reason)
    if hot.is_left_out:
        return "skipped", "Hotter loops took the search; name its function with --function."
    if any(contest.seconds for contest in own):
        return "unchanged", "No rewrite was found that would shorten its strides or share its work."
    return "skipped", withdrawn or "It did not run long enough to be timed."


def _is_whole(hot: HotLoop, won: list[Choice]) -> bool:
    return any(choice.contest.spot.site.span.contains(hot.loop.span) for choice in won)


def _distinct(file: str, refusals: Iterable[Refusal]) -> list[Obstacle]:
    """One for each cause, however many rewrites it stopped."""
    by_cause: dict[tuple[int, str], Refusal] = {}
    for refusal in refusals:
        by_cause.setdefault((refusal.line, refusal.cause or refusal.reason), refusal)
    kept = list(by_cause.values())[:MOST_OBSTACLES]
    return [
        Obstacle(file=file, line=one.line, reason=one.reason, remedy=one.remedy) for one in kept
    ]


def _guards(model: Model) -> list[str]:
    guard, sentences = model.guard, []
    if guard.wants_threads:
        sentences.append("there is more than one thread")
    if guard.tests:
        sentences.append(
            f"the sizes satisfy {printer_for(model.nest).print_tests(model.nest, guard.tests)}"
        )
    names = dict.fromkeys(f"`{r.footprint.variable.text}`" for r in guard.overlaps.regions)
    if names:
        rows = " and its rows are distinct" if guard.overlaps.with_rows else ""
        sentences.append(f"what is written overlaps nothing else{rows} ({', '.join(names)})")
    if guard.copies:
        sentences.append("there is memory for the copies")
    if model.relies_on_callers:
        sentences.append("no call in the program passes arrays that overlap (proved from its text)")
    return sentences


def _reassociation_gain(contests: Sequence[Contest]) -> float | None:
    gains = []
    for contest in contests:
        exact = min([1.0, *contest.ratios(reassociate=False).values()])
        free = min([1.0, *contest.ratios(reassociate=True).values()])
        gains += [1 / free] if free < WORTH_A_HINT * exact else []
    return max(gains, default=None)
