"""The formulas against a count that runs the loops in Python."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cache_oracle import ELEMENTS, generated, nests_of
from hotloop.analysis.counts import count_nest

PITCH = 1000


def value_of(amount, nest, sizes):
    values = {key: sizes[one.text] for key, one in nest.variables.items() if one.text in sizes}
    return amount.count.formula_at(values).substitute(values).constant


def check(folder, written, sizes):
    nests = nests_of(folder, written.c)
    counted = [count_nest(nest) for nest in nests]
    for n, m in sizes:
        touched, given_sizes = [], {"n": n, "m": m, "w": PITCH}
        exec(written.python, {**given_sizes, "touch": lambda *one, to=touched: to.append(one)})
        for number, (nest, counts) in enumerate(zip(nests, counted, strict=True)):
            own = [one[1:] for one in touched if one[0] == number]
            # A statement adds up all that it reads, and then writes once.
            assert value_of(counts.flops, nest, given_sizes) == sum(1 - 2 * one[3] for one in own)
            assert counts.flops.bound == counts.bytes.bound == "exact"
            for array in counts.arrays:
                size = ELEMENTS[array.name][1]
                mine = [one[1:] for one in own if one[0] == array.name]
                writes = sum(one[2] for one in mine)
                assert value_of(array.stored, nest, given_sizes) == size * writes
                assert value_of(array.loaded, nest, given_sizes) == size * (len(mine) - writes)
                distinct = size * len({one[:2] for one in mine})
                if array.footprint.bound == "exact":
                    assert value_of(array.footprint, nest, given_sizes) == distinct
                elif array.footprint.bound == "upper":
                    assert value_of(array.footprint, nest, given_sizes) >= distinct


SIZES = st.lists(st.tuples(st.integers(0, 13), st.integers(0, 13)), min_size=3, max_size=3)


@settings(max_examples=25)
@given(generated(depths=(2, 1, 2)), SIZES)
def test_counts_equal_a_brute_force_count(tmp_path_factory, written, sizes):
    check(tmp_path_factory.mktemp("nest"), written, [*sizes, (17, 11)])


@pytest.mark.slow
@settings(max_examples=150)
@given(generated(), SIZES)
def test_counts_of_deeper_nests_equal_a_brute_force_count(tmp_path_factory, written, sizes):
    check(tmp_path_factory.mktemp("nest"), written, [*sizes, (17, 11)])
