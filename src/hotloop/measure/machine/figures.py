"""From the rates of the kernels to the figures of a machine."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from hotloop.machine.caches import USUAL_LINE, USUAL_WAYS, Cache
from hotloop.machine.model import LEVELS, MEMORY, Ceilings, Latencies, Machine
from hotloop.machine.topology import Topology
from hotloop.measure.machine.bench import Readings

_GIGA = 1e9
_UNDISTURBED_SHARE = 0.8


def to_machine(topology: Topology, readings: Readings, page: int) -> Machine:
    giga = {name: _rounded(rate / _GIGA) for name, rate in readings.rates.items()}
    # Where two of these are really the same, noise must not put a ceiling above the peak.
    peak = max(giga["peak"], giga["no_fma"], giga["one_core"])
    alone = _by_level(giga, "one")
    together = {
        level: max(rate, alone.get(level, 0)) for level, rate in _by_level(giga, "all").items()
    }
    steps = _by_level(readings.rates, "latency")
    entries, ways = readings.tlb_entries, readings.tlb_ways
    return Machine(
        name=topology.host.cpu_name,
        cores=len(topology.cpus),
        threads_per_core=topology.threads_per_core,
        sockets=topology.sockets,
        numa_nodes=topology.numa_nodes,
        vector_bytes=topology.host.vector_bytes,
        has_fma=topology.has_fma,
        caches=tuple(_whole_sets(cache) for cache in topology.caches),
        tlb=_whole_sets(Cache("TLB", entries * page, ways, page)) if entries and ways else None,
        clock_ghz=giga["cycle"],
        peak_gflops=peak,
        ceilings_gflops=Ceilings(
            no_fma=giga["no_fma"],
            no_simd=min(max(giga["no_simd"], giga["no_simd_no_fma"]), peak),
            no_simd_no_fma=min(giga["no_simd_no_fma"], giga["no_fma"]),
            one_core=peak if len(topology.cpus) == 1 else giga["one_core"],
        ),
        bandwidth_gbs=together,
        one_core_bandwidth_gbs=together if len(topology.cpus) == 1 else alone,
        stream_triad_gbs=giga.get("triad"),
        latency_ns={level: _rounded(_GIGA / rate) for level, rate in steps.items()},
        latency_cycles=_latencies(readings.rates),
        measured_at=datetime.now(UTC).isoformat(timespec="seconds"),
        disturbed=readings.running_share < _UNDISTURBED_SHARE,
        notes=tuple(_notes(topology, readings)),
    )


def _by_level(rates: Mapping[str, float], kind: str) -> dict[str, float]:
    return {level: rates[f"{kind} {level}"] for level in LEVELS if f"{kind} {level}" in rates}


def _latencies(rates: Mapping[str, float]) -> Latencies:
    def cycles(job: str, less: str | None = None, times: int = 1) -> float | None:
        if job not in rates:
            return None
        value = times * rates["cycle"] * (1 / rates[job] - (1 / rates[less] if less else 0))
        return _rounded(value) if value > 0 else None

    return Latencies(
        add=cycles("add"),
        multiply=cycles("multiply"),
        fma=cycles("fma"),
        divide=cycles("divide"),
        sqrt=cycles("add_and_root", less="add"),
        branch=cycles("taken_branch"),
        # Half of all random branches are guessed right.
        misprediction=cycles("random_branch", less="steady_branch", times=2),
        tlb_miss=cycles("pages", less="lines"),
    )


def _whole_sets(cache: Cache) -> Cache:
    """Hypervisors make up shapes, and not all of them add up."""
    ways = min(cache.ways, cache.lines)
    size = cache.size - cache.size % (ways * cache.line)
    return Cache(cache.name, size, ways, cache.line, cache.shared_by)


def _notes(topology: Topology, readings: Readings) -> Iterator[str]:
    if readings.running_share < _UNDISTURBED_SHARE:
        yield (
            f"Other programs took {1 - readings.running_share:.0%} of the cores' time, so the "
            "rates may be too low. Run `hotloop machine` again when the machine is idle."
        )
    if not topology.caches:
        yield "Linux does not describe this machine's caches, so they were not measured."
    if topology.guessed:
        yield (
            f"Linux does not give the whole shape of {', '.join(topology.guessed)}. What it "
            f"leaves out is taken to be {USUAL_WAYS} ways and lines of {USUAL_LINE} bytes."
        )
    if f"all {MEMORY}" not in readings.rates:
        yield "Too little memory is free to get beyond the caches, so its bandwidth is unknown."


def _rounded(value: float) -> float:
    """Further digits are noise."""
    return float(f"{value:.4g}")
