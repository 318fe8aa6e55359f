"""A made-up machine with round figures, for the tests of everything that takes one."""

from hotloop.machine.caches import Cache
from hotloop.machine.model import Ceilings, Latencies, Machine, NumaNode

QUAD = Machine(
    name="Quad [x] $a_1$",
    cores=4,
    threads_per_core=2,
    sockets=2,
    numa_nodes=(NumaNode(0, (0, 1), 8 << 30, (10, 21)), NumaNode(1, (2, 3), None, (21, 10))),
    vector_bytes=32,
    has_fma=True,
    caches=(
        Cache("L1", 32 << 10, 8, 64),
        Cache("L2", 1 << 20, 16, 64),
        Cache("L3", 8 << 20, 16, 64, shared_by=2),
    ),
    tlb=Cache("TLB", 1024 * 4096, 8, 4096),
    clock_ghz=2.5,
    peak_gflops=160,
    ceilings_gflops=Ceilings(no_fma=80, no_simd=40, no_simd_no_fma=20, one_core=48),
    bandwidth_gbs={"L1": 640, "L2": 320, "L3": 100, "memory": 20},
    one_core_bandwidth_gbs={"L1": 160, "L2": 80, "L3": 30, "memory": 8},
    stream_triad_gbs=15,
    latency_ns={"L1": 1.6, "L2": 5.6, "L3": 20, "memory": 80},
    latency_cycles=Latencies(4, 4, 4, 14, 18, 1, 16, 30),
    measured_at="2024-05-06T07:08:09+00:00",
)
