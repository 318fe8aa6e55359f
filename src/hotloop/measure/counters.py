"""The hardware events that an assessment uses, as perf_event_open(2) numbers them."""

from collections.abc import Mapping
from typing import NamedTuple


class Event(NamedTuple):
    type: int
    config: int


_HARDWARE, _CACHE = 0, 3
_L1D, _L1I, _LAST, _DTLB, _ITLB = range(5)


def _reads(cache: int, missing: bool) -> Event:
    return Event(_CACHE, cache | missing << 16)


HARDWARE_EVENTS: Mapping[str, Event] = {
    "cycles": Event(_HARDWARE, 0),
    "instructions": Event(_HARDWARE, 1),
    "branches": Event(_HARDWARE, 4),
    "mispredictions": Event(_HARDWARE, 5),
    "accesses": _reads(_L1D, missing=False),
    "l1_misses": _reads(_L1D, missing=True),
    "last_level_accesses": _reads(_LAST, missing=False),
    "last_level_misses": _reads(_LAST, missing=True),
    "tlb_misses": _reads(_DTLB, missing=True),
    "fetch_misses": _reads(_L1I, missing=True),
    "fetch_tlb_misses": _reads(_ITLB, missing=True),
}


def events_environment(events: Mapping[str, Event]) -> dict[str, str]:
    return {"HOTLOOP_EVENTS": ",".join(f"{one.type}:{one.config}" for one in events.values())}
