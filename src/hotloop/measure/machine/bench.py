"""Builds the kernels in native/ with the user's compiler, and runs them."""

import signal
import tempfile
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from importlib import resources
from pathlib import Path

from hotloop.errors import InputError
from hotloop.machine.topology import Topology
from hotloop.measure.machine.jobs import Job
from hotloop.toolchain.compiler import Compiler
from hotloop.toolchain.process import Finished, run_process

_SOURCES = ("driver.c", "kernels.c", "tlb.c")
_FLAGS = (
    *("-O2", "-std=gnu11", "-pthread", "-fno-fast-math", "-ffp-contract=fast", "-fno-math-errno"),
    *("-fno-tree-vectorize", "-fno-tree-slp-vectorize"),
)
_X86_FLAGS = {16: ["-msse2"], 32: ["-mavx"], 64: ["-mavx512f"]}
_TIMEOUT_S = 300
_LINES_SHOWN = 8


@dataclass(frozen=True)
class Readings:
    rates: Mapping[str, float]
    """For each job, its flops, bytes or steps per second."""
    running_share: float
    """How much of the time our threads had their cores."""
    tlb_entries: int | None
    tlb_ways: int | None


def run_jobs(
    jobs: Mapping[str, Job], topology: Topology, compiler: Compiler, seconds: float
) -> Readings:
    """Repeats the jobs in turns for `seconds`, and runs each at least once."""
    orders = "".join(" ".join(map(str, astuple(job))) + "\n" for job in jobs.values())
    with tempfile.TemporaryDirectory(prefix="hotloop-machine-") as folder:
        program = Path(folder, "bench")
        sources = [str(resources.files(__package__) / "native" / name) for name in _SOURCES]
        build = [*compiler.command, *build_flags(topology), *sources, "-o", str(program), "-lm"]
        built = run_process(build, timeout_s=_TIMEOUT_S)
        _check(built, f"{compiler.command[0]} could not build them (name gcc or clang in CC)")
        command = [str(program), str(seconds), *map(str, topology.cpus)]
        ran = run_process(command, stdin=orders.encode(), timeout_s=seconds + _TIMEOUT_S)
    _check(ran, "they did not finish")
    *rates, share, entries, ways = map(float, ran.stdout.split())
    by_name = dict(zip(jobs, rates, strict=True))
    return Readings(by_name, share, int(entries) or None, int(ways) or None)


def build_flags(topology: Topology) -> list[str]:
    """Not -march=native, with which compilers prefer narrower vectors than the widest."""
    width, registers = topology.host.vector_bytes, topology.host.vector_registers
    flags = [*_FLAGS, f"-DVECTOR_BYTES={width}", f"-DREGISTERS={registers}"]
    if topology.is_x86:
        return flags + _X86_FLAGS[width] + ["-mfma"] * topology.has_fma
    if topology.architecture.startswith("aarch64") and width > 16:
        return [*flags, "-march=armv8.2-a+sve", f"-msve-vector-bits={8 * width}"]
    return flags


def _check(finished: Finished, problem: str) -> None:
    if finished.succeeded:
        return
    if finished.stopped:
        cause = f"stopped after {finished.wall_s:.0f} s"
    elif finished.status < 0:
        cause = f"ended by a signal: {signal.strsignal(-finished.status)}"
    else:
        cause = "\n".join(finished.stderr.decode(errors="replace").splitlines()[:_LINES_SHOWN])
    raise InputError(
        f"cannot measure this machine with hotloop's benchmarks: {problem}:\n{cause}\n"
        "A saved machine or a data sheet can stand in: see `hotloop machine --help`."
    )
