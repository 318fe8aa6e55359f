"""The replay of made-up traces whose answers are known."""

import numpy as np
import pytest

from hotloop.analysis.traces.replay import BUCKETS_PER_OCTAVE, TLB, replay
from hotloop.machine.caches import Cache
from hotloop.measure.tracing.files import ACCESS, SITE_SHIFT

CACHES = (Cache("L1", 4096, 4, 64), Cache("L2", 24576, 8, 64), Cache("L3", 1 << 17, 8, 64))
PAGES = Cache("TLB", 16 * 4096, 4, 4096)
BASE = 0x7F12_3400_0000


def accesses(offsets, site=1, size=8, writes=False):
    found = np.zeros(len(offsets), ACCESS)
    found["address"] = BASE + np.array(offsets)
    found["word"] = site << SITE_SHIFT | size << 3 | writes
    return found


def play(*threads, warm_up=0, codes=(0, 0, 0)):
    return replay(threads, codes, CACHES, PAGES, warm_up)


def missing(addresses, cache):
    sets = [[] for _ in range(cache.sets)]
    for address in addresses:
        line = address // cache.line
        held = sets[line % cache.sets]
        if line in held:
            held.remove(line)
        else:
            yield address
        held[:] = [line, *held][: cache.ways]


@pytest.mark.parametrize("reach", [3000, 40_000, 400_000])
def test_misses_equal_those_of_a_plain_lru_cache(reach):
    trace = accesses(np.random.default_rng(reach).integers(reach // 8, size=20_000) * 8)
    (tally,) = play(trace)
    addresses = trace["address"].tolist()
    first = list(missing(addresses, CACHES[0]))
    found = tally["misses"] + tally["open"]
    assert found[0] == len(first)
    assert found[1] == len(list(missing(first, CACHES[1])))
    assert found[TLB] == len(list(missing(addresses, PAGES)))
    assert tally["gathers"] > 0.9 * tally["accesses"]


def test_first_touches_are_open_until_the_cache_is_full():
    (tally,) = play(accesses(range(0, 1000 * 64, 8)))
    assert tally["open"][:3].tolist() == [64, 384, 1000]
    assert tally["misses"][:3].tolist() == [936, 616, 0]
    assert tally["unit_steps"] == 7999
    assert tally["used_bytes"] == tally["fetched_bytes"] == 64_000


def test_lines_of_one_set_thrash_it():
    warm, tally = play(accesses([*range(0, 8 * 1024, 1024)] * 50), warm_up=8)
    assert (warm["is_warm_up"], warm["accesses"]) == (1, 8)
    assert tally["misses"][0] == tally["conflicts"][0] == tally["accesses"] == 392
    assert tally["used_bytes"] * 8 == tally["fetched_bytes"]
    assert tally["strides"][tally["stride_counts"].argmax()] == 1024


def test_the_reuse_distance_of_a_repeated_sweep_is_its_length():
    (tally,) = play(accesses([*range(0, 256 * 64, 64)] * 3))
    assert tally["reuses"][8 * BUCKETS_PER_OCTAVE] == tally["reuses"].sum() == 512
    assert tally["conflicts"][0] == tally["misses"][1] == 0


def test_a_column_walk_uses_its_lines_in_the_end_but_a_field_does_not():
    (columns,) = play(accesses([row * 64 + at for at in range(0, 64, 8) for row in range(500)]))
    (field,) = play(accesses([*range(0, 500 * 64, 64)] * 8))
    assert columns["ever_used_bytes"] == columns["visited_bytes"]
    assert field["ever_used_bytes"] * 8 == field["visited_bytes"]


@pytest.mark.parametrize(("apart", "false", "true"), [(8, 100, 0), (0, 0, 100), (64, 0, 0)])
def test_sharing_depends_on_the_bytes_and_the_line(apart, false, true):
    tallies = play(accesses([0] * 100, writes=True), accesses([apart] * 100, writes=True))
    assert tallies["false_sharing"].tolist() == [false, false]
    assert tallies["true_sharing"].tolist() == [true, true]


def test_a_reader_is_invalidated_only_as_often_as_the_line_is_written_in_the_same_loop():
    threads = accesses([0] * 3, writes=True), accesses([8] * 100, site=2)
    assert play(*threads)["false_sharing"].tolist() == [0, 3]
    assert play(*threads, codes=(0, 0, 1))["false_sharing"].tolist() == [0, 0]


def test_an_access_across_two_lines_is_split():
    assert play(accesses([56, 60, 64]))["splits"].tolist() == [1]
