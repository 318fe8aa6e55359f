"""The cause that is named for given metrics."""

import pytest

from hotloop.advice.metrics import Metric
from hotloop.workflows.profiling.diagnosis import add_blame, diagnose
from hotloop.workflows.profiling.study import HotCode
from sample_machines import QUAD

QUICK = {"lcpi": 0.4, "instructions": 1e9, "fp_share": 0.4, "packed_share": 1}
MISSES = {"l1_miss_rate": 0.1, "u.accesses": 10, "u.cycles_per_access": 100, "v.accesses": 90}
STRIDED = {**MISSES, "lcpi": 5, "lcpi_data": 30, "u.long_stride_share": 1, "u.stride_bytes": 4096}


def code_with(figures):
    """`u.name` is a metric of the variable u."""
    parts = ((name.rpartition("."), value) for name, value in figures.items())
    rows = [Metric(name, value, "sampled", variable) for (variable, _, name), value in parts]
    code = HotCode(None, None, share=0.5, seconds=1, metrics=rows)
    add_blame(code, QUAD)
    return code


@pytest.mark.parametrize(
    ("figures", "cause", "words"),
    [
        ({}, "work", "seldom waits"),
        ({"packed_share": 0}, "scalar", "one number at a time"),
        ({"lcpi": 2}, "mixed", "No single cause"),
        ({"library_share": 0.7, "exp.call_share": 0.7}, "calls", "70% of its time"),
        ({"library_share": 1, "memset.call_share": 1, "fault_time_share": 0.8}, "faults", "80%"),
        ({"thread_imbalance": 0.4}, "threads", "idle for 40%"),
        ({"divide_time_share": 0.6}, "divisions", "square roots"),
        ({"lcpi": 2, "mispredictions_per_instruction": 0.1}, "branches", "guess"),
        ({"chain_share": 0.9}, "dependences", "running sum"),
        # 0.1e9 lines of 64 bytes in a second, of the 8 GB/s that one core gets.
        ({**MISSES, "l3_misses_per_instruction": 0.1}, "memory", "u from main memory, at 80%"),
        (STRIDED, "memory", "u in steps of 4 KiB"),
        ({**STRIDED, "u.conflict_share": 0.9}, "memory", "same few places"),
        ({**STRIDED, "u.irregular_share": 1}, "memory", "jumps about in u"),
        ({**STRIDED, "u.stride_bytes": 64, "u.line_use": 1}, "mixed", ""),
    ],
)
def test_the_leading_cause_is_named(figures, cause, words):
    diagnosis = diagnose(code_with(QUICK | figures), QUAD)
    assert diagnosis.cause == cause
    assert words in diagnosis.text


def test_nothing_is_claimed_without_figures():
    assert diagnose(code_with({}), QUAD).cause == "unknown"


def test_blame_is_the_time_beyond_a_hit():
    code = code_with({**MISSES, "v.cycles_per_access": 4 + 32 / 9})
    assert (code.value("blame", "u"), code.value("blame", "v")) == pytest.approx((0.75, 0.25))
