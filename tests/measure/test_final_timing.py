"""The final timing and its intervals. The programs sleep, so load cannot shorten a time."""

import itertools
from pathlib import Path

import pytest

from hotloop.ir.outline import FunctionOutline
from hotloop.ir.source import SourceFile, Span
from hotloop.measure.gain import Gain, gain_of
from hotloop.measure.timing import compare_speed
from probe_programs import open_program

SOURCE = """#include <stdlib.h>
#include <unistd.h>
void work(int depth) {
    if (depth) work(depth - 1);
    else { usleep(20000); exit(0); }
}
int main(void) { work(1000); }
"""


def outline(source: str) -> FunctionOutline:
    file = SourceFile(Path("prog.c"), source.encode())
    return FunctionOutline(
        "work", file, Span(0, 0, 3), 6, source.index("{") + 1, 0, (), frozenset()
    )


def test_intervals():
    assert gain_of([3, 1, 2, 6, 5, 4], [1] * 6) == Gain(3.5, 1, 6)
    assert gain_of(range(1, 10), [1] * 9) == Gain(5, 2, 8)
    assert gain_of(range(1, 26), [1] * 25) == Gain(13, 8, 18)
    few = gain_of([1, 2, 4, 99], [1, 1, 1])
    assert (few.median, few.low, few.high) == pytest.approx((2, 0.3574, 11.19), rel=1e-3)


def test_three_rounds_are_run_whatever_the_time(tmp_path, monkeypatch):
    # Or else one disturbed run would earn more rounds.
    monkeypatch.setattr("hotloop.measure.timing._PROMISING", float("inf"))
    edits = {Path("prog.c"): SOURCE.replace("20000", "10000").encode()}
    with open_program(tmp_path, SOURCE) as program:
        result = compare_speed(program, edits, ["-fopenmp"], 2, 0)
    assert result.rounds == 3
    assert result.baseline_s >= 0.02
    assert result.patched_s >= 0.01
    assert result.speedup.low <= result.speedup.median <= result.speedup.high
    assert result.one_thread is not None
    assert not result.baseline_has_flags


def test_a_function_that_recurses_and_exits_is_timed_once(tmp_path):
    after = "/* moved */\n" + SOURCE.replace("20000", "40000")
    edits = {Path("prog.c"): after.encode()}
    with open_program(tmp_path, SOURCE) as program:
        result = compare_speed(program, edits, [], 2, 0, outline(SOURCE), outline(after))
    assert 0.02 <= result.baseline_s < 10
    assert 0.04 <= result.patched_s < 10
    assert result.one_thread is None


def test_one_disturbed_run_does_not_hide_a_large_gain(tmp_path, monkeypatch):
    patched_times = iter([1.0, 3.9, *[1.0] * 20])

    def fixed_time(program, arm, function):
        arm.times.append(next(patched_times) if arm.executable.edits else 4.0)
        arm.cost_s = arm.times[-1]

    monkeypatch.setattr("hotloop.measure.timing._time", fixed_time)
    with open_program(tmp_path, SOURCE) as program:
        result = compare_speed(program, {Path("prog.c"): SOURCE.encode() + b"\n"}, [], 1, 0)
    assert result.rounds > 3
    assert result.speedup.median == 4
    assert result.speedup.low > 1


def decided(tmp_path, monkeypatch, patched_times, seconds):
    """The original always takes 5 s."""
    times = itertools.cycle(patched_times)

    def fixed_time(program, arm, function):
        arm.cost_s = next(times) if arm.executable.edits else 5.0
        arm.times.append(arm.cost_s)

    monkeypatch.setattr("hotloop.measure.timing._time", fixed_time)
    with open_program(tmp_path, SOURCE) as program:
        return compare_speed(program, {Path("prog.c"): SOURCE.encode() + b"\n"}, [], 1, seconds)


def test_a_small_gain_gets_the_rounds_that_prove_it(tmp_path, monkeypatch):
    result = decided(tmp_path, monkeypatch, [4.85, 4.93, 4.77], 25)
    assert (result.rounds, result.speedup.low > 1) == (5, True)


def test_no_gain_is_given_up_early(tmp_path, monkeypatch):
    assert decided(tmp_path, monkeypatch, [5.0, 5.01, 4.99], 1000).rounds == 3


def test_noise_is_not_followed_for_ever(tmp_path, monkeypatch):
    result = decided(tmp_path, monkeypatch, [4.8, 5.4, 4.7], 25)
    assert result.rounds <= 7
    assert result.speedup.low < 1
