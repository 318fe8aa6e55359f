"""The upper bounds, against sums worked out from the round figures of a made-up machine."""

from dataclasses import replace

import pytest

from hotloop.analysis.lcpi import rates_of, upper_bounds
from hotloop.machine.model import Latencies
from sample_machines import QUAD

# In cycles, QUAD's levels take 4, 14, 50 and 200.
DATA = {"accesses": 0.5, "l1_misses": 0.1, "l2_misses": 0.04, "l3_misses": 0.01}
OTHERS = {
    "fetches": 0.1,
    "fetch_misses": 0.01,
    "tlb_misses": 0.002,
    "fetch_tlb_misses": 0.001,
    "branches": 0.2,
    "mispredictions": 0.01,
    "fast_fp": 0.3,
    "divides": 0.02,
    "roots": 0.01,
}


def test_each_cause_has_its_formula():
    assert upper_bounds(DATA | OTHERS, QUAD) == pytest.approx(
        {
            "data": 0.4 * 4 + 0.06 * 14 + 0.03 * 50 + 0.01 * 200,
            "fetch": 0.09 * 4 + 0.01 * 14,
            "data_tlb": 0.002 * 30,
            "fetch_tlb": 0.001 * 30,
            "branch": 0.2 * 1 + 0.01 * 16,
            "fp": 0.3 * 4 + 0.02 * 14 + 0.01 * 18,
        }
    )


def test_what_is_unknown_is_left_out():
    assert upper_bounds({"branches": 0.2, "accesses": 0.5, "l1_misses": 0.1}, QUAD) == {}
    bare = replace(QUAD, latency_ns={}, latency_cycles=Latencies())
    assert upper_bounds(DATA | OTHERS, bare) == {}


def test_a_level_without_a_count_is_taken_to_miss():
    rates = {name: rate for name, rate in DATA.items() if name != "l2_misses"}
    assert upper_bounds(rates, QUAD)["data"] == pytest.approx(0.4 * 4 + 0.09 * 50 + 0.01 * 200)


def test_the_last_level_of_the_counters_is_the_machines():
    counts = {"instructions": 1000, "last_level_accesses": 40, "last_level_misses": 10}
    rates = rates_of(counts, QUAD)
    assert (rates["l2_misses"], rates["l3_misses"]) == (0.04, 0.01)
    assert rates_of({"cycles": 5}, QUAD) == {}
