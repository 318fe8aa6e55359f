"""Runs the patched program, and compares all that its rewritten nests write with the original."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hotloop.measure.mpi import ENDS_EARLY
from hotloop.measure.probe_files import temporary_files
from hotloop.measure.program import BuildError, Program, RunError
from hotloop.measure.recording import build_recorder, prepare, read_records
from hotloop.measure.running import run_program, thread_environment
from hotloop.measure.sites import Site, Variant
from hotloop.measure.survey import Survey
from hotloop.verify.comparison import Agreement, distances
from hotloop.verify.patched import NOT_RUN, Patched, Result
from hotloop.verify.reference import Recording, ensure_repeatable
from hotloop.verify.values import is_float, tolerance_for

HANG_FACTOR = 5
HANG_GRACE_S = 10.0
_UNREPEATABLE = Agreement(
    "the loop runs only when the program has several threads, and then its results differ from "
    "run to run, so no change to it can be checked"
)


@dataclass(frozen=True)
class Mismatch:
    site: Site
    array: str | None
    message: str
    """One sentence, which starts with the file and the line."""


@dataclass(frozen=True)
class Verdict:
    passed: bool
    mismatches: tuple[Mismatch, ...]
    """Only the one that came first, where that is known: it spoils all that read its results."""
    values_compared: int
    calls_compared: int
    calls: int
    max_ulps: float | None
    """Under the user's own flags. None if no floats could be compared, or the gap is not finite."""
    max_relative_error: float
    """In the check build."""
    tolerance: float | None
    """The widest one applied: 1e-9 for doubles, say, becomes 8e-5 for floats."""
    max_relative_difference: float | None = None
    """Goes with `max_ulps`, which is huge wherever a value cancels to nearly zero."""


def check(
    program: Program,
    reference: Recording,
    survey: Survey,
    chosen: Mapping[Site, Variant],
    flags: Sequence[str],
    threads: int,
    tolerance: float | None,
) -> Verdict:
    """Bit for bit, or with `tolerance` relative to each array's greatest magnitude in each call.

    Raises ProgramError where a difference turns out to be the original's own.
    """
    timeout_s = HANG_FACTOR * max(reference.wall_s, survey.run.wall_s) + HANG_GRACE_S
    patched = Patched(program, flags, max(threads, 2), tolerance, timeout_s)
    # Some programs take other paths when they have one thread.
    unreached = [site for site in chosen if survey.of(site).calls and not reference.calls_of(site)]
    results = {site: Result(NOT_RUN, 0) for site in chosen}
    if len(unreached) < len(chosen):
        found = patched.compare(reference, chosen)
        if any(found[site].agreement.problem for site in chosen if site not in unreached):
            ensure_repeatable(program, reference, chosen)
            results = {site: found[site] for site in chosen if site not in unreached}
            return _verdict(results, None, tolerance)
        results = found
    # Two threads add up a reduction the same way in every run. More do not.
    for count in dict.fromkeys([2, max(threads, 2)]):
        waiting = [site for site in unreached if results[site].agreement == NOT_RUN]
        waiting += [site for site in chosen if site.is_shared_out and count == 2]
        if waiting and not any(result.is_fatal for result in results.values()):
            results |= _on_threads(
                patched, reference.on_threads(program, count), chosen, waiting, unreached
            )
    if any(result.is_fatal for result in results.values()):
        results = {site: each for site, each in results.items() if each.agreement != NOT_RUN}
    passed = not any(result.agreement.problem for result in results.values())
    gaps = _gaps(program, survey, chosen, flags, threads, timeout_s) if passed else None
    return _verdict(results, gaps, tolerance)


def _on_threads(
    patched: Patched,
    reference: Recording,
    chosen: Mapping[Site, Variant],
    sites: Sequence[Site],
    unreached: Sequence[Site],
) -> dict[Site, Result]:
    """What a run on the program's own threads adds: the results of `sites`, and any problem."""
    # Another division of the user's reductions would show in all that comes after them.
    present = {s: v for s, v in chosen.items() if s in sites or not v.keeps_users_sums}
    results = {}
    for site, result in patched.compare(reference, present).items():
        if not result.agreement.problem:
            if site in sites and not result.is_fatal:
                results[site] = result
        elif result.agreement == NOT_RUN:
            continue
        elif result.is_fatal or not reference.difference_from_itself(patched.program, site):
            results[site] = result
        elif site in unreached:
            results[site] = Result(_UNREPEATABLE, result.calls)
    return results


def _verdict(
    results: Mapping[Site, Result], gaps: tuple[float, float] | None, tolerance: float | None
) -> Verdict:
    ulps, relative = gaps or (None, None)
    agreements = {site: result.agreement for site, result in results.items()}
    first_ns = min((each.at_ns for each in agreements.values() if each.problem), default=0)
    mismatches = tuple(
        Mismatch(site, agreement.array, f"{site.place}: {agreement.problem}")
        for site, agreement in agreements.items()
        if agreement.problem and agreement.at_ns == first_ns
    )
    return Verdict(
        passed=not mismatches,
        mismatches=mismatches,
        values_compared=sum(agreement.values for agreement in agreements.values()),
        calls_compared=sum(agreement.calls for agreement in agreements.values()),
        calls=sum(result.calls for result in results.values()),
        max_ulps=ulps,
        max_relative_error=max((each.relative_error for each in agreements.values()), default=0),
        tolerance=None if tolerance is None else _widest(list(results), tolerance),
        max_relative_difference=relative,
    )


def _widest(sites: Sequence[Site], tolerance: float) -> float:
    floats = [output.type for site in sites for output in site.outputs if is_float(output.type)]
    return max((tolerance_for(scalar, tolerance) for scalar in floats), default=tolerance)


def _gaps(
    program: Program,
    survey: Survey,
    chosen: Mapping[Site, Variant],
    flags: Sequence[str],
    threads: int,
    timeout_s: float,
) -> tuple[float, float] | None:
    """The greatest difference from the survey's values, with both under the user's own flags: in
    ulps, and relative to the largest value of its array."""
    sites = list(chosen)
    if not any(is_float(output.type) for site in sites for output in site.outputs):
        return None
    needed = {
        site: (survey.of(site).rank, max(stored))
        for site in sites
        if (stored := survey.records[site].stored)
    }
    with temporary_files(program, len(sites)) as files:
        prepare(files, sites, survey.quota, needed_calls=needed)
        try:
            executable = build_recorder(program, sites, flags, chosen)
            environment = files.environment | ENDS_EARLY | thread_environment(threads)
            run_program(program, executable, environment, timeout_s)
        except (BuildError, RunError):
            # A launcher or a script may complain that we ended the run.
            if not files.has_ended_run():
                return None
        found = read_records(files, sites, (rank for rank, _ in needed.values()))
        gaps = [
            (gap.ulps, gap.relative) if gap else (0.0, 0.0)
            for site, (rank, _) in needed.items()
            for gap in distances(site, survey.records[site], found[rank][site])
        ]
    if not gaps or not all(math.isfinite(ulps) for ulps, _ in gaps):
        return None
    return max(ulps for ulps, _ in gaps), max(relative for _, relative in gaps)
