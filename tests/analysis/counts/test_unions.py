"""Sets whose pieces may overlap, depending on their symbols."""

from itertools import product

import pytest

from hotloop.analysis import sets
from hotloop.analysis.counts.points import count_points
from hotloop.analysis.limits import TooIntricateError
from hotloop.ir.index import AnyOf, Index, Zero


def one_of(symbols):
    return sets.holds(AnyOf(tuple(Zero(Index.of("x") - Index.of(one)) for one in symbols)))


def test_a_point_in_several_pieces_counts_once():
    count = count_points(one_of("abc"), ["x"])
    for values in product(range(3), repeat=3):
        assert count.value_at(dict(zip("abc", values, strict=True))) == len(set(values))


def test_cases_that_double_with_each_symbol_are_given_up():
    with pytest.raises(TooIntricateError):
        count_points(one_of([f"p{number}" for number in range(30)]), ["x"])


def test_a_product_of_many_cases_is_given_up():
    sides = [count_points(one_of([f"{name}{n}" for n in range(4)]), ["x"]) for name in "abcd"]
    with pytest.raises(TooIntricateError):
        sides[0] * sides[1] * sides[2] * sides[3]
