"""The final timing: the original and the patched program in turns, as the user would run them."""

import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hotloop.errors import InputError, ProgramError
from hotloop.ir.outline import FunctionOutline
from hotloop.measure.gain import Gain, gain_of
from hotloop.measure.probe_files import support_files, temporary_files
from hotloop.measure.program import Executable, Program
from hotloop.measure.splicing import with_timer
from hotloop.toolchain.flags import has_openmp

__all__ = ["Comparison", "Gain", "compare_speed"]

_LEAST_ROUNDS = 3
# Each look at the interval is a chance for noise to pass as a gain, so there are few.
_LOOKS = (5, 9, 15)
_MOST_ROUNDS = 25
_CHEAP_S = 2.0
_PROMISING = 1.2
_OVERTIME_ROUNDS = 9


@dataclass(frozen=True)
class Comparison:
    speedup: Gain
    one_thread: Gain | None
    baseline_s: float
    patched_s: float
    rounds: int
    baseline_has_flags: bool
    """Whether the original was faster with the patch's flags, and was timed with them."""


@dataclass(eq=False)
class _Arm:
    executable: Executable
    threads: int
    times: list[float] = field(default_factory=list)
    cost_s: float = 0.0
    """The wall time of its last run."""


def compare_speed(
    program: Program,
    edits: Mapping[Path, bytes],
    flags: Sequence[str],
    threads: int,
    seconds: float,
    function: FunctionOutline | None = None,
    function_after: FunctionOutline | None = None,
) -> Comparison:
    """Compares wall times, or with `function` the time inside it, summed over threads.

    `function_after` is its outline in the patched file, needed if `edits` change that file.
    """
    if function and not function_after and function.file.path in edits:
        raise ValueError(f"the outline of {function.name} in the patched file is needed")
    original = _Arm(_build(program, {}, (), function), threads)
    flagged = _Arm(_build(program, {}, flags, function), threads)
    patched = _Arm(_build(program, edits, flags, function_after or function), threads)
    baselines = [original]
    if flagged.executable.code_digest != original.executable.code_digest:
        baselines.append(flagged)

    was_threaded = has_openmp(program.target.flags)
    alone = _Arm(patched.executable, 1)
    original_alone = _Arm(original.executable, 1) if was_threaded else original
    single = []
    if threads > 1 and (was_threaded or has_openmp(flags)):
        single = [alone, original_alone] if was_threaded else [alone]

    began, rounds = time.monotonic(), 0
    while True:
        arms = [*baselines, patched, *single]
        first = rounds % len(arms)
        for arm in arms[first:] + arms[:first]:
            _time(program, arm, function)
        rounds += 1
        if rounds < _LEAST_ROUNDS:
            continue
        baseline = min(baselines, key=lambda arm: statistics.median(arm.times))
        spent_s = time.monotonic() - began
        if spent_s > _CHEAP_S:
            # The rest of the time goes to the figure that decides.
            single = []
            baselines = [arm for arm in baselines if gain_of(arm.times, baseline.times).low <= 1]
        speedup = gain_of(baseline.times, patched.times)
        next_s = sum(arm.cost_s for arm in [*baselines, patched, *single])
        is_clear = rounds in _LOOKS and spent_s > _CHEAP_S and not speedup.low <= 1 <= speedup.high
        is_late = spent_s + next_s > seconds and not _deserves_overtime(speedup, rounds)
        if is_clear or is_late or rounds == _MOST_ROUNDS:
            return Comparison(
                speedup=speedup,
                one_thread=gain_of(original_alone.times, alone.times) if alone.times else None,
                baseline_s=statistics.median(baseline.times),
                patched_s=statistics.median(patched.times),
                rounds=rounds,
                baseline_has_flags=baseline is flagged,
            )


def _deserves_overtime(speedup: Gain, rounds: int) -> bool:
    """With few rounds, one disturbed run widens the interval enough to hide a large gain."""
    return speedup.median >= _PROMISING and speedup.low <= 1 and rounds < _OVERTIME_ROUNDS


def _build(
    program: Program,
    edits: Mapping[Path, bytes],
    flags: Sequence[str],
    function: FunctionOutline | None,
) -> Executable:
    if function is None:
        return program.build(edits, flags, strict=True)
    if function.body_start is None:
        raise InputError(
            f"{function.file.path}:{function.span.line}: a macro writes the opening brace of "
            f"{function.name}, so it cannot be timed: name its caller with --function"
        )
    timed = with_timer(function)
    return program.build({**edits, function.file.path: timed}, flags, support_files("timer"))


def _time(program: Program, arm: _Arm, function: FunctionOutline | None) -> None:
    environment = {"OMP_NUM_THREADS": str(arm.threads)}
    if function is None:
        arm.cost_s = program.run(arm.executable, environment).wall_s
        arm.times.append(arm.cost_s)
        return
    with temporary_files(program, 1) as files:
        files.write(0, "total", np.zeros(1, np.uint64))
        arm.cost_s = program.run(arm.executable, environment | files.environment).wall_s
        total_ns = int(files.read(0, "total", np.uint64)[0])
    if not total_ns:
        raise ProgramError(
            f"{function.name} cannot be timed: the program never calls it, or never leaves it"
        )
    arm.times.append(total_ns / 1e9)
