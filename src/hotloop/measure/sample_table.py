"""Reads the file that native/sampler.c fills."""

import struct
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

_HEADER = struct.Struct("=3Q24x")
_ENTRY = struct.Struct("=Q8xIHH34I")
_ENTRIES = 1 << 15


class RawStack(NamedTuple):
    addresses: tuple[int, ...]
    """In the executable, innermost first. Frames in shared libraries are left out."""
    on_worker: bool


@dataclass(frozen=True)
class SampleTable:
    weights: Counter[RawStack]
    """Nanoseconds, summed over all runs so far."""
    count: int
    setup_s: float
    """What starting the sampler added to the latest run."""


def read_table(path: Path) -> SampleTable:
    with path.open("rb") as file:
        header = file.read(_HEADER.size).ljust(_HEADER.size, b"\0")
        setup_ns, unplaced_ns, used = _HEADER.unpack(header)
        entries = file.read(min(used, _ENTRIES) * _ENTRY.size)
    weights = Counter({RawStack((), on_worker=False): unplaced_ns})
    total = 0
    for weight_ns, count, depth, on_worker, *frames in _ENTRY.iter_unpack(entries):
        weights[RawStack(tuple(frames[:depth]), bool(on_worker))] += weight_ns
        total += count
    return SampleTable(+weights, total, setup_ns / 1e9)
