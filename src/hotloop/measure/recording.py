"""One run under the probes of probe_record.c: each site's calls, times, digests and values."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotloop.measure.probe_files import OUTPUT, ProbeFiles, support_files, words
from hotloop.measure.program import Executable, Program
from hotloop.measure.sites import Site, Variant
from hotloop.measure.splicing import with_recorders

MEGABYTE = 1 << 20
DENSE_TRAIL = 1 << 16
TRAIL_STRIDE = 4096
_DENSE_CALLS = 2048
_LARGEST_CALL = 256 * MEGABYTE

_BUCKET = np.dtype(words("total_ns", "first_call", "first_ns"))
_STATE = np.dtype(
    [
        *words("timed", "hashed", "dense_calls", "dense_bytes", "sparse_bytes", "dense_trail"),
        *words("needed_calls", "calls", "observed", "stored_calls", "stored_bytes", "values"),
        *words("digest", "thread", "several_threads", "lock"),
        ("buckets", _BUCKET, 128),
    ]
)


@dataclass(frozen=True)
class Quota:
    """What one site may store. Runs with equal quotas store the same calls."""

    dense: int = 0
    """Every early call is stored until so many bytes are; then calls 2^k, up to `sparse`."""
    sparse: int = 0
    overshoot: int = 0
    """A call that was begun is finished, unless an output takes this much more."""


def share_quota(folder: Path, site_count: int, total: int) -> Quota:
    # Running out of disk behind a mapped file would kill the program with SIGBUS.
    room = shutil.disk_usage(folder).free // (8 * max(site_count, 1))
    share = min(total // max(site_count, 1), room)
    return Quota(share // 3, share, min(_LARGEST_CALL, room))


@dataclass(frozen=True)
class Stored:
    """Where the values of one output after one call are."""

    path: Path
    start: int
    size: int


@dataclass(frozen=True, eq=False)
class SiteRecord:
    calls: int
    observed: int
    """The calls that were hashed."""
    values: int
    """The elements that were hashed."""
    several_threads: bool
    """If so, the order of the calls means nothing."""
    buckets: NDArray[Any]
    """By half octave of duration: the total time, and the first call with its time."""
    digests: NDArray[Any]
    """For each output, of all calls: `in_order` and `any_order`."""
    trail: NDArray[np.uint64]
    """The digest so far after each of the first DENSE_TRAIL calls, then at each TRAIL_STRIDE."""
    stored: Mapping[int, tuple[Stored, ...]]
    """By call, counted from 1, and by output."""


def build_recorder(
    program: Program,
    sites: Sequence[Site],
    flags: Sequence[str] = (),
    replacements: Mapping[Site, Variant] = {},
) -> Executable:
    return program.build(with_recorders(sites, replacements), flags, support_files("record"))


def prepare(
    files: ProbeFiles,
    sites: Sequence[Site],
    quota: Quota,
    *,
    timed: bool = False,
    hashed: bool = False,
    needed_calls: Mapping[Site, int] = {},
) -> None:
    """With `needed_calls`, the program is ended once every site has stored that call."""
    for number, site in enumerate(sites):
        state = np.zeros(1, _STATE)
        state["timed"], state["hashed"] = timed, hashed
        state["dense_calls"], state["dense_trail"] = _DENSE_CALLS, DENSE_TRAIL
        state["dense_bytes"], state["sparse_bytes"] = quota.dense, quota.sparse
        state["needed_calls"] = needed_calls.get(site, 0)
        files.write(number, "state", state)
        files.write_outputs(number, site)
        files.reserve(number, "index", 8 * (_DENSE_CALLS + 64) * (len(site.outputs) + 1))
        files.reserve(number, "trail", 8 * 2 * DENSE_TRAIL)
        for output in range(len(site.outputs)):
            files.reserve(number, f"values{output}", quota.sparse + quota.overshoot)


def read_records(files: ProbeFiles, sites: Sequence[Site]) -> dict[Site, SiteRecord]:
    return {site: _read(files, number, site) for number, site in enumerate(sites)}


def _read(files: ProbeFiles, number: int, site: Site) -> SiteRecord:
    state = files.read(number, "state", _STATE)[0]
    observed = int(state["observed"])
    trail_length = min(observed, DENSE_TRAIL) + max(observed - DENSE_TRAIL, 0) // TRAIL_STRIDE
    width = len(site.outputs) + 1
    index = files.read(number, "index", np.uint64, int(state["stored_calls"]) * width)
    paths = [files.path(number, f"values{output}") for output in range(len(site.outputs))]
    stored, starts = {}, [0] * len(paths)
    for call, *ends in index.reshape(-1, width).tolist():
        stored[call] = tuple(
            Stored(path, start, end - start)
            for path, start, end in zip(paths, starts, ends, strict=True)
        )
        starts = ends
    return SiteRecord(
        calls=int(state["calls"]),
        observed=observed,
        values=int(state["values"]),
        several_threads=bool(state["several_threads"]),
        buckets=state["buckets"],
        digests=files.read(number, "outputs", OUTPUT),
        trail=files.read(number, "trail", np.uint64, min(trail_length, 2 * DENSE_TRAIL)),
        stored=stored,
    )
