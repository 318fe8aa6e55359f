"""Estimates how much of a code's time each array makes it wait for memory.

Latencies alone overstate that several times: streams are prefetched, and other misses overlap
unless each address comes from the load before. The measured time bounds the sum.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from hotloop.advice.metrics import Metric, Values
from hotloop.machine.model import DOUBLE_BYTES, LEVELS, Machine

_USUAL_LATENCY = dict(zip(LEVELS, (4.0, 14.0, 45.0, 300.0), strict=True))
_USUAL_TLB_CYCLES = 40.0
_MISS_RATES = ("l1_miss_rate", "l2_miss_rate", "memory_rate")
_STREAMED = (1.5, 2.5, 8.0)
"""Cycles that a prefetched line adds for each level that it misses."""
_OVERLAPPED_MISSES, _OVERLAPPED_WALKS = 4, 2
_CYCLES_PER_INSTRUCTION = 0.25
_CYCLES_PER_ACCESS = 0.6
_MODEL_SLACK = 1.5


class _Cycles(NamedTuple):
    """For each access of the whole code."""

    near: float
    far: float
    tlb: float


def waiting_metrics(values: Values, machine: Machine) -> Iterator[Metric]:
    """`wait_share` in all, `far_wait_share` for what lies beyond L2, and `tlb_wait_share`."""
    costs = {name: _cycles(values, name, machine) for name in values.by_variable("access_share")}
    if not costs:
        return
    costs[""] = _Cycles(*map(sum, zip(*costs.values(), strict=True)))
    total = sum(costs[""])
    scale = _waiting(values, total) / total if total else 0.0
    for variable, cost in costs.items():
        yield Metric("wait_share", scale * sum(cost), "estimated", variable)
        yield Metric("far_wait_share", scale * (cost.far + cost.tlb), "estimated", variable)
        yield Metric("tlb_wait_share", scale * cost.tlb, "estimated", variable)


def _cycles(values: Values, variable: str, machine: Machine) -> _Cycles:
    rates = [values[name, variable] for name in _MISS_RATES]
    scattered = values["irregular_share", variable]
    # The prefetchers follow steps of a few lines.
    if abs(values["stride_bytes", variable]) >= 256 or not values.has("stride_bytes", variable):
        scattered += values["long_stride_share", variable]
    exposed = min(1.0, scattered / rates[0]) if rates[0] else 0.0
    chased = min(1.0, 2 * values["chase_share", variable] / scattered) if scattered else 0.0
    unhidden = exposed * (chased + (1 - chased) / _OVERLAPPED_MISSES)
    steps = (further - nearer for nearer, further in pairwise(_latencies(machine)))
    near, *far = (
        rate * max(streamed, unhidden * step)
        for rate, streamed, step in zip(rates, _STREAMED, steps, strict=True)
    )
    walk = machine.latency_cycles.tlb_miss or _USUAL_TLB_CYCLES
    tlb = values["tlb_miss_rate", variable] * walk * max(unhidden, 1 / _OVERLAPPED_WALKS)
    share = values["access_share", variable]
    return _Cycles(near * share, sum(far) * share, tlb * share)


def _latencies(machine: Machine) -> list[float]:
    clock, known = machine.clock_ghz, machine.latency_ns
    return [known[at] * clock if clock and at in known else _USUAL_LATENCY[at] for at in LEVELS]


def _waiting(values: Values, cycles_per_access: float) -> float:
    own, lcpi = 1 - values["library_share"], values["lcpi"]
    if not lcpi:
        return own * cycles_per_access / (cycles_per_access + _CYCLES_PER_ACCESS)
    lanes = values["vector_bytes"] / (values["fp_bytes"] or DOUBLE_BYTES) * values["packed_share"]
    moves = max(0.05, values["load_share"] + values["store_share"] - values["stack_share"])
    modelled = _MODEL_SLACK * cycles_per_access * moves * max(1.0, lanes)
    return max(0.0, min(modelled / lcpi, own - _CYCLES_PER_INSTRUCTION / lcpi))
