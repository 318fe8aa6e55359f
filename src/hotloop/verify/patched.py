"""One run of the patched program, compared with a reference site by site and rank by rank."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from hotloop.measure.probe_files import temporary_files
from hotloop.measure.program import BuildError, Program, RunError
from hotloop.measure.recording import Records, SiteRecord, build_recorder, prepare, read_records
from hotloop.measure.running import run_program
from hotloop.measure.sites import Site, Variant
from hotloop.measure.splicing import on_threads
from hotloop.verify.comparison import Agreement, compare_exactly, compare_within, in_rank
from hotloop.verify.reference import Recording

# Under a tolerance, an iteration may converge a little sooner or later.
_CALL_COUNT_SLACK = 0.05
NOT_RUN = Agreement("the loop did not run in the check build")


@dataclass(frozen=True)
class Result:
    agreement: Agreement
    calls: int
    is_fatal: bool = False
    """Whether the build or the run failed."""


@dataclass(frozen=True)
class Patched:
    program: Program
    flags: Sequence[str]
    threads: int
    tolerance: float | None
    timeout_s: float

    def compare(self, reference: Recording, chosen: Mapping[Site, Variant]) -> dict[Site, Result]:
        program, sites = self.program, list(chosen)
        forced = {site: on_threads(site, chosen[site], self.threads) for site in sites}
        with temporary_files(program, len(sites)) as files:
            prepare(files, sites, reference.quota, hashed=True)
            try:
                flags = [*self.flags, *reference.executable.flags]
                executable = build_recorder(program, sites, flags, forced)
                environment = {**reference.environment, **files.environment}
                run_program(program, executable, environment, self.timeout_s)
            except (BuildError, RunError) as error:
                is_fatal = True
                found = read_records(files, sites, reference.records)
                agreements = _blame(error, reference, sites, found, self.tolerance)
            else:
                is_fatal = False
                found = read_records(files, sites, reference.records)
                agreements = {site: self._judge(reference, site, found) for site in sites}
        return {
            site: Result(agreements.get(site, Agreement()), reference.calls_of(site), is_fatal)
            for site in sites
        }

    def _judge(self, reference: Recording, site: Site, found: Records) -> Agreement:
        agreements = {
            rank: self._judge_rank(reference, site, rank, found[rank][site])
            for rank in reference.records
        }
        whole = _of_all_ranks(agreements)
        return whole if whole.problem or whole.calls else NOT_RUN

    def _judge_rank(
        self, reference: Recording, site: Site, rank: int, found: SiteRecord
    ) -> Agreement:
        expected = reference.records[rank][site]
        agreement = _compare(site, expected, found, self.tolerance)
        slack = 0 if self.tolerance is None else math.ceil(_CALL_COUNT_SLACK * expected.finished)
        if agreement.problem or abs(found.finished - expected.finished) <= slack:
            return agreement
        if reference.second_run(self.program)[rank][site].finished != expected.finished:
            return agreement  # It goes by a clock that is not ours.
        problem = f"the loop ran {found.finished} times instead of {expected.finished}"
        return replace(agreement, problem=problem)


def _compare(
    site: Site, expected: SiteRecord, found: SiteRecord, tolerance: float | None
) -> Agreement:
    if tolerance is None:
        return compare_exactly(site, expected, found)
    return compare_within(site, expected, found, tolerance)


def _of_all_ranks(agreements: Mapping[int, Agreement]) -> Agreement:
    if wrong := [rank for rank, agreement in agreements.items() if agreement.problem]:
        rank = min(wrong, key=lambda rank: agreements[rank].at_ns)
        problem = in_rank(str(agreements[rank].problem), rank, len(agreements))
        return replace(agreements[rank], problem=problem)
    return Agreement(
        calls=sum(each.calls for each in agreements.values()),
        values=sum(each.values for each in agreements.values()),
        relative_error=max((each.relative_error for each in agreements.values()), default=0),
    )


def _blame(
    error: BuildError | RunError,
    reference: Recording,
    sites: Sequence[Site],
    found: Records,
    tolerance: float | None,
) -> dict[Site, Agreement]:
    """The nests that had gone wrong before, or else those it was in, or else all."""
    wrong, inside = {}, []
    for site in sites:
        records = {rank: found[rank][site] for rank in reference.records}
        agreement = _of_all_ranks(
            {
                rank: Agreement()
                if record.several_threads
                else _compare(site, reference.records[rank][site], record, tolerance)
                for rank, record in records.items()
            }
        )
        if agreement.problem:
            wrong[site] = agreement
        if any(record.calls > record.finished for record in records.values()):
            inside.append(site)
    # The advice that follows a time-out is meant for the user's own program.
    what = str(error).partition(": give it")[0]
    return wrong or dict.fromkeys(inside or sites, Agreement(f"with the patch, {what}"))
