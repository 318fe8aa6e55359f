"""What the terminal and the page say about an optimisation."""

from collections.abc import Sequence

from hotloop.render.wording import (
    UNKNOWN,
    Fact,
    counted,
    factor,
    interval,
    origin,
    percent,
    seconds,
)
from hotloop.report import CheckReport, LoopReport, OptimizeReport, Speedup, Target

_MOST_NAMES = 10
_LAYOUTS = ("pad_array", "transpose_array", "split_struct")
_BY_CLOCK = (
    "The program sets its amount of work by the clock, so it was judged by time per call: each "
    "run was given the same clock readings. With the patch it will do more in the same time."
)


def time_share(loop: LoopReport) -> str:
    if loop.time_share is None:
        return f"share of the time {UNKNOWN}"
    return f"{percent(loop.time_share)} of the time{origin(loop, 'time_share')}"


def subject(target: Target) -> str:
    """What the times and speedups are of."""
    return f"{target.function}()" if target.function else "the whole program"


def loop_facts(loop: LoopReport) -> list[Fact]:
    facts = [Fact("Arrays", _listed(loop.arrays))] if loop.arrays else []
    facts.append(Fact("Why", loop.reason))
    facts += [Fact("Change", rewrite.description) for rewrite in loop.rewrites]
    facts += [Fact("Guard", guard) for guard in loop.guards]
    for obstacle in loop.obstacles:
        if not (obstacle.reason in loop.reason and f"Line {obstacle.line} " in loop.reason):
            where = "" if obstacle.file == loop.file else f" (in {obstacle.file})"
            line = obstacle.file, obstacle.line
            facts.append(Fact(f"Line {obstacle.line}", obstacle.reason + where, place=line))
        if obstacle.remedy:
            facts.append(Fact("Remedy", obstacle.remedy))
    if loop.speedup is not None:
        gain = f"{factor(loop.speedup)} for this loop alone{origin(loop, 'speedup')}"
        facts.append(Fact("Speedup", gain))
    if loop.reassociate_speedup is not None:
        gain = f"{factor(loop.reassociate_speedup)}{origin(loop, 'reassociate_speedup')}"
        hint = f"With --reassociate this loop would reach {gain}, but would round differently."
        facts.append(Fact("Hint", hint))
    return facts


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more


def gist(loop: LoopReport) -> str:
    """A few words instead of `loop_facts`."""
    if loop.status != "optimized":
        return loop.reason
    steps = ", ".join(dict.fromkeys(one.id.replace("_", " ") for one in loop.rewrites))
    return f"{factor(loop.speedup)} for this loop alone{origin(loop, 'speedup')}: {steps}."


def speedups(report: OptimizeReport) -> list[tuple[Speedup, int]]:
    """Each with its number of threads. A program without threads has one timing for both."""
    if report.patch is None and report.speedup.median is None:
        return []
    if report.target.threads == 1 or report.speedup == report.speedup_one_thread:
        return [(report.speedup, 1)]
    return [(report.speedup, report.target.threads), (report.speedup_one_thread, 1)]


def speedup_facts(report: OptimizeReport) -> list[Fact]:
    return [Fact("Speedup", _speedup(gain, threads)) for gain, threads in speedups(report)]


def evidence_facts(report: OptimizeReport) -> list[Fact]:
    facts = []
    if report.baseline_s is not None:
        times = seconds(report.baseline_s)
        if report.patched_s is not None:
            times += f" before and {seconds(report.patched_s)} after,"
        basis = str(report.sources["baseline_s"])
        if report.rounds:
            basis += f", {counted(report.rounds, 'round')}"
        facts.append(Fact("Time", f"{times} for {subject(report.target)} ({basis})"))
    if (rest := report.outside_products) and rest.before_s and rest.after_s:
        times = f"{seconds(rest.before_s)} before and {seconds(rest.after_s)} after"
        gain = f"{factor(rest.before_s / rest.after_s)}{origin(rest, 'before_s')}"
        facts.append(Fact("", f"Outside the matrix products of the changed code, {times}: {gain}"))
    if report.compile_s is not None:
        extra = f"{seconds(report.compile_s)}{origin(report, 'compile_s')}"
        facts.append(Fact("First run", f"longer by {extra}, to compile and cache the kernels"))
    if report.goes_by_clock:
        facts.append(Fact("Clock", _BY_CLOCK))
    if report.check is not None:
        sentences = _check(report.check, report.target.is_python)
        facts += [Fact("Check", sentence) for sentence in sentences]
    if any(one.id == "move_allocation" for one in report.adjustments):
        facts.append(Fact("Check", "With the changed allocations it prints and writes the same."))
    if any(one.id in _LAYOUTS for one in report.adjustments):
        facts.append(Fact("Check", "With the changed layout it prints and writes the same."))
    return facts + [Fact("Note", note) for note in report.notes]


def inside(function: str) -> str:
    return f" in {function}()" if function else ""


def further_loops(loops: Sequence[LoopReport]) -> str:
    share = sum(loop.time_share or 0 for loop in loops)
    changed = sum(loop.status == "optimized" for loop in loops)
    return (
        f"The report has {counted(len(loops), 'more loop')}, with {share:.1%} of the time; "
        f"{changed or 'none'} of them optimized."
    )


def _speedup(speedup: Speedup, threads: int) -> str:
    text = f"{factor(speedup.median)} on {counted(threads, 'thread')}"
    if speedup.median is None:
        return text
    return f"{text}, {interval(speedup)}{origin(speedup, 'median')}"


def _check(check: CheckReport, is_python: bool) -> list[str]:
    verdict = "Identical bit for bit"
    if check.kind == "tolerance":
        verdict = "Equal within a relative tolerance"
        if check.tolerance is not None:
            verdict += f" of {check.tolerance:.2g}"
    if check.values_compared is not None:
        verdict += f": {counted(check.values_compared, 'value')} compared"
        if check.calls is not None and check.calls_compared == check.calls:
            verdict += ", in every call"
        elif check.calls is not None and check.calls_compared is not None:
            verdict += f", in {check.calls_compared:,} of {counted(check.calls, 'call')}"
    if check.max_relative_error:
        verdict += f"; the largest relative error was {check.max_relative_error:.2g}"
    if is_python:
        ulps = f", and the largest difference {check.max_ulps:.4g} ulp" if check.max_ulps else ""
        return [f"{verdict}{ulps}."]
    if check.max_ulps == 0:
        return [f"{verdict}.", "No difference under your own flags."]
    ulps = UNKNOWN if check.max_ulps is None else f"{check.max_ulps:.4g} ulp"
    if check.max_relative_difference:
        ulps += f", and {check.max_relative_difference:.2g} of the largest value in an array"
    return [f"{verdict}.", f"Largest difference under your own flags: {ulps}."]
