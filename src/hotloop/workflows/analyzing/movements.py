"""Runs the cache model on the loops of one function after another."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from hotloop.analysis.caches import (
    ACCESSES_PER_SECOND,
    Movement,
    NestMovement,
    predict,
    simulate,
)
from hotloop.analysis.caches import access_count as count_accesses
from hotloop.ir.source import Refusal
from hotloop.machine.caches import Cache
from hotloop.render.amounts import duration, number
from hotloop.report.base import Origin
from hotloop.workflows.analyzing.subjects import Subject
from hotloop.workflows.analyzing.traffic import origin_of
from hotloop.workflows.common.containment import contained

_SLOWDOWN = 4
"""Of the simulator, with a TLB and stack distances."""
_WORTH_A_WORD_S = 3
_BETWEEN_WORDS_S = 5


@dataclass(frozen=True)
class Moved:
    movement: NestMovement
    origin: Origin


@dataclass(frozen=True)
class Hierarchy:
    caches: Sequence[Cache]
    tlb: Cache | None = None

    def predicted(self, subjects: Sequence[Subject], effort: float) -> list[Moved | Refusal]:
        return self._run(subjects, partial(predict, caches=self.caches, effort=effort))

    def simulated(
        self, subjects: Sequence[Subject], progress: Callable[[int, int], None]
    ) -> list[Moved | Refusal]:
        job = partial(simulate, caches=self.caches, tlb=self.tlb, progress=progress, distances=True)
        return self._run(subjects, job)

    def _run(
        self, subjects: Sequence[Subject], model: Callable[..., Movement | Refusal]
    ) -> list[Moved | Refusal]:
        """The loops follow each other on one cache. One that is refused is left out of that."""

        def together(some: Sequence[Subject]) -> list[Moved | Refusal] | Refusal:
            trips = {key: value for one in some for key, value in one.trips.items()}
            nests = [one.with_values for one in some]
            result = contained(lambda: model(nests, trips), nests[0].span.line)
            if isinstance(result, Refusal):
                return result
            return [Moved(one, origin_of(one.assumptions, result.source)) for one in result.nests]

        if not isinstance(found := together(subjects), Refusal):
            return found
        if len(subjects) == 1:
            return [found]
        counts = {one: access_count(one) for one in subjects}
        fit = [one for one in subjects if not isinstance(counts[one], Refusal)]
        found = together(fit) if 0 < len(fit) < len(subjects) else found
        moved = dict(
            zip(fit, [found] * len(fit) if isinstance(found, Refusal) else found, strict=True)
        )
        return [
            count if isinstance(count, Refusal) else moved[one] for one, count in counts.items()
        ]


def access_count(subject: Subject) -> int | Refusal:
    nest = subject.with_values
    return contained(lambda: count_accesses([nest], subject.trips), nest.span.line)


class Announcer:
    """Says first how long a simulation will take, and then now and again how far it is."""

    def __init__(self, subjects: Sequence[Subject], tell: Callable[[str], None]) -> None:
        counts = map(access_count, subjects)
        self._total = sum(count for count in counts if not isinstance(count, Refusal))
        self._tell, self._before, self._current = tell, 0, 0
        self._start = self._told = time.monotonic()
        seconds = self._total * _SLOWDOWN / ACCESSES_PER_SECOND
        if seconds > _WORTH_A_WORD_S:
            hint = "; without --exact, the answer takes a second" if seconds > 60 else ""
            tell(f"Simulating {number(self._total)} accesses in about {duration(seconds)}{hint}")

    def next_function(self) -> Callable[[int, int], None]:
        self._before, self._current = self._before + self._current, 0
        return self._advance

    def _advance(self, done: int, _total: int) -> None:
        self._current, now = done, time.monotonic()
        share, spent = (self._before + done) / max(self._total, 1), now - self._start
        if now - self._told > max(_BETWEEN_WORDS_S, min(spent / 4, 60)) and 0 < share < 1:
            self._told = now
            self._tell(f"Simulated {share:.1%}; about {duration(spent / share - spent)} left")
