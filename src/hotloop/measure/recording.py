"""One run under the probes of probe_record.c: each site's calls, times, digests and values."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotloop.measure.probe_files import ProbeFiles, support_files, words
from hotloop.measure.program import Executable, Program
from hotloop.measure.running import clock_support
from hotloop.measure.sites import Site, Variant
from hotloop.measure.splicing import with_recorders

MEGABYTE = 1 << 20
DENSE_TRAIL = 1 << 16
TRAIL_STRIDE = 4096
_LARGEST_CALL = 256 * MEGABYTE
_OVERSHOOT = 4
# A few seconds of hashing. A long run's thinned calls add about as much again.
_HASHED_BYTES = 16 << 30

_PLAN = np.dtype(
    [
        *words("timed", "hashed", "shared_out", "dense_bytes", "sparse_bytes", "capacity"),
        *words("hashed_bytes", "needed_call", "needed_rank"),
    ]
)
_BUCKET = np.dtype(words("total_ns", "first_call", "first_ns", "first_at_ns"))
_STATE = np.dtype(
    [
        *words("calls", "finished", "observed", "stored_calls", "stored_bytes", "hashed_bytes"),
        *words("values", "digest", "thread", "several_threads", "lock"),
        ("buckets", _BUCKET, 128),
    ]
)
_TALLY = np.dtype(words("stored", "in_order", "any_order", "current"))
_MARK = np.dtype(words("call", "digest", "at_ns"))


@dataclass(frozen=True)
class Quota:
    """What one site may store, in all ranks together. Runs with equal quotas store equal calls."""

    dense: int = 0
    """Every early call is stored until so many bytes are; then calls 2^k, up to `sparse`."""
    sparse: int = 0
    overshoot: int = 0
    """A call that was begun is finished, unless an output takes this much more."""
    hashed: int = 0
    """Each rank hashes every call until it has hashed so much, then ever fewer; 0 is no limit."""


def share_quota(folder: Path, sites: Sequence[Site], total: int) -> Quota:
    """All that is stored stays within a few times `total`, whatever the sites and ranks."""
    site_count = max(len(sites), 1)
    outputs = max(sum(len(site.arrays) for site in sites), site_count)
    # Running out of disk behind a mapped file would kill the program with SIGBUS.
    total = min(total, shutil.disk_usage(folder).free // (8 * _OVERSHOOT))
    share = total // site_count
    overshoot = min(_LARGEST_CALL, _OVERSHOOT * total // outputs)
    return Quota(share // 3, share, overshoot, _HASHED_BYTES // site_count)


@dataclass(frozen=True)
class Stored:
    """Where the values of one output after one call are."""

    path: Path
    start: int
    size: int


@dataclass(frozen=True)
class SizedCall:
    seconds: float
    sizes: Mapping[str, int]
    """By their text."""


@dataclass(frozen=True, eq=False)
class SiteRecord:
    calls: int
    finished: int
    """Counted only in a run that hashes."""
    observed: int
    """The calls that were hashed."""
    values: int
    """The elements that were hashed."""
    several_threads: bool
    """If so, the order of the calls means nothing."""
    buckets: NDArray[Any]
    """By half octave of duration: the total time, and the first call's number and times."""
    digests: NDArray[Any]
    """For each output, of all calls: `in_order` and `any_order`."""
    trail: NDArray[Any]
    """`call`, `at_ns`, `digest` so far: for DENSE_TRAIL hashed calls, then at each TRAIL_STRIDE."""
    stored: Mapping[int, tuple[Stored, ...]]
    """By call, counted from 1, and by output."""
    longest: SizedCall | None = None
    """Among the stored calls of a run that was timed."""


Records = Mapping[int, Mapping[Site, SiteRecord]]
"""By rank. A program without MPI has one."""


def build_recorder(
    program: Program,
    sites: Sequence[Site],
    flags: Sequence[str] = (),
    replacements: Mapping[Site, Variant] = {},
) -> Executable:
    support = (*support_files("record"), *clock_support(program))
    return program.build(with_recorders(sites, replacements), flags, support)


def prepare(
    files: ProbeFiles,
    sites: Sequence[Site],
    quota: Quota,
    *,
    timed: bool = False,
    hashed: bool = False,
    needed_calls: Mapping[Site, tuple[int, int]] = {},
) -> None:
    """With `needed_calls`, the run is ended once each of those sites has stored a rank's call."""
    files.start_run(len(needed_calls))
    for number, site in enumerate(sites):
        plan = np.zeros(1, _PLAN)
        plan["timed"], plan["hashed"], plan["shared_out"] = timed, hashed, site.is_shared_out
        plan["dense_bytes"], plan["sparse_bytes"] = quota.dense, quota.sparse
        plan["capacity"], plan["hashed_bytes"] = quota.sparse + quota.overshoot, quota.hashed
        plan["needed_rank"], plan["needed_call"] = needed_calls.get(site, (0, 0))
        files.write(number, "plan", plan)
        files.write_outputs(number, site)


def read_records(files: ProbeFiles, sites: Sequence[Site], ranks: Iterable[int] = ()) -> Records:
    """Each of `ranks` gets records, even if it never started; so does rank 0 if none did."""
    return {
        rank: {site: _read(files, rank, number, site) for number, site in enumerate(sites)}
        for rank in sorted({*files.ranks("state"), *ranks}) or [0]
    }


def _read(files: ProbeFiles, rank: int, number: int, site: Site) -> SiteRecord:
    read = partial(files.read_own, rank, number)
    state = read("state", _STATE, 1)[0]
    observed = int(state["observed"])
    trail_length = min(observed, DENSE_TRAIL) + max(observed - DENSE_TRAIL, 0) // TRAIL_STRIDE
    width = len(site.outputs) + 1
    index = read("index", np.uint64, int(state["stored_calls"]) * width)
    paths = [files.path(number, f"values{output}", rank) for output in range(len(site.outputs))]
    stored, starts = {}, [0] * len(paths)
    for call, *ends in index.reshape(-1, width).tolist():
        stored[call] = tuple(
            Stored(path, start, end - start)
            for path, start, end in zip(paths, starts, ends, strict=True)
        )
        starts = ends
    ns, *sizes = read("sizes", np.int64, 1 + len(site.sizes)).tolist()
    return SiteRecord(
        calls=int(state["calls"]),
        finished=int(state["finished"]),
        observed=observed,
        values=int(state["values"]),
        several_threads=bool(state["several_threads"]),
        buckets=state["buckets"],
        digests=read("tallies", _TALLY, len(site.outputs)),
        trail=read("trail", _MARK, min(trail_length, 2 * DENSE_TRAIL)),
        stored=stored,
        longest=SizedCall(ns / 1e9, dict(zip(site.sizes, sizes, strict=True))) if ns else None,
    )
