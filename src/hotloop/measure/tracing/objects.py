"""Finds the allocation or the static variable that an address lies in."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from hotloop.measure.tracing.files import Process
from hotloop.measure.tracing.instrumenting import Symbol, data_symbols
from hotloop.toolchain.symbols import Frame, locate

_STACK_REACH = _CODE_REACH = 1 << 30
_FEWEST_ROWS = 8


class Object(NamedTuple):
    storage: Literal["heap", "static", "stack", ""]
    start: int = 0
    size: int = 0
    """0 where only the storage is known, or not even that."""
    symbol: str = ""
    caller: int = 0
    """Where the call that allocated it returns to."""


class Memory:
    """That of one process."""

    def __init__(self, process: Process, images: Sequence[Path]) -> None:
        self._process, self._blocks = process, process.blocks
        sizes = {image: image.stat().st_size for image in images}
        self._bases = {
            one: process.bases[size] for one, size in sizes.items() if size in process.bases
        }
        self._statics = sorted(
            Object("static", base + symbol.address, symbol.size, symbol.name)
            for image, base in self._bases.items()
            for symbol in _symbols(image)
        )
        self._starts = np.array([one.start for one in self._statics], np.uint64)

    def objects_at(self, addresses: Sequence[int], window: int) -> list[Object]:
        wanted, places = np.unique(np.array(addresses, np.uint64), return_inverse=True)
        before = np.searchsorted(self._starts, wanted, "right") - 1
        found = list(map(self._outside_heap, wanted.tolist(), before.tolist()))
        # Memory is given out again after `free`, so a later block hides an earlier one.
        blocks = self._blocks[self._blocks["window"] <= window + 1]
        firsts = np.searchsorted(wanted, blocks["start"])
        ends = np.searchsorted(wanted, blocks["start"] + blocks["size"])
        for at in np.flatnonzero(firsts < ends):
            start, size, caller, _ = blocks[at].tolist()
            block = Object("heap", start, size, caller=caller)
            found[firsts[at] : ends[at]] = [block] * (ends[at] - firsts[at])
        return [found[place] for place in places.tolist()]

    def _outside_heap(self, address: int, before: int) -> Object:
        if before >= 0 and address < self._statics[before].start + self._statics[before].size:
            return self._statics[before]
        return Object("stack" if abs(address - self._process.stack) < _STACK_REACH else "")

    def rows_like(self, block: Object) -> Object | None:
        """A table's rows taken as one object, if there are many blocks like this one."""
        like = (self._blocks["caller"] == block.caller) & (self._blocks["size"] == block.size)
        starts = np.unique(self._blocks["start"][like])
        if len(starts) < _FEWEST_ROWS:
            return None
        return block._replace(start=int(starts[0]), size=len(starts) * block.size)

    @functools.cached_property
    def total_bytes(self) -> int:
        """No variable is larger, unless the program maps memory itself."""
        sizes = dict(self._blocks[["start", "size"]].tolist())
        statics = sum(one.size for one in self._statics)
        return int(sum(sizes.values())) + self._process.small_bytes + statics

    @functools.cached_property
    def allocation_places(self) -> dict[int, Frame]:
        """By `Object.caller`, in the order of their first calls."""
        callers = list(dict.fromkeys(self._blocks["caller"].tolist()))
        found: dict[int, Frame] = {}
        for image, base in self._bases.items():
            inside = {one - 1 - base for one in callers if 0 < one - base < _CODE_REACH}
            found |= {at + 1 + base: own[0] for at, own in locate(image, inside).items() if own}
        return {caller: found[caller] for caller in callers if caller in found}


@functools.lru_cache(maxsize=16)
def _symbols(image: Path) -> list[Symbol]:
    return data_symbols(image)
