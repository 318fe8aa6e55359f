"""From the sums of a trace's tallies to metrics. docs/tracing.md says what each one means."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotloop.advice.metrics import Source
from hotloop.analysis.traces.replay import BUCKETS_PER_OCTAVE, TLB, Tallies
from hotloop.machine.model import MEMORY, Machine
from hotloop.workflows.profiling.trace import Trace

Sums = Mapping[str, Any]
"""The `SUMMED` fields, weighted; `guessed`, the open touches that are taken to miss; `remote`."""
Figure = tuple[str, float | str, Source]

_STEPS = {
    "zero_stride_share": ("zero_steps",),
    "unit_stride_share": ("unit_steps",),
    "short_stride_share": ("short_steps",),
    "long_stride_share": ("long_steps",),
    "irregular_share": ("gathers", "chases"),
    "gather_share": ("gathers",),
    "chase_share": ("chases",),
}
_MOSTLY_KNOWN = 0.2
_LEAST_REUSE = 0.1
_LEAST_STRIDE_SHARE, _LISTED_STRIDES = 0.005, 4
_LARGEST_RECORD, _POOR_USE = 1024, 0.75


def misses_of(sums: Sums) -> NDArray[np.float64]:
    return np.asarray(sums["misses"] + sums["guessed"])


def steps_of(sums: Sums) -> float:
    return float(sum(sums[name] for name in {name for own in _STEPS.values() for name in own}))


def figures(sums: Sums, trace: Trace, machine: Machine, threads: int) -> Iterator[Figure]:
    """Those that both a variable and a whole loop have."""
    accesses = sums["accesses"]
    yield "accesses", accesses, "sampled"
    yield "reads", accesses - sums["writes"], "sampled"
    yield "writes", sums["writes"], "sampled"
    yield "accessed_bytes", sums["bytes"], "sampled"
    yield "split_share", sums["splits"] / accesses, "sampled"
    yield "subnormal_share", sums["subnormals"] / accesses, "sampled"
    if steps := steps_of(sums):
        for name, parts in _STEPS.items():
            yield name, sum(sums[part] for part in parts) / steps, "sampled"
    if sums["fetched_bytes"]:
        yield "line_use", sums["used_bytes"] / sums["fetched_bytes"], "simulated"
    if sums["visited_bytes"]:
        yield "line_use_overall", sums["ever_used_bytes"] / sums["visited_bytes"], "sampled"
    if threads > 1:
        yield "false_sharing_share", sums["false_sharing"] / accesses, "estimated"
        yield "true_sharing_share", sums["true_sharing"] / accesses, "estimated"
    if trace.remote_shares is not None:
        yield "remote_share", sums["remote"] / accesses, "estimated"
    yield from _misses(sums, trace, machine)
    yield from _reuse(sums, trace.caches[0].line)
    if (cycles := _cycles(sums, trace, machine)) is not None:
        yield "cycles_per_access", cycles / accesses, "estimated"


def _misses(sums: Sums, trace: Trace, machine: Machine) -> Iterator[Figure]:
    misses, last = misses_of(sums), len(trace.caches) - 1
    levels = {f"l{level + 1}": level for level in range(last + 1)}
    for name, level in (levels | ({"tlb": TLB} if machine.tlb else {})).items():
        is_known = sums["open"][level] <= _MOSTLY_KNOWN * sums["misses"][level]
        source: Source = "simulated" if is_known else "estimated"
        yield f"{name}_misses", misses[level], source
        yield f"{name}_miss_rate", misses[level] / sums["accesses"], source
        if level == last:
            yield "memory_rate", misses[level] / sums["accesses"], source
    for level, name in enumerate(("conflict_share", "l2_conflict_share")[: last + 1]):
        yield name, sums["conflicts"][level] / (misses[level] or 1), "simulated"


def _reuse(sums: Sums, line: int) -> Iterator[Figure]:
    reuses = np.cumsum(sums["reuses"])
    if not (fetches := reuses[-1] + sums["new_lines"]):
        return
    yield "reuse_share", reuses[-1] / fetches, "sampled"
    if reuses[-1] >= _LEAST_REUSE * fetches:
        bucket = int(np.searchsorted(reuses, reuses[-1] / 2))
        lines = round(2 ** ((bucket + 0.5) / BUCKETS_PER_OCTAVE))
        yield "reuse_distance_bytes", lines * line, "sampled"


def _cycles(sums: Sums, trace: Trace, machine: Machine) -> float | None:
    """As if each access waited for the level that serves it, with no overlap and no prefetching."""
    levels = [*(cache.name for cache in trace.caches), MEMORY]
    if machine.clock_ghz is None or not machine.latency_ns.keys() >= {levels[0], MEMORY}:
        return None
    misses = misses_of(sums)
    reaching = [sums["accesses"], *misses[: len(trace.caches)], 0]
    total_ns, latency_ns = 0.0, machine.latency_ns[MEMORY]
    for level in reversed(range(len(levels))):
        latency_ns = machine.latency_ns.get(levels[level], latency_ns)
        total_ns += max(0, reaching[level] - reaching[level + 1]) * latency_ns
    return float(
        total_ns * machine.clock_ghz + misses[TLB] * (machine.latency_cycles.tlb_miss or 0)
    )


def stride_figures(sums: Sums, tallies: Tallies, weights: NDArray[np.float64]) -> Iterator[Figure]:
    sizes = np.rint(tallies["bytes"] / tallies["accesses"]).astype(int)
    element = int(np.bincount(sizes, weights * tallies["accesses"]).argmax())
    yield "element_bytes", element, "sampled"
    counts: Counter[int] = Counter()
    is_repeated = tallies["stride_counts"] > 1
    weighted = (tallies["stride_counts"] * weights[:, None])[is_repeated]
    for stride, count in zip(
        tallies["strides"][is_repeated].tolist(), weighted.tolist(), strict=True
    ):
        counts[stride] += count
    steps = steps_of(sums)
    common = counts.most_common(_LISTED_STRIDES)
    shares = {stride: min(1, n / steps) for stride, n in common if n >= _LEAST_STRIDE_SHARE * steps}
    if shares:
        yield "strides", " ".join(f"{one}:{share:.2f}" for one, share in shares.items()), "sampled"
    stride, share = next(iter(shares.items()), (0, 0))
    is_regular = share * steps > sums["gathers"] + sums["chases"]
    if is_regular:
        yield "stride_bytes", stride, "sampled"
        yield "stride_share", share, "sampled"
    is_wasteful = sums["ever_used_bytes"] < _POOR_USE * sums["visited_bytes"]
    is_field = is_regular and is_wasteful and element < abs(stride) <= _LARGEST_RECORD
    yield "field_stride", float(is_field), "sampled"
