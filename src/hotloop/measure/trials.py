"""Times variants of nests on the program's own data, with one build and one run for them all.

Each variant is compiled in place, so it knows all that the compiler knows about the original.
probe_trial.c forks the program at the calls that the survey picked. Under MPI one rank does, while
the others sleep.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hotloop.machine.host import describe_host
from hotloop.measure.mpi import ENDS_EARLY
from hotloop.measure.probe_files import ProbeFiles, support_files, temporary_files, words
from hotloop.measure.program import BuildError, Executable, Program, RunError
from hotloop.measure.running import clock_support, run_program, thread_environment
from hotloop.measure.sites import Arm, Site, Variant
from hotloop.measure.splicing import with_trials
from hotloop.measure.survey import Pick, Survey

Outcome = Literal["timed", "slower", "skipped", "crashed", "wrong", "unbuildable"]

_LONG_CALL_S = 0.5
_SHORTEST_WINDOW_S, _LONGEST_WINDOW_S = 0.004, 0.025
_SHORTEST_COLD_S = 0.002
_MOST_EVICTED_BYTES = 128 << 20
_FEW_ARMS = 4
_PROBE_S = 50e-9
_DONE = 2
_MOST_RUNS = 3
_REPEATS_SHARE = 0.7
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OMP_THREAD_LIMIT": "1"}
# Without it, copies of one short loop differed by 20%, by where each fell in a cache line.
_EQUAL_FOOTING = "-falign-loops=64"

_PLAN = np.dtype(words("array_count", "arm_count", "rank", "shared_out", "calls"))
_PICK = np.dtype(
    [
        *words("call", "budget_ns", "survey_ns", "trust_survey", "window_ns", "evicted_bytes"),
        ("to_beat", "f8"),
        *words("progress"),
    ]
)
_ARM = np.dtype(words("outcome", "ns", "has_digest", "digest", "integer_digest"))


class _Code(IntEnum):
    """`enum outcome` of probe_trial.c."""

    SKIPPED = 0
    TIMED = 1
    SLOWER = 2
    CRASHED = 3
    UNBUILDABLE = 4


_PREFERENCE = (0, 2, 1, 3, 4)
"""By code: which of two runs' outcomes stands."""

_FAILURES: Mapping[_Code, Outcome] = {
    _Code.UNBUILDABLE: "unbuildable",
    _Code.CRASHED: "crashed",
    _Code.SLOWER: "slower",
    _Code.SKIPPED: "skipped",
}


@dataclass(frozen=True)
class Trial:
    ratio: float | None
    """Its time over the original nest's, averaged over the picks. None unless it was timed."""
    outcome: Outcome
    """Only an integer array makes it "wrong": floats may differ here by contraction."""
    identical: bool | None = None
    """Whether it wrote the same bits as the original; None where that was not run to compare."""


@dataclass(frozen=True)
class _Order:
    """What the probe at one site is told to do in a run."""

    rank: int
    picks: NDArray[Any]
    arm_count: int
    unbuildable: list[int]


def run_trials(
    program: Program,
    survey: Survey,
    variants: Mapping[Site, Sequence[Variant]],
    flags: Sequence[str],
    threads: int,
    seconds: Mapping[Site, float],
    to_beat: Mapping[Site, float] = {},
) -> dict[Site, tuple[Trial, ...]]:
    """Tries each site's variants in order, for about its `seconds`, and at least the first.

    A variant is cut off at about 1.5 times the best so far, or the ratio `to_beat`. A site that a
    team shares out is tried on one thread, since a fork copies no other.
    """
    trials = {site: (Trial(None, "skipped"),) * len(group) for site, group in variants.items()}
    sites = [s for s in variants if variants[s] and survey.of(s).picks and seconds[s] > 0]
    if not sites:
        return trials
    arms = [
        Arm(site, number, variant)
        for site in sites
        for number, variant in enumerate([Variant(site.text), *variants[site]])
    ]
    if program.supports(_EQUAL_FOOTING):
        flags = [*flags, _EQUAL_FOOTING]
    executable, unbuildable = _build_most(program, sites, arms, flags)
    alone = [site for site in sites if site.is_shared_out and threads > 1]
    for group in filter(None, ([site for site in sites if site not in alone], alone)):
        picks = _picks(survey, {site: len(variants[site]) for site in group}, seconds)
        orders = {}
        for site in sites:
            own, count = picks.get(site, ()), len(variants[site]) + 1
            plan = _plan(survey, site, own, count, seconds[site], to_beat.get(site, 1))
            if site in alone:
                plan["survey_ns"], plan["trust_survey"] = plan["survey_ns"] * threads, False
            broken = [arm.number for arm in unbuildable if arm.site == site]
            orders[site] = _Order(survey.of(site).rank, plan, count, broken)
        environment = _ONE_THREAD if group is alone else thread_environment(threads)
        budget_s = sum(seconds[site] for site in group)
        tables = _best_of_runs(
            program, executable, orders, environment, budget_s, survey.run.wall_s
        )
        trials |= {site: _trials(tables[site], picks[site]) for site in group}
    return trials


