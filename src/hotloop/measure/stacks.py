"""Turns the sampler's addresses into stacks of source lines, and into calls of MPI."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise, product
from pathlib import Path
from typing import NamedTuple

from hotloop.measure.mpi import UNKNOWN_CALL, MpiCall, RankProfile, call_named_by, call_written_at
from hotloop.measure.program import Executable
from hotloop.measure.sample_table import Place, RawStack, SampleTable
from hotloop.measure.scratch import Mirror
from hotloop.toolchain.elf import exported_functions
from hotloop.toolchain.symbols import Frame, locate

Stack = tuple[Frame, ...]
"""Innermost first, inlined calls included. Files are named as `Mirror.name_of` names them."""

OUTLINED = re.compile(r"\._omp_fn|\.omp_outlined")
"""In the name of the function that a compiler makes of a parallel region."""


class Point(NamedTuple):
    """What one stack used in one run, down to the instruction."""

    place: Place
    """The innermost one that has source lines."""
    stack: Stack
    depth: int
    """How many of the frames belong to `place`."""
    is_call: bool
    """Whether the time went to a library that the instruction calls."""
    cpu_s: float
    thread_s: Mapping[tuple[int, int], float]
    """By rank and thread."""
    events: Mapping[str, float]
    system_s: float = 0.0
    """The part of `cpu_s` in the kernel. Like `faults`, it holds only when summed over many."""
    faults: float = 0.0


def is_users(file: Path, mirror: Mirror) -> bool:
    """As opposed to the compiler's and the system's headers."""
    if file.is_absolute():
        return mirror.copy_of(file).exists()
    return not file.name.startswith("<")


class Locator:
    def __init__(self, tables: Iterable[SampleTable], executable: Executable, mirror: Mirror):
        self._mirror = mirror
        self._kept = functools.cache(lambda image: _kept_copy(image, executable))
        self._exported = functools.cache(exported_functions)
        addresses = defaultdict(set)
        for place in (p for table in tables for raw in table.usage for p in raw.places):
            addresses[place.image].add(place.address)
        name_of = functools.cache(mirror.name_of)
        self._frames = {
            Place(image, address): tuple(one._replace(file=name_of(one.file)) for one in frames)
            for image, inside in addresses.items()
            for address, frames in locate(self._kept(image), inside).items()
        }

    def stacks(self, table: SampleTable) -> dict[Stack, float]:
        """In seconds. Time in MPI has an empty stack: it is not the work of a loop around it."""
        stacks: defaultdict[Stack, float] = defaultdict(float)
        workers: Counter[Stack] = Counter()
        callers: defaultdict[tuple[str, Path], Counter[Stack]] = defaultdict(Counter)
        regions = self._regions(table)
        for raw, weight_ns in table.weights.items():
            stack: Stack = ()
            places = () if raw.mpi_function else reversed(raw.places)
            for frames in filter(None, (self._frames[place] for place in places)):
                if not raw.on_worker:
                    callers[frames[-1].function, frames[-1].file][stack] += weight_ns
                stack = frames + stack
            if not raw.on_worker or raw.mpi_function:
                for inside, part in regions(raw).items():
                    stacks[inside + stack] += part * weight_ns / 1e9
            elif stack:  # Otherwise idle, in an OpenMP run-time that was linked statically.
                workers[stack] += weight_ns
        # A worker's stack ends at its parallel region. The main thread ran the same region, and
        # its samples tell from where.
        for stack, weight_ns in workers.items():
            contexts = callers[stack[-1].function, stack[-1].file] or Counter({(): 1})
            whole = contexts.total()
            for context, spent in contexts.items():
                stacks[stack + context] += weight_ns / 1e9 * spent / whole
        return dict(stacks)

    def _regions(self, table: SampleTable) -> Callable[[RawStack], Mapping[Stack, float]]:
        """The main thread waits for its team in the call that started a region, and gcc may give
        that call any line. So the wait is shared among the lines of the region."""
        lines: defaultdict[Place, Counter[Stack]] = defaultdict(Counter)
        for raw, weight_ns in table.weights.items():
            for inner, call in pairwise(raw.places):
                if (last := self._frames[inner][-1:]) and OUTLINED.search(last[0].function):
                    lines[call][self._frames[inner]] += weight_ns

        def parts(raw: RawStack) -> Mapping[Stack, float]:
            is_waiting = raw.in_library and raw.places and not raw.mpi_function
            if not (inside := lines.get(raw.places[0]) if is_waiting else None):
                return {(): 1.0}
            return {stack: weight_ns / inside.total() for stack, weight_ns in inside.items()}

        return parts

    def points(
        self, rank: int, table: SampleTable, runs: int, events: Sequence[str]
    ) -> Iterator[Point]:
        """Time in MPI is left out."""
        opened = {name: at for at, name in enumerate(events) if table.opened_events >> at & 1}
        regions = self._regions(table)
        for raw, usages in table.usage.items():
            places = [place for place in raw.places if self._frames[place]]
            if raw.mpi_function or not places:
                continue
            stack = tuple(frame for place in places for frame in self._frames[place])
            for usage, (inside, part) in product(usages, regions(raw).items()):
                seconds = part / 1e9 / runs
                yield Point(
                    Place(self._kept(places[0].image), places[0].address),
                    inside + stack,
                    len(inside) + len(self._frames[places[0]]),
                    raw.in_library or places[0] != raw.places[0],
                    usage.cpu_ns * seconds,
                    {(rank, at): ns * seconds for at, ns in enumerate(usage.thread_ns) if ns},
                    {name: usage.events[at] * part / runs for name, at in opened.items()},
                    usage.system_ns * seconds,
                    usage.faults * part / runs,
                )

    def rank_profile(self, rank: int, table: SampleTable, runs: int) -> RankProfile:
        calls: defaultdict[MpiCall, float] = defaultdict(float)
        mpi_s = 0.0
        for raw, weight_ns in table.weights.items():
            if raw.mpi_function is None:
                continue
            seconds = weight_ns / 1e9 / runs
            mpi_s += seconds
            frames = (frame for place in raw.places for frame in self._frames[place])
            if caller := next((one for one in frames if is_users(one.file, self._mirror)), None):
                name = self._name_of(raw.mpi_function, caller)
                calls[MpiCall(name, caller.file, caller.line)] += seconds
        return RankProfile(rank, sum(self.stacks(table).values()) / runs, mpi_s, dict(calls))

    def _name_of(self, function: Place, caller: Frame) -> str:
        symbols: Mapping[int, list[str]] = self._exported(function.image)
        if name := call_named_by(symbols.get(function.address, ())):
            return name
        source = self._mirror.original_of(caller.file)
        written = call_written_at(source.read_bytes(), caller.line) if source.is_file() else None
        return written or UNKNOWN_CALL


def _kept_copy(image: Path, executable: Executable) -> Path:
    """A run may have found the image in a place that has since been put back as it was."""
    kept = [executable.path, *executable.images]
    return image if image in kept else next((k for k in kept if k.name == image.name), kept[0])
