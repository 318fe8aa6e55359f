"""Charges sampled time, hardware events and counted instructions to the hot code."""

import functools
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from hotloop.analysis.instructions import chain_cycles, describe, ends_counted_loop
from hotloop.errors import HotloopError
from hotloop.measure.attribution import Places
from hotloop.measure.blocks import Block, count_blocks
from hotloop.measure.stacks import Point, Stack
from hotloop.toolchain.disassembly import (
    Instruction,
    code_symbols,
    disassemble,
    functions_at,
    is_x86_64,
)
from hotloop.toolchain.symbols import locate
from hotloop.workflows.profiling.study import HotCode, Study

_WAITS = re.compile(
    r"GOMP_(parallel.*|barrier.*|(loop|sections)_end.*|taskwait)|__kmpc_(fork_call|barrier)"
)
_LEAST_BLOCK_SHARE = 1e-6
"""Of all instructions. The many blocks below it would take most of the time to locate."""
_LEAST_CHAIN_RUNS = 1000
_PATIENCE, _LEAST_PATIENCE_S = 4, 5.0

_Parts = Mapping[HotCode, float]
_K = TypeVar("_K")


def _sums() -> defaultdict[_K, float]:
    return defaultdict(float)


@dataclass
class Tally:
    """Of one run, on all its threads and ranks."""

    cpu_s: float = 0.0
    library_s: float = 0.0
    system_s: float = 0.0
    own_system_s: float = 0.0
    """Outside libraries."""
    faults: float = 0.0
    calls_s: defaultdict[str, float] = field(default_factory=_sums)
    """By the library function that was called."""
    stalls_s: defaultdict[str, float] = field(default_factory=_sums)
    """By the kind of instruction that the samples fell on, or just after."""
    working_s: defaultdict[tuple[int, int], float] = field(default_factory=_sums)
    """By rank and thread, without the wait for other threads."""
    events: defaultdict[str, float] = field(default_factory=_sums)
    """Outside libraries."""
    counts: defaultdict[str, float] = field(default_factory=_sums)
    """What `describe` gives, times the executions."""
    is_counted: bool = False
    """Otherwise each block's executions are guessed from its time, and only ratios hold."""
    code_bytes: float = 0.0
    busiest_loop: tuple[float, float] = (0.0, 0.0)
    """Of the machine's loops: its iterations, and how often it ended."""

    @property
    def waiting_s(self) -> float:
        return sum(spent for name, spent in self.calls_s.items() if _WAITS.fullmatch(name))


class _Listing:
    """The sampled functions of one image."""

    def __init__(self, image: Path, addresses: Iterable[int]) -> None:
        self.functions = functions_at(code_symbols(image), addresses) if is_x86_64(image) else []
        self.blocks: list[list[Instruction]] = []
        listing = disassemble(image, self.functions)
        starts = {one.target for one in listing} | {one.start for one in self.functions}
        for before, instruction in zip([None, *listing], listing, strict=False):
            if before is None or instruction.address in starts or _ends_block(before):
                self.blocks.append([])
            self.blocks[-1].append(instruction)
        self._starts = [block[0].address for block in self.blocks]
        self.after_choices = {
            address
            for block in self.blocks
            if "branch" in describe(last := block[-1]) and not ends_counted_loop(block)
            for address in (last.target, last.address + last.size)
        }

    def up_to(self, address: int) -> tuple[list[Instruction], int]:
        """The block that holds the address, and how many of its instructions have begun."""
        at = bisect_right(self._starts, address)
        block = self.blocks[at - 1] if at else []
        if not block or address >= block[-1].address + block[-1].size:
            return [], 0
        return block, sum(one.address <= address for one in block)


def _ends_block(instruction: Instruction) -> bool:
    return instruction.mnemonic.startswith(("j", "ret"))