def _best_of_runs(
    program: Program,
    executable: Executable,
    orders: Mapping[Site, _Order],
    environment: Mapping[str, str],
    budget_s: float,
    wall_s: float,
) -> dict[Site, NDArray[Any]]:
    """A table for each site that has picks. `orders` has all that the executable was built with."""
    # The probes cut off each variant themselves: this only ends a program that is lost.
    timeout_s = 60 + 20 * (wall_s + budget_s)
    tables: dict[Site, NDArray[Any]] = {}
    began = time.monotonic()
    for runs in range(1, _MOST_RUNS + 1):
        with temporary_files(program, len(orders)) as files:
            files.start_run(sum(len(order.picks) for order in orders.values()))
            for number, (site, order) in enumerate(orders.items()):
                _write(files, number, site, order)
            _run(program, executable, files, environment, timeout_s)
            for number, (site, order) in enumerate(orders.items()):
                if len(order.picks):
                    table = _read(files, number)
                    tables[site] = _best_of(tables.get(site, table), table)
        if (time.monotonic() - began) * (runs + 1) / runs > _REPEATS_SHARE * budget_s:
            break
    return tables


def _build_most(
    program: Program, sites: Sequence[Site], arms: Sequence[Arm], flags: Sequence[str]
) -> tuple[Executable, list[Arm]]:
    """Returns the arms that had to be left out as well."""

    def build(group: Sequence[Arm], *more_flags: str) -> Executable:
        edits = with_trials(sites, group)
        support = (*support_files("trial"), *clock_support(program))
        return program.build(edits, [*flags, *more_flags], support)

    def bisect(failing: Sequence[Arm], more_flags: Sequence[str]) -> list[Arm]:
        if len(failing) == 1:
            return list(failing)
        culprits = []
        for half in failing[: len(failing) // 2], failing[len(failing) // 2 :]:
            if not builds(half, more_flags):
                culprits += bisect(half, more_flags)
        return culprits

    def builds(group: Sequence[Arm], more_flags: Sequence[str]) -> bool:
        try:
            build(group, *more_flags)
        except BuildError:
            return False
        return True

    try:
        return build(arms), []
    except BuildError:
        build([])  # If even this fails, no variant is to blame.
    # Most failures show without the optimiser, which is where a build's time goes.
    quick = ["-O0"] if builds([], ["-O0"]) and not builds(arms, ["-O0"]) else []
    unbuildable = bisect(arms, quick)
    return build([arm for arm in arms if arm not in unbuildable]), unbuildable


def _turn_s(pick: Pick) -> float:
    """The least that one arm costs: a short one runs three times, and is undone after each."""
    return max(_SHORTEST_WINDOW_S, pick.seconds * (1 if pick.seconds > _LONGEST_WINDOW_S else 5))


def _picks(
    survey: Survey, variant_counts: Mapping[Site, int], seconds: Mapping[Site, float]
) -> dict[Site, Sequence[Pick]]:
    """The calls at which one run tries these sites."""
    budget_s = sum(seconds[site] for site in variant_counts)
    # The run goes as far as the last pick, and must reach the first one of each site.
    latest_s = max(budget_s / 2, *(survey.of(site).picks[0].at_s for site in variant_counts))
    return {
        site: _affordable(survey.of(site).picks, count, seconds[site], latest_s)
        for site, count in variant_counts.items()
    }


def _affordable(
    picks: Sequence[Pick], variant_count: int, seconds: float, latest_s: float
) -> Sequence[Pick]:
    """Several variants on one call tell more than one variant on several."""
    kept = [pick for pick in picks if pick.at_s <= latest_s]
    arm_count = min(variant_count + 1, _FEW_ARMS)
    while len(kept) > 1 and arm_count * sum(map(_turn_s, kept)) > seconds:
        kept.remove(min(kept, key=lambda pick: (pick.weight, -pick.seconds)))
    return kept


def _plan(
    survey: Survey,
    site: Site,
    picks: Sequence[Pick],
    arm_count: int,
    seconds: float,
    to_beat: float,
) -> NDArray[Any]:
    inner_calls = sum(inner.calls for other, inner in survey.sites.items() if site.encloses(other))
    undisturbed = inner_calls * _PROBE_S < 0.02 * survey.of(site).total_s
    costs = np.array([max(pick.seconds, _LONGEST_WINDOW_S) for pick in picks])
    budgets = seconds * costs / costs.sum()
    plan = np.zeros(len(picks), _PICK)
    plan["call"] = [pick.call for pick in picks]
    plan["budget_ns"] = 1e9 * budgets
    # Half is left for saving, forking, and more turns of the leaders.
    windows = np.clip(budgets / (2 * arm_count), _SHORTEST_WINDOW_S, _LONGEST_WINDOW_S)
    plan["window_ns"] = 1e9 * windows
    plan["survey_ns"] = [1e9 * pick.seconds for pick in picks]
    plan["trust_survey"] = [undisturbed and pick.seconds > _LONG_CALL_S for pick in picks]
    if survey.of(site).calls == 1 and picks and picks[0].seconds > _SHORTEST_COLD_S:
        # Its data is not left in cache by a call before, as it would be by a repetition.
        cache = describe_host().l3_bytes or _MOST_EVICTED_BYTES
        plan["evicted_bytes"] = min(2 * cache, _MOST_EVICTED_BYTES)
    plan["to_beat"] = min(to_beat, 1)
    return plan


def _write(files: ProbeFiles, number: int, site: Site, order: _Order) -> None:
    arms = np.zeros((len(order.picks), order.arm_count), _ARM)
    arms["outcome"][:, order.unbuildable] = _Code.UNBUILDABLE
    row = len(site.arrays), order.arm_count, order.rank, site.is_shared_out, 0
    for name, table in ("plan", np.array([row], _PLAN)), ("picks", order.picks), ("arms", arms):
        files.write(number, name, table)
    files.write_outputs(number, site)


def _run(
    program: Program,
    executable: Executable,
    files: ProbeFiles,
    environment: Mapping[str, str],
    timeout_s: float,
) -> None:
    try:
        run_program(
            program, executable, {**files.environment, **ENDS_EARLY, **environment}, timeout_s
        )
    except RunError:
        # Trials that ended before the program failed are as good as any.
        plans = (files.read(number, "picks", _PICK) for number in range(files.site_count))
        if not any((plan["progress"] == _DONE).any() for plan in plans):
            raise


def _read(files: ProbeFiles, number: int) -> NDArray[Any]:
    """A row for each pick, and a column for each arm. A pick that was not reached has no times."""
    plan = files.read(number, "picks", _PICK)
    table = files.read(number, "arms", _ARM).reshape(len(plan), -1).copy()
    table["ns"][:, 0] = np.where(table["ns"][:, 0] > 0, table["ns"][:, 0], plan["survey_ns"])
    # On fewer threads, or by a clock that is not ours, a program may not reach every pick again.
    table[plan["progress"] != _DONE] = 0
    return table


def _best_of(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Noise only ever adds time, and a spell of it outlasts all the turns of one run."""
    ranks = [np.take(_PREFERENCE, table["outcome"].astype(int)) for table in (first, second)]
    is_faster = (second["ns"] > 0) & ((first["ns"] == 0) | (second["ns"] < first["ns"]))
    return np.where((ranks[1] > ranks[0]) | ((ranks[1] == ranks[0]) & is_faster), second, first)


def _trials(table: NDArray[Any], picks: Sequence[Pick]) -> tuple[Trial, ...]:
    done = table["ns"][:, 0] > 0
    if not done.any():
        return (Trial(None, "skipped"),) * (len(table[0]) - 1)
    weights = np.array([pick.weight for pick in picks])[done]
    return tuple(_judge(arm, table[done, 0], weights) for arm in table[done, 1:].T)


def _judge(arm: NDArray[Any], original: NDArray[Any], weights: NDArray[np.float64]) -> Trial:
    """Each array has an entry for each pick."""
    for code, outcome in _FAILURES.items():
        if (arm["outcome"] == code).any():
            return Trial(None, outcome)
    known = (arm["has_digest"] & original["has_digest"]).astype(bool)
    if (arm["integer_digest"] != original["integer_digest"])[known].any():
        return Trial(None, "wrong", identical=False)
    identical = bool((arm["digest"] == original["digest"])[known].all()) if known.any() else None
    ratio = float(np.average(arm["ns"] / original["ns"], weights=weights))
    return Trial(ratio, "timed", identical)
