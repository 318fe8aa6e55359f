"""Our indices mean the same in Python, in isl and back."""

from hypothesis import given
from hypothesis import strategies as st

from hotloop.analysis import limits, sets
from hotloop.analysis.bounds import bounds
from hotloop.analysis.limits import within_limit
from hotloop.ir.index import Index, NonNegative, Zero, extreme
from hotloop.ir.source import Refusal

X, Y = Index.of("x"), Index.of("y")
small = st.integers(-9, 9)


def _grown(pairs):
    return st.one_of(
        st.builds(lambda a, b: (a[0] + b[0], lambda *v: a[1](*v) + b[1](*v)), pairs, pairs),
        st.builds(lambda a, k: (a[0] * k, lambda *v: a[1](*v) * k), pairs, small),
        st.builds(lambda a, k: (a[0] // k, lambda *v: a[1](*v) // k), pairs, st.integers(1, 5)),
        st.builds(
            lambda a, b: (extreme("min", (a[0], b[0])), lambda *v: min(a[1](*v), b[1](*v))),
            pairs,
            pairs,
        ),
    )


leaves = st.sampled_from([(X, lambda x, y: x), (Y, lambda x, y: y), (X + 3, lambda x, y: x + 3)])


@given(st.recursive(leaves, _grown, max_leaves=5), small, small)
def test_an_index_has_the_value_that_python_gives(pair, x, y):
    index, function = pair
    assert index.substitute({"x": x, "y": y}) == Index.of(function(x, y))
    assert sets.implies(sets.holds(Zero(X - x), Zero(Y - y)), Zero(index - function(x, y)))


def test_bounds_cover_sets_that_share_none():
    key = Index.of("k")
    parts = [sets.holds(NonNegative(key), NonNegative(limit - key)) for limit in (X, Y)]
    found = bounds("k", parts, sets.holds())
    assert (found.least, found.greatest) == (Index(), extreme("max", (X, Y)))


def test_isl_is_stopped_at_its_limit_and_works_again_afterwards(monkeypatch):
    def task():
        return sets.points(["x"], [NonNegative(X), NonNegative(Y - X * 3)]).lexmax().is_empty()

    monkeypatch.setattr(limits, "OPERATION_LIMIT", 5)
    assert within_limit(task, 7) == Refusal(
        "its bounds and subscripts are too intricate to analyse in time", 7
    )
    assert task() is False
