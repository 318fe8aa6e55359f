"""One run of the original: how often each site is called, for how long, and where to try it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hotloop.measure.probe_files import ProbeFiles
from hotloop.measure.program import Program, Run
from hotloop.measure.recording import (
    MEGABYTE,
    Quota,
    Records,
    SiteRecord,
    build_recorder,
    prepare,
    read_records,
    share_quota,
)
from hotloop.measure.running import goes_by_clock, run_deciding, thread_environment
from hotloop.measure.sites import Site

# The middles of three equal shares of the time: sampling by time, without the luck of a draw.
_QUANTILES = (1 / 6, 1 / 2, 5 / 6)
_ALIKE_BUCKETS = 2
_STORED_BYTES = 128 * MEGABYTE


@dataclass(frozen=True)
class Pick:
    call: int
    """Counted from 1."""
    seconds: float
    weight: float = 1.0
    """The share of the site's time that it stands for."""
    at_s: float = 0.0
    """How long the program runs before it."""


@dataclass(frozen=True)
class SiteSurvey:
    calls: int
    total_s: float
    """Without the first touch of the pages that it writes, which no rewrite can save."""
    picks: tuple[Pick, ...]
    rank: int = 0
    """The one that all this is about: the busiest, unless the site hardly runs there."""


@dataclass(frozen=True)
class Survey:
    run: Run
    sites: Mapping[Site, SiteSurvey]
    records: Mapping[Site, SiteRecord]
    """What the original wrote under the user's own flags, in each site's rank."""
    quota: Quota
    goes_by_clock: bool = False

    def of(self, site: Site) -> SiteSurvey:
        return self.sites[site]


def survey(program: Program, sites: Sequence[Site], threads: int) -> Survey:
    sites = list(dict.fromkeys(sites))
    executable = build_recorder(program, sites)
    files = ProbeFiles(program.temporary("survey"), len(sites))
    quota = share_quota(files.folder, sites, _STORED_BYTES)

    def start_afresh() -> Mapping[str, str]:
        prepare(files, sites, quota, timed=True)
        return files.environment | thread_environment(threads)

    run = run_deciding(program, executable, start_afresh)
    by_rank = read_records(files, sites)
    ranks = _ranks_to_try(by_rank, sites)
    records = {site: by_rank[ranks[site]][site] for site in sites}
    summaries = {
        site: SiteSurvey(record.calls, _total_s(record), _picks(record), ranks[site])
        for site, record in records.items()
    }
    return Survey(run, summaries, records, quota, goes_by_clock(program))


def _total_s(record: SiteRecord) -> float:
    return int(record.buckets["total_ns"].sum()) / 1e9


def _ranks_to_try(by_rank: Records, sites: Sequence[Site]) -> dict[Site, int]:
    busiest = max(by_rank, key=lambda rank: sum(map(_total_s, by_rank[rank].values())))
    ranks = {}
    for site in sites:
        seconds = {rank: _total_s(records[site]) for rank, records in by_rank.items()}
        most = max(seconds, key=seconds.__getitem__)
        ranks[site] = busiest if 2 * seconds[busiest] >= seconds[most] else most
    return ranks


def _picks(record: SiteRecord) -> tuple[Pick, ...]:
    """For each quantile of the time, the earliest call that takes about as long as those there."""
    buckets = record.buckets
    elapsed = np.cumsum(buckets["total_ns"])
    if not elapsed[-1]:
        return ()
    used = np.flatnonzero(buckets["first_call"]).tolist()
    chosen: Counter[int] = Counter()
    for quantile in _QUANTILES:
        typical = int(np.searchsorted(elapsed, quantile * elapsed[-1]))
        alike = (bucket for bucket in used if abs(bucket - typical) <= _ALIKE_BUCKETS)
        chosen[min(alike, key=lambda bucket: int(buckets["first_call"][bucket]))] += 1
    picks = (
        Pick(
            int(buckets["first_call"][bucket]),
            int(buckets["first_ns"][bucket]) / 1e9,
            count / len(_QUANTILES),
            int(buckets["first_at_ns"][bucket]) / 1e9,
        )
        for bucket, count in chosen.items()
    )
    return tuple(sorted(picks, key=lambda pick: pick.call))
