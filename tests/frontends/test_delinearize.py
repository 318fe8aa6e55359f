from hypothesis import given
from hypothesis import strategies as st

from hotloop.frontends.delinearize import delinearize
from hotloop.frontends.polynomial import Polynomial, monomial

COUNTERS = frozenset("ijk")
i, j, k, m, n = map(Polynomial.of, "ijkmn")

products = st.lists(st.sampled_from("ijkmn"), max_size=3).map(monomial)
polynomials = st.lists(st.tuples(products, st.integers(-3, 3)), max_size=5).map(Polynomial.sum)


@given(st.lists(polynomials, min_size=1, max_size=3))
def test_every_split_is_an_identity(subscripts: list[Polynomial]) -> None:
    split = delinearize(subscripts, COUNTERS)
    for subscript, parts in zip(subscripts, split.subscripts, strict=True):
        if parts is not None:
            total = parts[0]
            for extent, part in zip(split.extents, parts[1:], strict=True):
                total = total * extent + part
            assert total == subscript
            assert all(part.is_linear_in(COUNTERS) for part in parts)


def test_the_end_of_a_row_stays_in_that_row() -> None:
    split = delinearize([i * n + n - 1, i * n + n - 1 - j, (i + 1) * n + j - 1], COUNTERS)
    assert split.subscripts == ((i, n - 1), (i, n - 1 - j), (i + 1, j - 1))


def test_a_diagonal_does_not_set_the_pitch() -> None:
    split = delinearize([i * n + i, i * n + j], COUNTERS)
    assert (split.extents, split.subscripts) == ((n,), ((i, i), (i, j)))


def test_interleaved_fields_share_the_last_axis() -> None:
    split = delinearize([(i * n + j) * 3 + k], COUNTERS)
    assert (split.extents, split.subscripts) == ((n * 3,), ((i, j * 3 + k),))


def test_a_reference_that_does_not_fit_is_opaque_alone() -> None:
    split = delinearize([i * n + j, i * n + k, j * m + i, i * j, None], COUNTERS)
    assert split.subscripts == ((i, j), (i, k), None, None, None)
