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
    SiteRecord,
    build_recorder,
    prepare,
    read_records,
    share_quota,
)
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


@dataclass(frozen=True)
class SiteSurvey:
    calls: int
    total_s: float
    """Without the first touch of the pages that it writes, which no rewrite can save."""
    picks: tuple[Pick, ...]


@dataclass(frozen=True)
class Survey:
    run: Run
    sites: Mapping[Site, SiteSurvey]
    records: Mapping[Site, SiteRecord]
    """They hold the values that the original wrote under the user's own flags."""
    quota: Quota

    def of(self, site: Site) -> SiteSurvey:
        return self.sites[site]


def survey(program: Program, sites: Sequence[Site], threads: int) -> Survey:
    sites = list(dict.fromkeys(sites))
    executable = build_recorder(program, sites)
    files = ProbeFiles(program.temporary("survey"), len(sites))
    quota = share_quota(files.folder, len(sites), _STORED_BYTES)
    prepare(files, sites, quota, timed=True)
    run = program.run(executable, {**files.environment, "OMP_NUM_THREADS": str(threads)})
    records = read_records(files, sites)
    summaries = {
        site: SiteSurvey(record.calls, int(record.buckets["total_ns"].sum()) / 1e9, _picks(record))
        for site, record in records.items()
    }
    return Survey(run, summaries, records, quota)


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
        )
        for bucket, count in chosen.items()
    )
    return tuple(sorted(picks, key=lambda pick: pick.call))
