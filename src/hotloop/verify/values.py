"""Compares the values that two runs stored for one output after one call, a chunk at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotloop.ir.variables import ScalarType
from hotloop.measure.probe_files import Format, format_of, part_size
from hotloop.measure.recording import Stored

_CHUNK = 1 << 16
_Pair = tuple[NDArray[Any], NDArray[Any]]


@dataclass(frozen=True)
class Difference:
    element: int
    """Counted from 0, in the order in which the site visits them."""
    expected: str
    found: str


@dataclass(frozen=True)
class Distance:
    ulps: float
    relative: float
    """The greatest difference over the original's greatest finite magnitude."""
    worst: Difference


def is_float(scalar: ScalarType) -> bool:
    return format_of(scalar) not in (Format.INTEGER, Format.ADDRESS)


def tolerance_for(scalar: ScalarType, tolerance: float) -> float:
    """`tolerance` is for doubles. A narrower type may lose the same share of its digits."""
    bits = {Format.BINARY16: 11, Format.BINARY32: 24}.get(format_of(scalar), 53)
    return float(tolerance ** (bits / 53))


def first_difference(scalar: ScalarType, expected: Stored, found: Stored) -> Difference | None:
    """Bit for bit, except that all NaNs are equal."""
    for start, (old, new) in _chunks(scalar, expected, found):
        differs = old != new
        if old.dtype.kind == "f":
            differs |= np.signbit(old) != np.signbit(new)
            differs &= ~(np.isnan(old) & np.isnan(new))
        if differs.any():
            return _difference(scalar, start, (old, new), int(differs.argmax()))
    return None


def distance(scalar: ScalarType, expected: Stored, found: Stored) -> Distance | None:
    """For floats; None if all are equal. A NaN or an infinity is infinitely far from all else."""
    magnitude, greatest, ulps = np.longdouble(0), np.longdouble(0), 0.0
    worst = None
    with np.errstate(all="ignore"):
        for start, pair in _chunks(scalar, expected, found):
            old, new = map(_as_floats, pair)
            magnitude = max(magnitude, np.abs(old).max(where=np.isfinite(old), initial=0))
            equal = (old == new) | (np.isnan(old) & np.isnan(new))
            if equal.all():
                continue
            gaps = np.abs(old - new, dtype=np.promote_types(old.dtype, np.float64))
            gaps[np.isnan(gaps)] = np.inf
            gaps[equal] = 0
            steps = gaps / np.spacing(np.maximum(np.abs(old), np.abs(new)))
            ulps = max(ulps, float(np.where(np.isinf(gaps), np.inf, steps)[~equal].max()))
            index = int(gaps.argmax())
            if gaps[index] > greatest:
                greatest, worst = gaps[index], _difference(scalar, start, pair, index)
        return Distance(ulps, float(greatest / magnitude), worst) if worst else None


def _chunks(scalar: ScalarType, expected: Stored, found: Stored) -> Iterator[tuple[int, _Pair]]:
    dtype = _dtype(scalar)
    count = min(expected.size, found.size) // dtype.itemsize
    with expected.path.open("rb") as old, found.path.open("rb") as new:
        old.seek(expected.start)
        new.seek(found.start)
        for start in range(0, count, _CHUNK):
            size = min(_CHUNK, count - start) * dtype.itemsize
            yield (
                start,
                (np.frombuffer(old.read(size), dtype), np.frombuffer(new.read(size), dtype)),
            )


def _dtype(scalar: ScalarType) -> np.dtype[Any]:
    size, form = part_size(scalar), format_of(scalar)
    if form is Format.BINARY128 or (form is Format.INTEGER and size > 8):
        return np.dtype(f"V{size}")
    if is_float(scalar):
        return np.dtype(f"f{size}")
    return np.dtype(f"{'i' if scalar.kind == 'signed' else 'u'}{size}")


def _as_floats(values: NDArray[Any]) -> NDArray[Any]:
    """NumPy has no portable binary128, so that is cut down to a long double."""
    if values.dtype.kind == "f":
        return values
    low, high = values.view("<u8").reshape(-1, 2).T
    exponent = (high >> 48 & 0x7FFF).astype(np.int32)
    fraction = (high & (1 << 48) - 1).astype(np.longdouble) / 2**48 + low / np.longdouble(2**112)
    size: NDArray[Any] = np.ldexp(fraction + (exponent > 0), np.maximum(exponent, 1) - 16383)
    size[(exponent == 0x7FFF) & (fraction > 0)] = np.nan
    size[high >> 63 == 1] *= -1
    return size


def _difference(scalar: ScalarType, start: int, pair: _Pair, index: int) -> Difference:
    expected, found = (
        f"0x{values[index].tobytes()[::-1].hex()}"
        if values.dtype.kind == "V"
        else str(values[index])
        for values in pair
    )
    return Difference((start + index) * part_size(scalar) // scalar.size, expected, found)
