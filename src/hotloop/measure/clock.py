"""The clock of native/clock.c: how to set it for a run, and what its tapes say afterwards."""

import struct
from dataclasses import dataclass
from pathlib import Path

from hotloop.measure.probe_files import native_file

CLOCK_SUPPORT = (native_file("clock.c"),)

_HEADER = struct.Struct("=5Q")


@dataclass(frozen=True)
class Clock:
    speed: float = 1.0
    replays: Path | None = None
    """The tapes of an earlier run. Past their end, time goes on at `speed`."""

    def environment(self, tapes: Path) -> dict[str, str]:
        """`tapes` is an empty folder, where each process leaves its readings."""
        replay = {"HOTLOOP_CLOCK_REPLAY": str(self.replays)} if self.replays else {}
        percent = str(round(100 * self.speed))
        return {"HOTLOOP_CLOCK": str(tapes), "HOTLOOP_CLOCK_PERCENT": percent, **replay}


@dataclass(frozen=True)
class Readings:
    count: int
    """The most that the main thread of any one process took."""
    span_s: float
    """The longest real time from a process's first reading to its last."""
    cpu_span_s: float
    sequence: frozenset[tuple[str, tuple[int, ...]]] | None
    """Equal for runs that asked the same questions. None if other threads asked as well."""


def read_tapes(tapes: Path) -> Readings:
    headers = {}
    for path in tapes.iterdir():
        with path.open("rb") as file:
            headers[path.name] = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size, b"\0"))
    count, _, by_others, span_ns, cpu_span_ns = (
        max(column) for column in zip(*headers.values(), (0,) * 5, strict=True)
    )
    sequence = frozenset((name, header[:2]) for name, header in headers.items())
    return Readings(count, span_ns / 1e9, cpu_span_ns / 1e9, None if by_others else sequence)
