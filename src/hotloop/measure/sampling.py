"""Finds where a program spends its time, by sampling the stacks of its threads."""

import functools
import signal
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from hotloop.measure.program import Executable, Program, RunError
from hotloop.measure.sample_table import SampleTable, read_table
from hotloop.measure.scratch import Mirror
from hotloop.toolchain.symbols import Frame, find_addr2line, locate

WANTED_SAMPLES = 500
RERUN_FOR_S = 1.0

# A loop that became a jump to memcpy would leave no frame to charge.
_UNWINDABLE = ("-fno-optimize-sibling-calls", "-fasynchronous-unwind-tables")
_LIBRARIES = ("-lpthread", "-ldl", "-lrt")
_STATIC = {"-static", "--static", "-static-pie"}

Stack = tuple[Frame, ...]
"""Innermost first, inlined calls included. Files are named as `Mirror.name_of` names them."""


@dataclass(frozen=True)
class Profile:
    wall_s: float
    """Of one run."""
    runs: int
    sample_count: int
    stacks: Mapping[Stack, float]
    """Seconds over all runs. Threads that work at the same time share those seconds."""
    mirror: Mirror

    @property
    def total_weight(self) -> float:
        return sum(self.stacks.values())


def sample(
    program: Program, executable: Executable, environment: Mapping[str, str] = {}
) -> Profile:
    """Runs the program with the sampler linked in; a short program is run several times."""
    find_addr2line()
    try:
        return _profile(program, _with_sampler(program, executable, _UNWINDABLE), environment)
    except RunError as error:
        if error.crash not in (signal.SIGSEGV, signal.SIGBUS):
            raise
    # The crash may be ours: assembly can mislead the unwinder, and deep recursion may need its
    # tail calls. One that comes back without either is the program's own.
    cautious = {**environment, "HOTLOOP_SAMPLER_LEAF_ONLY": "1"}
    return _profile(program, _with_sampler(program, executable, ()), cautious)


def _with_sampler(program: Program, executable: Executable, flags: tuple[str, ...]) -> Executable:
    text = (resources.files("hotloop.measure") / "native" / "sampler.c").read_bytes()
    if _STATIC.intersection((*program.compiler.command, *program.flags, *executable.flags)):
        text = b"#define HOTLOOP_STATIC\n" + text
        flags += ("-Wl,--wrap=pthread_create",)
    source = program.temporary("sampler") / "sampler.c"
    source.write_bytes(text)
    return program.build(
        executable.edits, (*executable.flags, *flags, *_LIBRARIES), (*executable.support, source)
    )


def _profile(program: Program, executable: Executable, environment: Mapping[str, str]) -> Profile:
    path = program.temporary("samples") / "table"
    path.touch()
    deadline = time.monotonic() + RERUN_FOR_S
    times = []
    while True:
        run = program.run(executable, {**environment, "HOTLOOP_SAMPLES": str(path)})
        table = read_table(path)
        times.append(run.wall_s - table.setup_s)
        if table.count >= WANTED_SAMPLES or time.monotonic() + times[-1] > deadline:
            break
    stacks = _source_stacks(table, executable.path, program.mirror)
    return Profile(statistics.median(times), len(times), table.count, stacks, program.mirror)


def _source_stacks(table: SampleTable, executable: Path, mirror: Mirror) -> dict[Stack, float]:
    name_of = functools.cache(mirror.name_of)
    addresses = {address for raw in table.weights for address in raw.addresses}
    calls = {
        address: tuple(frame._replace(file=name_of(frame.file)) for frame in frames)
        for address, frames in locate(executable, addresses).items()
    }
    stacks: defaultdict[Stack, float] = defaultdict(float)
    workers: Counter[Stack] = Counter()
    callers: defaultdict[tuple[str, Path], Counter[Stack]] = defaultdict(Counter)
    for raw, weight_ns in table.weights.items():
        stack: Stack = ()
        for frames in filter(None, (calls[address] for address in reversed(raw.addresses))):
            if not raw.on_worker:
                callers[frames[-1].function, frames[-1].file][stack] += weight_ns
            stack = frames + stack
        if not raw.on_worker:
            stacks[stack] += weight_ns / 1e9
        elif stack:  # Otherwise idle, in an OpenMP run-time that was linked statically.
            workers[stack] += weight_ns
    # A worker's stack ends at its parallel region. The main thread ran the same region, and its
    # samples tell from where.
    for stack, weight_ns in workers.items():
        contexts = callers[stack[-1].function, stack[-1].file] or Counter({(): 1})
        whole = contexts.total()
        for context, part in contexts.items():
            stacks[stack + context] += weight_ns / 1e9 * part / whole
    return dict(stacks)