class Tallies:
    def __init__(self, study: Study, places: Places, hot: Sequence[HotCode]) -> None:
        self._study, self._places = study, places
        self._by_key = {
            (code.function.file.path, (code.loop or code.function).span): code for code in hot
        }
        self._parts = functools.cache(self._find_parts)
        self._means: defaultdict[object, defaultdict[str, float]] = defaultdict(_sums)
        self.of = {code: Tally() for code in hot}
        self.whole = Tally()
        self.instructions = 0
        """Of all the functions that a sample fell in."""

    def take(self, before_run: Callable[[], object]) -> None:
        points = self._study.profile.points
        addresses = defaultdict(set)
        for point in points:
            addresses[point.place.image].add(point.place.address)
        listings: dict[Path, _Listing] = {}
        try:
            listings = {image: _Listing(image, inside) for image, inside in addresses.items()}
        except HotloopError as error:
            self._study.notes.append(f"Nothing is known of the instructions: {error}.")
        for point in points:
            self._add_point(point, listings.get(point.place.image))
        if self.of and (names := {f.name for one in listings.values() for f in one.functions}):
            self._add_blocks(self._count(names, before_run))

    def _find_parts(self, stack: Stack) -> _Parts:
        function = self._places.function_of(stack)
        keys = {**self._places.loops_of(stack), **({function: 1.0} if function else {})}
        return {self._by_key[key]: part for key, part in keys.items() if key in self._by_key}

    def _add_point(self, point: Point, listing: _Listing | None) -> None:
        block, begun = listing.up_to(point.place.address) if listing else ([], 0)
        callee = _callee(block[begun - 1]) if block and point.is_call else ""
        # An interrupt is taken after the slow instruction has finished.
        stalls = {kind for one in block[max(0, begun - 2) : begun] for kind in describe(one)}
        if listing and point.place.address in listing.after_choices:
            stalls.add("choice")
        if stalls & {"divide", "sqrt"}:
            stalls.add("slow_fp")
        charged = [(self.of[code], part) for code, part in self._parts(point.stack).items()]
        for tally, part in [*charged, (self.whole, 1.0)]:
            spent = part * point.cpu_s
            tally.cpu_s += spent
            tally.system_s += part * point.system_s
            tally.faults += part * point.faults
            if not _WAITS.fullmatch(callee):
                _add(tally.working_s, point.thread_s, part)
            if point.is_call:
                tally.library_s += spent
                _add(tally.calls_s, {callee: 1} if callee else {}, spent)
                continue
            _add(tally.stalls_s, dict.fromkeys(stalls, 1), spent)
            tally.own_system_s += part * point.system_s
            _add(tally.events, point.events, part)
            if block:
                _add(tally.counts, self._mean(point.place.image, block), spent)

    def _mean(self, image: Path, block: Sequence[Instruction]) -> Mapping[str, float]:
        if (key := (image, block[0].address)) not in self._means:
            for instruction in block:
                _add(self._means[key], describe(instruction), 1 / len(block))
        return self._means[key]

    def _count(self, functions: set[str], before_run: Callable[[], object]) -> list[Block]:
        study = self._study
        study.progress("Counting its instructions")
        patience_s = _PATIENCE * study.profile.wall_s + _LEAST_PATIENCE_S
        try:
            return count_blocks(
                study.program,
                study.executable,
                functions,
                study.asked.threads,
                patience_s,
                before_run,
            )
        except HotloopError as error:
            reason = str(error).partition("\n")[0].rstrip(".:")
            study.notes.append(
                "Instructions could not be counted, so their mix is estimated from the samples. "
                f"With the counters added, {reason}."
            )
            return []

    def _add_blocks(self, blocks: Sequence[Block]) -> None:
        self.instructions = sum(one.runs * len(one.instructions) for one in blocks)
        least = _LEAST_BLOCK_SHARE * self.instructions
        blocks = [one for one in blocks if one.runs * len(one.instructions) >= least]
        callers, name_of = self._callers(), functools.cache(self._study.profile.mirror.name_of)

        @functools.cache
        def parts_of(frames: Stack) -> _Parts:
            named = tuple(frame._replace(file=name_of(frame.file)) for frame in frames)
            if not named or self._places.loops_of(named):
                return self._parts(named)
            parts: defaultdict[HotCode, float] = defaultdict(float)
            for stack, share in callers.get(named[-1].function, {(): 1.0}).items():
                _add(parts, self._parts(named + stack), share)
            return parts

        for image in {one.image for one in blocks}:
            own = [one for one in blocks if one.image == image]
            frames = locate(image, [i.address for one in own for i in one.instructions])
            for block in own:
                for instruction in block.instructions:
                    for code, part in parts_of(frames[instruction.address]).items():
                        _add_instruction(self.of[code], block, instruction, part)
                if block.is_loop and block.runs >= _LEAST_CHAIN_RUNS:
                    cycles = chain_cycles(block.instructions, self._study.machine.latency_cycles)
                    for code, part in parts_of(frames[block.instructions[-1].address]).items():
                        self.of[code].counts["chain_cycles"] += part * block.runs * cycles

    def _callers(self) -> dict[str, dict[Stack, float]]:
        """A function without loops is shared out among its callers as its time is."""
        seconds: defaultdict[str, defaultdict[Stack, float]] = defaultdict(_sums)
        alike: dict[object, Stack] = {}
        for point in self._study.profile.points:
            if point.cpu_s:
                rest = point.stack[point.depth :]
                rest = alike.setdefault(tuple(self._parts(rest).items()), rest)
                seconds[point.stack[point.depth - 1].function][rest] += point.cpu_s
        return {
            name: {stack: spent / sum(stacks.values()) for stack, spent in stacks.items()}
            for name, stacks in seconds.items()
        }


def _add_instruction(tally: Tally, block: Block, instruction: Instruction, part: float) -> None:
    if not tally.is_counted:
        tally.is_counted, tally.counts = True, _sums()
    _add(tally.counts, describe(instruction), part * block.runs)
    tally.code_bytes += instruction.size
    if instruction is block.instructions[-1] and block.fall_throughs is not None:
        rarer = max(0, min(block.fall_throughs, block.runs - block.fall_throughs))
        if ends_counted_loop(block.instructions):
            tally.busiest_loop = max(tally.busiest_loop, (part * block.runs, part * rarer))
        else:
            tally.counts["surprises"] += part * rarer


def _callee(call: Instruction) -> str:
    """`operator new(unsigned long)@plt` is `operator new`. A call through a pointer has no name."""
    is_named = "call" in describe(call) and not re.search(r"\+0x", call.target_name)
    return re.split(r"[(@]", call.target_name)[0] if is_named else ""


def _add(sums: defaultdict[_K, float], amounts: Mapping[_K, float], factor: float) -> None:
    for key, amount in amounts.items():
        sums[key] += factor * amount
