"""Local cycles per instruction: an upper bound on what each cause can cost a piece of code.

Each event is charged its whole latency, as if the processor overlapped nothing. So a small bound
rules a cause out, and a large one only makes it a suspect.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from hotloop.machine.model import MEMORY, Machine

Rates = Mapping[str, float]
"""Events per instruction, by name. Those that are unknown are left out."""

CAUSES = ("data", "fetch", "data_tlb", "fetch_tlb", "branch", "fp")


def level_names(machine: Machine) -> list[str]:
    """The caches that have a latency, nearest first."""
    return [level for level in ("L1", "L2", "L3") if level in machine.latency_ns]


def miss_names(machine: Machine) -> list[str]:
    return [f"{level.lower()}_misses" for level in level_names(machine)]


def rates_of(counts: Mapping[str, float], machine: Machine) -> dict[str, float]:
    """From the counts of hardware events. Empty without instructions."""
    if not (instructions := counts.get("instructions")):
        return {}
    rates = {name: count / instructions for name, count in counts.items()}
    # What reaches the last level has missed the one before it.
    for event, name in zip(
        ("last_level_misses", "last_level_accesses"), reversed(miss_names(machine)), strict=False
    ):
        if event in rates:
            rates.setdefault(name, rates[event])
    return rates


def upper_bounds(rates: Rates, machine: Machine) -> dict[str, float]:
    """By name in `CAUSES`. One whose events or latencies are unknown is left out."""
    cycles = machine.latency_cycles
    misses = [rates.get(name) for name in miss_names(machine)]
    # A fetch that misses L1 is taken to hit the next level: hot code fits in it.
    fetches = [rates.get("fetches"), rates.get("fetch_misses"), *[0.0] * (len(misses) - 1)]
    quick = [one for one in (cycles.add, cycles.multiply, cycles.fma) if one]
    bounds = {
        "data": _through_levels([rates.get("accesses"), *misses], machine),
        "fetch": _through_levels(fetches, machine),
        "data_tlb": _charged(rates, tlb_misses=cycles.tlb_miss),
        "fetch_tlb": _charged(rates, fetch_tlb_misses=cycles.tlb_miss),
        "branch": _charged(rates, branches=cycles.branch, mispredictions=cycles.misprediction),
        "fp": _charged(
            rates, fast_fp=max(quick, default=None), divides=cycles.divide, roots=cycles.sqrt
        ),
    }
    return {cause: bound for cause, bound in bounds.items() if bound is not None}


def _charged(rates: Rates, **latencies: float | None) -> float | None:
    total = 0.0
    for event, latency in latencies.items():
        if event not in rates or (rates[event] and latency is None):
            return None
        total += rates[event] * (latency or 0)
    return total


def _through_levels(arriving: Sequence[float | None], machine: Machine) -> float | None:
    """`arriving` is what reaches each level, memory last. A level between may be unknown."""
    levels = [*level_names(machine), MEMORY]
    if len(levels) < 2 or MEMORY not in machine.latency_ns or machine.clock_ghz is None:
        return None
    if arriving[0] is None or arriving[1] is None or arriving[-1] is None:
        return None
    known = [arriving[0]]
    for count in arriving[1:]:
        # Counters also see prefetches, so they may give a level more than the one before it.
        known.append(known[-1] if count is None else min(count, known[-1]))
    hits = [reached - missed for reached, missed in pairwise([*known, 0.0])]
    nanoseconds = (machine.latency_ns[level] for level in levels)
    return machine.clock_ghz * sum(n * ns for n, ns in zip(hits, nanoseconds, strict=True))
