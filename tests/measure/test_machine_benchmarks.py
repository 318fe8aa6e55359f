"""The plan, the build and the arithmetic of the micro-benchmarks. Nothing here judges a time."""

import re
import subprocess
from dataclasses import replace
from importlib import resources

import pytest

from hotloop import InputError
from hotloop.machine.caches import Cache
from hotloop.machine.host import Host
from hotloop.machine.model import Latencies
from hotloop.machine.topology import Topology, describe_topology
from hotloop.measure.machine.bench import Readings, build_flags, run_jobs
from hotloop.measure.machine.figures import to_machine
from hotloop.measure.machine.jobs import Job, plan_jobs
from hotloop.report import MachineReport
from hotloop.toolchain.compiler import find_c_compiler
from sample_machines import QUAD

PAGE, GIB = 4096, 1 << 30
KERNELS = resources.files("hotloop.measure.machine") / "native" / "kernels.c"
FOUR_CORES = Topology(
    host=Host(4, 32, 16, None, None, None, "Quad"),
    architecture="x86_64",
    cpus=(0, 1, 2, 3),
    threads_per_core=1,
    sockets=1,
    numa_nodes=(),
    has_fma=True,
    caches=QUAD.caches,
    guessed=(),
)


def test_each_sweep_overflows_the_level_before_and_fits_its_own():
    jobs = plan_jobs(FOUR_CORES, 64 * GIB, PAGE)
    assert jobs["all L1"].bytes < 32 << 10 < jobs["all L2"].bytes < 1 << 20
    assert 1 << 20 < jobs["all L3"].bytes < 4 << 20
    assert (jobs["all memory"].threads, jobs["one memory"].threads) == (4, 1)


def test_the_memory_sweep_outgrows_huge_caches():
    caches = (*QUAD.caches[:2], Cache("L3", GIB // 2, 16, 64, shared_by=2))
    jobs = plan_jobs(replace(FOUR_CORES, caches=caches), None, PAGE)
    assert 4 * jobs["all memory"].bytes >= 4 * GIB
    assert jobs["latency memory"].bytes >= 2 * GIB


@pytest.mark.parametrize("memory", [GIB // 8, GIB // 2, GIB, 4 * GIB])
def test_the_plan_leaves_memory_free(memory):
    jobs = plan_jobs(FOUR_CORES, memory, PAGE).values()
    chains = sum(job.bytes for job in jobs if job.kernel == "chase")
    arrays = sum(
        max(job.bytes for job in jobs if job.kernel == "load" and job.threads > thread)
        for thread in range(4)
    )
    assert chains + arrays <= 0.7 * memory


def machine_from(topology, rates, memory=None, share=1.0, tlb=(None, None)):
    rates = dict.fromkeys(plan_jobs(topology, memory, PAGE), 1e9) | rates
    return to_machine(topology, Readings(rates, share, *tlb), PAGE)


def test_rates_become_figures():
    cycles = {"cycle": 1, "add": 3, "multiply": 4, "fma": 5, "divide": 13, "add_and_root": 23}
    cycles |= {"taken_branch": 2, "steady_branch": 1, "random_branch": 9, "pages": 70, "lines": 30}
    rates = {job: 2e9 / count for job, count in cycles.items()}
    rates |= {"peak": 128e9, "no_fma": 64e9, "all memory": 30e9, "latency memory": 1e7}
    machine = machine_from(FOUR_CORES, rates, tlb=(2048, 8))
    assert machine.latency_cycles == Latencies(3, 4, 5, 13, 20, 2, 16, 40)
    assert (machine.clock_ghz, machine.peak_gflops, machine.ceilings_gflops.no_fma) == (2, 128, 64)
    assert (machine.bandwidth_gbs["memory"], machine.latency_ns["memory"]) == (30, 100)
    assert (machine.tlb, machine.notes) == (Cache("TLB", 8 << 20, 8, PAGE), ())


def test_noise_gives_no_ceiling_above_the_peak_and_no_negative_latency():
    machine = machine_from(FOUR_CORES, {"peak": 99e9, "no_fma": 100e9, "pages": 2e9})
    assert (machine.peak_gflops, machine.latency_cycles.tlb_miss) == (100, None)


def test_what_could_not_be_measured_is_unknown_with_a_reason():
    bare = replace(FOUR_CORES, caches=(), has_fma=False)
    machine = machine_from(bare, {}, memory=GIB // 8, share=0.4)
    assert (machine.bandwidth_gbs, machine.latency_cycles.fma, machine.tlb) == ({}, None, None)
    assert machine.disturbed
    assert re.search("took 60%.*caches.*Too little memory", " ".join(machine.notes))


def test_a_hypervisor_s_impossible_cache_still_gives_a_report():
    odd = replace(FOUR_CORES, caches=(Cache("L1", 32 << 10, 11, 64),))
    assert MachineReport.of(machine_from(odd, {})).caches[0].size == 46 * 11 * 64


def test_every_kernel_builds_and_runs_here():
    here = replace(describe_topology(), caches=QUAD.caches)
    planned = plan_jobs(here, None, PAGE).items()
    jobs = {name: replace(job, bytes=min(job.bytes, 5 << 20), slice_us=1) for name, job in planned}
    readings = run_jobs(jobs, here, find_c_compiler(), seconds=0)
    assert readings.rates.keys() == jobs.keys()
    assert all(0 < rate < float("inf") for rate in readings.rates.values())


def test_a_failure_says_why_and_what_else_to_do():
    with pytest.raises(InputError, match=r"(?s)absent: Invalid argument.*data sheet"):
        run_jobs({"one": Job("absent")}, describe_topology(), find_c_compiler(), seconds=0)


def assembly(compiler, topology, *flags):
    command = [compiler, *flags, *build_flags(topology), "-Wall", "-Wextra", "-Werror", "-S"]
    text = subprocess.check_output([*command, KERNELS, "-o", "-"], text=True)
    parts = re.split(r"^([a-z_]+):", text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
@pytest.mark.parametrize(("width", "registers", "name"), [(32, 16, "ymm"), (64, 32, "zmm")])
def test_compilers_keep_the_instructions_that_are_counted(compiler, width, registers, name):
    host = replace(FOUR_CORES.host, vector_bytes=width, vector_registers=registers)
    code = assembly(compiler, replace(FOUR_CORES, host=host))
    steps = 4 * (24 if registers == 32 else 14)

    def count(kernel, pattern):
        return len(re.findall(pattern, code[kernel]))

    assert count("simd_fma", rf"vfmadd\d+pd\s+%{name}") == steps
    assert count("scalar_fma", r"vfmadd\d+sd\s+%xmm") == steps
    assert count("simd", rf"vmulpd\s+%{name}") == count("scalar", r"vmulsd\s+%xmm") == steps // 2
    assert count("simd", "vfmadd") == 0
    assert count("load", rf"\(%\w+(,%\w+)?\), %{name}") == 8


def test_the_kernels_are_vectors_on_arm_too():
    host = replace(FOUR_CORES.host, vector_bytes=16, vector_registers=32)
    arm = replace(FOUR_CORES, host=host, architecture="aarch64")
    code = assembly("clang-19", arm, "--target=aarch64-linux-gnu", "-ffreestanding")
    assert len(re.findall(r"fmla\s+v\d+\.2d", code["simd_fma"])) == 4 * 24
