"""Comparing stored values: across chunks, and in the types that NumPy lacks."""

import numpy as np

from hotloop.ir.variables import ScalarType
from hotloop.measure.recording import Stored
from hotloop.verify.values import Difference, distance, first_difference
from probe_programs import DOUBLE


def stored(folder, *arrays):
    for number, array in enumerate(arrays):
        array.tofile(folder / str(number))
        yield Stored(folder / str(number), 0, array.nbytes)


def test_the_sign_of_zero_counts_only_bit_for_bit(tmp_path):
    old = np.zeros(100_000)
    new = old.copy()
    new[99_999] = -0.0
    pair = list(stored(tmp_path, old, new))
    assert first_difference(DOUBLE, *pair) == Difference(99_999, "0.0", "-0.0")
    assert distance(DOUBLE, *pair) is None


def test_complex_numbers_are_counted_whole(tmp_path):
    pair = stored(tmp_path, np.array([8, 1 + 2j]), np.array([8, 1 + 4j]))
    gap = distance(ScalarType("complex", 16, "double complex"), *pair)
    assert (gap.relative, gap.worst) == (0.25, Difference(1, "2.0", "4.0"))


def test_quadruple_precision(tmp_path):
    two, minus_three = np.array([[0, 0x4000 << 48], [0, 0xC0008 << 44]], "<u8")
    pair = stored(tmp_path, two, minus_three)
    assert distance(ScalarType("float", 16, "__float128"), *pair).relative == 2.5
