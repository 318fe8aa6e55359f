"""Finds where a program spends its time, by sampling the stacks of its threads."""

import signal
import statistics
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hotloop.measure.clock import CLOCK_SUPPORT
from hotloop.measure.counters import Event, events_environment
from hotloop.measure.mpi import RankProfile, room_for
from hotloop.measure.probe_files import native_file
from hotloop.measure.program import Executable, Program, Run, RunError
from hotloop.measure.running import (
    forget_clock,
    goes_by_clock,
    run_deciding,
    run_first,
    unexplained_readings,
)
from hotloop.measure.sample_table import SampleTable, read_tables
from hotloop.measure.scratch import Mirror
from hotloop.measure.stacks import Locator, Point, Stack, is_users
from hotloop.toolchain.symbols import find_addr2line

__all__ = ["Profile", "Stack", "sample"]

_LEAST_FILE_SHARE = 0.001
WANTED_SAMPLES = 500
RERUN_FOR_S = 1.0
# A minute on the fast clock, and a start. A longer run is not repeated only to learn whether it
# goes by the clock: the next one that is needed anyway will tell.
_BRIEF_S = 4.0
# Dear even for a virtual machine. System time beyond this has another cause, such as files.
_FAULT_S = 5e-6

# A loop that became a jump to memcpy would leave no frame to charge.
UNWINDABLE = ("-fno-optimize-sibling-calls", "-fasynchronous-unwind-tables")
_LIBRARIES = ("-lpthread", "-ldl", "-lrt")
_STATIC = {"-static", "--static", "-static-pie"}


@dataclass(frozen=True)
class Profile:
    wall_s: float
    """Of one run."""
    runs: int
    sample_count: int
    stacks: Mapping[Stack, float]
    """Seconds over all runs. Threads and ranks that work at the same time share those seconds."""
    mirror: Mirror
    ranks: tuple[RankProfile, ...] = ()
    """Empty without MPI."""
    allocation_share: float = 0.0
    """In the allocator, and in page faults on memory that was given back and taken again."""
    goes_by_clock: bool = False
    """For a run of more than a few seconds, only the survey tells."""
    points: Sequence[Point] = ()

    @property
    def total_weight(self) -> float:
        return sum(self.stacks.values())

    def files(self) -> Mapping[Path, float]:
        """The user's files, each with the share of the run in which it is on the stack."""
        seconds: defaultdict[Path, float] = defaultdict(float)
        for stack, weight in self.stacks.items():
            for file in {frame.file for frame in stack}:
                seconds[file] += weight
        whole = self.total_weight
        return {
            file: min(1.0, seconds[file] / whole)
            for file in sorted(seconds, key=lambda file: (-seconds[file], file))
            if is_users(file, self.mirror)
        }

    def files_worth_reading(self) -> list[Path]:
        return [path for path, share in self.files().items() if share >= _LEAST_FILE_SHARE]


def sample(
    program: Program,
    executable: Executable,
    environment: Mapping[str, str] = {},
    events: Mapping[str, Event] = {},
    settles_clock: bool = True,
) -> Profile:
    """Runs the program with the sampler linked in; a short program is run several times.

    A program that goes by the clock is left set up so that all later runs do the same work.
    Without `settles_clock`, no run is spent on that. `events` are counted where the kernel can.
    """
    find_addr2line()
    threads = environment.get("OMP_NUM_THREADS", "1")
    environment = {**room_for(int(threads) if threads.isdigit() else 1), **environment}
    environment |= events_environment(events)
    try:
        sampled = build_following_threads(program, executable, "sampler", UNWINDABLE, CLOCK_SUPPORT)
        return _profile(program, sampled, environment, list(events), settles_clock)
    except RunError as error:
        if error.crash not in (signal.SIGSEGV, signal.SIGBUS):
            raise
    # The crash may be ours: deep recursion may need its tail calls, and the unwinder more stack.
    # One that comes back without either is the program's own.
    cautious = {**environment, "HOTLOOP_SAMPLER_LEAF_ONLY": "1"}
    sampled = build_following_threads(program, executable, "sampler", (), ())
    return _profile(program, sampled, cautious, list(events), settles_clock)


def build_following_threads(
    program: Program,
    executable: Executable,
    name: str,
    flags: tuple[str, ...],
    support: Sequence[Path],
) -> Executable:
    """With a file of ours that includes launch.h."""
    if _STATIC.intersection((*program.compiler.command, *program.flags, *executable.flags)):
        name += "_static"
        flags += ("-Wl,--wrap=pthread_create",)
    return program.build(
        executable.edits,
        (*(one for one in executable.flags if one not in UNWINDABLE), *flags, *_LIBRARIES),
        (*executable.support, native_file(f"{name}.c"), *support),
    )


def _profile(
    program: Program,
    executable: Executable,
    environment: Mapping[str, str],
    events: Sequence[str],
    settles_clock: bool,
) -> Profile:
    folder = program.temporary("samples")
    variables = {**environment, "HOTLOOP_SAMPLES": str(folder)}
    times: list[float] = []

    def start_afresh() -> Mapping[str, str]:
        times.clear()
        for path in folder.iterdir():
            path.unlink()
        return variables

    def is_enough_after(run: Run) -> bool:
        tables = read_tables(folder).values()
        times.append(run.wall_s - max((table.setup_s for table in tables), default=0))
        count = sum(table.count for table in tables)
        return count >= WANTED_SAMPLES or time.monotonic() + times[-1] > deadline

    forget_clock(program)
    deadline = time.monotonic() + RERUN_FOR_S
    is_enough = is_enough_after(run_first(program, executable, start_afresh))
    readings = unexplained_readings(program)
    # Two readings are nearly always a stopwatch around the whole.
    if readings and (not is_enough or (settles_clock and readings > 2 and times[0] < _BRIEF_S)):
        is_enough = is_enough_after(run_deciding(program, executable, start_afresh))
    while not is_enough:
        is_enough = is_enough_after(run_deciding(program, executable, lambda: variables))
    return _summary(program, executable, read_tables(folder), times, events)


def _summary(
    program: Program,
    executable: Executable,
    tables: Mapping[int, SampleTable],
    times: Sequence[float],
    events: Sequence[str],
) -> Profile:
    locator = Locator(tables.values(), executable, program.mirror)
    stacks: defaultdict[Stack, float] = defaultdict(float)
    for table in tables.values():
        for stack, seconds in locator.stacks(table).items():
            stacks[stack] += seconds / len(tables)
    whole_s = sum(stacks.values()) * len(tables)
    ranks = tuple(locator.rank_profile(rank, table, len(times)) for rank, table in tables.items())
    return Profile(
        wall_s=statistics.median(times),
        runs=len(times),
        sample_count=sum(table.count for table in tables.values()),
        stacks=dict(stacks),
        mirror=program.mirror,
        ranks=ranks if len(ranks) > 1 or any(rank.mpi_s for rank in ranks) else (),
        allocation_share=min(1.0, sum(map(_allocation_s, tables.values())) / (whole_s or 1)),
        goes_by_clock=goes_by_clock(program),
        points=[
            point
            for rank, table in tables.items()
            for point in locator.points(rank, table, len(times), events)
        ],
    )


def _allocation_s(table: SampleTable) -> float:
    inside = (ns for raw, ns in table.weights.items() if raw.in_allocator and not raw.mpi_function)
    return sum(inside) / 1e9 + min(table.system_s, table.faults * _FAULT_S)
