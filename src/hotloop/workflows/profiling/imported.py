"""The assessment of whole runs that `perf stat` counted, perhaps on another machine."""

from collections.abc import Mapping, Sequence
from typing import Any

from hotloop.analysis.lcpi import rates_of, upper_bounds
from hotloop.machine.model import Machine
from hotloop.measure.perf_stat import PerfRun
from hotloop.report import Origin
from hotloop.report.profile import CountedRun, LcpiReport

_SLOTS = ("retiring", "bad_speculation", "front_end", "back_end")


def counted_runs(runs: Sequence[PerfRun], machine: Machine) -> list[CountedRun]:
    return [_counted_run(run, machine) for run in runs]


def _counted_run(run: PerfRun, machine: Machine) -> CountedRun:
    counts = run.counts
    rates = rates_of(counts, machine)
    bounds = upper_bounds(rates, machine)
    slots = sum(counts[name] for name in _SLOTS) if counts.keys() >= set(_SLOTS) else 0
    shares: dict[str, Any] = {name: counts[name] / slots for name in _SLOTS if slots}
    cpus = counts["cpu_s"] / run.elapsed_s if run.elapsed_s and "cpu_s" in counts else run.cpus
    return CountedRun(
        command=run.command,
        events=run.events,
        elapsed_s=run.elapsed_s,
        cpus=cpus,
        least_running=run.least_running,
        instructions_per_cycle=_ratio(counts, "instructions", "cycles"),
        l1_miss_rate=_ratio(counts, "l1_misses", "accesses"),
        misprediction_rate=_ratio(counts, "mispredictions", "branches"),
        lcpi=LcpiReport(
            overall=rates.get("cycles"),
            sources={"overall": Origin.MEASURED, **dict.fromkeys(bounds, Origin.FORMULA)},
            **bounds,
        ),
        **shares,
    )


def _ratio(counts: Mapping[str, float], part: str, whole: str) -> float | None:
    return counts[part] / counts[whole] if part in counts and counts.get(whole) else None
