"""Adds up the core's figures, which are by reference, for each array and each nest."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal, TypeVar

from hotloop import _core
from hotloop.analysis.caches.encoding import Origin
from hotloop.analysis.caches.layout import Layout
from hotloop.analysis.caches.results import (
    ArrayMovement,
    Distances,
    Misses,
    Movement,
    NestMovement,
    ReferenceMovement,
)
from hotloop.machine.caches import Cache

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class _Row:
    origin: Origin
    accesses: float
    levels: Sequence[_core.Counts]
    reuse: _core.Reuse | None


@dataclass(frozen=True)
class Summary:
    levels: Sequence[Cache]
    origins: Sequence[Origin]
    layout: Layout
    assumptions: Sequence[Sequence[str]]
    """For each nest."""

    def of_simulation(self, outcome: _core.Outcome) -> Movement:
        rows = self._rows(outcome.accesses, outcome.levels, outcome.reuses)
        return self._movement(rows, "simulated")

    def of_samples(
        self, accesses: Sequence[float], levels: Sequence[Sequence[_core.Counts]]
    ) -> Movement:
        return self._movement(self._rows(accesses, levels, []), "sampled")

    def _rows(
        self,
        accesses: Sequence[float],
        levels: Sequence[Sequence[_core.Counts]],
        reuses: Sequence[_core.Reuse],
    ) -> list[_Row]:
        return [
            _Row(origin, accesses[at], [one[at] for one in levels], reuses[at] if reuses else None)
            for at, origin in enumerate(self.origins)
        ]

    def _movement(self, rows: list[_Row], source: Literal["simulated", "sampled"]) -> Movement:
        by_nest = _grouped(rows, lambda origin: origin.nest)
        nests = tuple(
            self._nest(by_nest.get(number, []), own, has_references=source == "simulated")
            for number, own in enumerate(self.assumptions)
        )
        assumed = tuple(dict.fromkeys(one for nest in nests for one in nest.assumptions))
        return Movement(*self._tally(rows), source, nests, self._arrays(rows), assumed)

    def _nest(self, rows: list[_Row], own: Sequence[str], has_references: bool) -> NestMovement:
        by_touch = _grouped(rows, lambda origin: origin.touch) if has_references else {}
        references = tuple(
            ReferenceMovement(
                *self._tally(group),
                self.layout.arrays[group[0].origin.array].name,
                touch.text,
                touch.line,
                touch.writes,
            )
            for touch, group in by_touch.items()
        )
        arrays = dict.fromkeys(row.origin.array for row in rows)
        assumed = (*own, *(one for array in arrays for one in self.layout.assumptions[array]))
        return NestMovement(*self._tally(rows), self._arrays(rows), references, assumed)

    def _arrays(self, rows: list[_Row]) -> tuple[ArrayMovement, ...]:
        return tuple(
            ArrayMovement(*self._tally(group), self.layout.arrays[number].name)
            for number, group in _grouped(rows, lambda origin: origin.array).items()
        )

    def _tally(self, rows: list[_Row]) -> tuple[int, dict[str, Misses], Distances | None]:
        """Each row is rounded by itself, so that the parts of an estimate add up to the whole."""
        misses = {
            level.name: Misses(
                level.line,
                sum(round(row.levels[at].cold) for row in rows),
                sum(round(row.levels[at].capacity) for row in rows),
                sum(round(row.levels[at].conflict) for row in rows),
                sum(round(row.levels[at].write_backs) for row in rows),
            )
            for at, level in enumerate(self.levels)
        }
        reuses = [row.reuse for row in rows if row.reuse and row.reuse.maximum >= 0]
        return sum(round(row.accesses) for row in rows), misses, _distances(reuses)


def _grouped(rows: Iterable[_Row], key: Callable[[Origin], Key]) -> dict[Key, list[_Row]]:
    groups: dict[Key, list[_Row]] = {}
    for row in rows:
        groups.setdefault(key(row.origin), []).append(row)
    return groups


def _distances(reuses: Sequence[_core.Reuse]) -> Distances | None:
    if not reuses:
        return None
    counts: Counter[int] = Counter()
    for reuse in reuses:
        counts.update(dict(reuse.counts))
    ordered, total = sorted(counts), counts.total()
    running = zip(ordered, accumulate(counts[distance] for distance in ordered), strict=True)
    median = next(distance for distance, so_far in running if 2 * so_far >= total)
    histogram = [0] * (ordered[-1].bit_length() + 1)
    for distance, count in counts.items():
        histogram[distance.bit_length()] += count
    minimum, maximum = min(one.minimum for one in reuses), max(one.maximum for one in reuses)
    return Distances(minimum, max(median, minimum), maximum, tuple(histogram))
