"""One window in, a tally for each site and thread out. native/traces/ does the work."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotloop import _core
from hotloop.machine.caches import Cache

MOST_LEVELS = TLB = 4
"""The TLB's figures stand after those of the levels."""
BUCKETS_PER_OCTAVE = 4
_KEPT_STRIDES, _REUSE_BUCKETS = 6, 28 * BUCKETS_PER_OCTAVE


def _fields(names: str, *shape: int) -> list[tuple[str, str, tuple[int, ...]]]:
    return [(name, "i8", shape) for name in names.split()]


_SUMMED = [
    *_fields("accesses writes bytes splits subnormals"),
    *_fields("zero_steps unit_steps short_steps long_steps gathers chases"),
    *_fields("fetched_bytes used_bytes visited_bytes ever_used_bytes new_lines"),
    *_fields("false_sharing true_sharing"),
    *_fields("misses conflicts open", MOST_LEVELS + 1),
    *_fields("reuses", _REUSE_BUCKETS),
]
TALLY = np.dtype(
    [
        *_fields("site thread is_warm_up first last lowest highest"),
        *_fields("strides stride_counts", _KEPT_STRIDES),
        *_SUMMED,
    ]
)
"""`Tally` of native/traces/records.hpp."""
SUMMED = tuple(name for name, *_ in _SUMMED)

Tallies = NDArray[Any]


def replay(
    threads: Sequence[NDArray[Any]],
    codes: Sequence[int],
    caches: Sequence[Cache],
    tlb: Cache,
    warm_up: int,
) -> Tallies:
    """Each thread has `caches` to itself. `codes` gives, by site, the loop that it belongs to."""
    *levels, pages = (_core.Shape(one.sets, one.ways, one.line) for one in (*caches, tlb))
    records = [np.asarray(own).view(np.uint8) for own in threads]
    return np.frombuffer(_core.replay(records, codes, levels, pages, warm_up), TALLY)
