"""Runs the patched program, and compares all that its rewritten nests write with the original."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from hotloop.measure.probe_files import temporary_files
from hotloop.measure.program import BuildError, Program, RunError
from hotloop.measure.recording import SiteRecord, build_recorder, prepare, read_records
from hotloop.measure.sites import Site, Variant
from hotloop.measure.splicing import on_threads
from hotloop.measure.survey import Survey
from hotloop.verify.comparison import Agreement, compare_exactly, compare_within, distances
from hotloop.verify.reference import Recording, ensure_repeatable
from hotloop.verify.values import is_float, tolerance_for

HANG_FACTOR = 5
HANG_GRACE_S = 10.0
# Under a tolerance, an iteration may converge a little sooner or later.
_CALL_COUNT_SLACK = 0.05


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
    """A wrong nest also spoils the nests that read its results."""
    values_compared: int
    calls_compared: int
    calls: int
    max_ulps: float | None
    """Under the user's own flags. None if no floats could be compared, or the gap is not finite."""
    max_relative_error: float
    """In the check build."""
    tolerance: float | None
    """The widest one applied: 1e-9 for doubles, say, becomes 8e-5 for floats."""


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
    sites = list(chosen)
    timeout_s = HANG_FACTOR * max(reference.wall_s, survey.run.wall_s) + HANG_GRACE_S
    forced = {site: on_threads(site, chosen[site], max(threads, 2)) for site in sites}
    with temporary_files(program, len(sites)) as files:
        prepare(files, sites, reference.quota, hashed=True)
        try:
            all_flags = [*flags, *reference.executable.flags]
            executable = build_recorder(program, sites, all_flags, forced)
            program.run(executable, {**reference.environment, **files.environment}, timeout_s)
        except (BuildError, RunError) as error:
            agreements = _blame(error, reference, read_records(files, sites), tolerance)
        else:
            agreements = {
                site: _judge(program, reference, site, record, tolerance)
                for site, record in read_records(files, sites).items()
            }
    mismatches = tuple(
        Mismatch(site, agreement.array, f"{site.place}: {agreement.problem}")
        for site, agreement in agreements.items()
        if agreement.problem
    )
    if mismatches:
        ensure_repeatable(program, reference, sites)
    ulps = None if mismatches else _ulps(program, survey, chosen, flags, threads, timeout_s)
    return Verdict(
        passed=not mismatches,
        mismatches=mismatches,
        values_compared=sum(agreement.values for agreement in agreements.values()),
        calls_compared=sum(agreement.calls for agreement in agreements.values()),
        calls=sum(reference.records[site].calls for site in sites),
        max_ulps=ulps,
        max_relative_error=max((each.relative_error for each in agreements.values()), default=0),
        tolerance=None if tolerance is None else _widest(sites, tolerance),
    )


def _compare(
    site: Site, expected: SiteRecord, found: SiteRecord, tolerance: float | None
) -> Agreement:
    if tolerance is None:
        return compare_exactly(site, expected, found)
    return compare_within(site, expected, found, tolerance)


def _judge(
    program: Program, reference: Recording, site: Site, found: SiteRecord, tolerance: float | None
) -> Agreement:
    expected = reference.records[site]
    agreement = _compare(site, expected, found, tolerance)
    if agreement.problem:
        return agreement
    slack = 0 if tolerance is None else math.ceil(_CALL_COUNT_SLACK * expected.observed)
    if abs(found.observed - expected.observed) > slack:
        goes_by_clock = reference.second_run(program)[site].observed != expected.observed
        if not goes_by_clock:
            problem = f"the loop ran {found.observed} times instead of {expected.observed}"
            return replace(agreement, problem=problem)
    if not agreement.calls:
        return replace(agreement, problem="the loop did not run in the check build")
    return agreement


def _blame(
    error: BuildError | RunError,
    reference: Recording,
    records: Mapping[Site, SiteRecord],
    tolerance: float | None,
) -> dict[Site, Agreement]:
    """The nests that had gone wrong before, or else those it was in, or else all."""
    wrong = {
        site: agreement
        for site, record in records.items()
        if not record.several_threads
        and (agreement := _compare(site, reference.records[site], record, tolerance)).problem
    }
    inside = [site for site, record in records.items() if record.calls > record.observed]
    # The advice that follows a time-out is meant for the user's own program.
    what = str(error).partition(": give it")[0]
    return wrong or dict.fromkeys(inside or records, Agreement(f"with the patch, {what}"))


def _widest(sites: Sequence[Site], tolerance: float) -> float:
    floats = [output.type for site in sites for output in site.outputs if is_float(output.type)]
    return max((tolerance_for(scalar, tolerance) for scalar in floats), default=tolerance)


def _ulps(
    program: Program,
    survey: Survey,
    chosen: Mapping[Site, Variant],
    flags: Sequence[str],
    threads: int,
    timeout_s: float,
) -> float | None:
    """The greatest difference from the survey's values, with both under the user's own flags."""
    sites = list(chosen)
    if not any(is_float(output.type) for site in sites for output in site.outputs):
        return None
    needed = {site: max(survey.records[site].stored, default=0) for site in sites}
    with temporary_files(program, len(sites)) as files:
        prepare(files, sites, survey.quota, needed_calls=needed)
        try:
            executable = build_recorder(program, sites, flags, chosen)
            environment = {**files.environment, "OMP_NUM_THREADS": str(threads)}
            program.run(executable, environment, timeout_s)
        except (BuildError, RunError):
            return None
        gaps = [
            gap.ulps if gap else 0.0
            for site, record in read_records(files, sites).items()
            for gap in distances(site, survey.records[site], record)
        ]
    return max(gaps) if gaps and math.isfinite(max(gaps)) else None
