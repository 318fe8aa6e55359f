"""Changes to the program. The gain of each comes from a replay with that change made."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hotloop.gpu.dependences.arrays import NONE, Indices, Mask, groups, pick
from hotloop.gpu.dependences.blocking import SYNCS
from hotloop.gpu.dependences.columns import SECOND, US
from hotloop.gpu.dependences.graph import Graph
from hotloop.gpu.dependences.launches import INLINE_COPY_BYTES
from hotloop.gpu.replay.changes import Changes
from hotloop.gpu.replay.copies import UNKNOWN_LINK, find_ways
from hotloop.gpu.replay.hardware import Setting
from hotloop.gpu.replay.results import Advice, Cause, Run
from hotloop.gpu.replay.scenarios import Scenario, make_outlook
from hotloop.gpu.replay.scheduler import schedule
from hotloop.gpu.trace import Direction, Role
from hotloop.gpu.values import Needless
from hotloop.machine.sizes import format_size
from hotloop.machine.system.curves import Placement

_WORTH_TELLING = 0.01
"""Of the span. Faults of single copies are told whatever they gain."""
_TINY_KERNEL = 20 * US
_MANY_LAUNCHES = 20
_LONGEST_GLUE = 1000 * US
"""More host work than this between two launches is taken to be real work, which a graph keeps."""
_REMEDIES = {
    "repeated": "bring data that the target holds already. Copy them once, and keep them there.",
    "unused": "bring data that nothing reads. Leave them out.",
    "round trip": "take data back to where they came from. Keep them on the GPU.",
}


class Adviser:
    def __init__(self, graph: Graph, setting: Setting, scenario: Scenario, run: Run) -> None:
        self._graph, self._setting, self._scenario, self._run = graph, setting, scenario, run
        self._columns, self._calls = graph.columns, graph.columns.calls

    def advise(self, needless: Sequence[Needless]) -> tuple[Advice, ...]:
        general = [*self._graphs(), *self._overlap(), *self._syncs(), *self._allocations()]
        least = _WORTH_TELLING * self._run.span_s
        found = [*self._pinning(), *self._needless(needless)]
        found += [advice for advice in general if advice.gain_s > least]
        return tuple(sorted(found, key=lambda advice: -advice.gain_s))

    def _gain(self, scenario: Scenario) -> float:
        return max(self._run.span_s - schedule(self._graph, scenario).span / SECOND, 0.0)

    def _counted(self, copies: Indices) -> str:
        size = np.nansum(self._columns.bytes[copies])
        count = "1 copy" if len(copies) == 1 else f"{len(copies):,} copies"
        return f"{count}, {format_size(int(size))}" if size else count

    def _pinning(self) -> Iterator[Advice]:
        ways = find_ways(self._columns, self._scenario.held)
        pageable = [found for way, found in ways.items() if way.placement is Placement.PAGEABLE]
        if not pageable:
            return
        copies = np.sort(np.concatenate(pageable))
        text = (
            f"Pageable host memory is copied through a staging buffer, and holds the host "
            f"({self._counted(copies)}). Allocate it pinned, once: cudaMallocHost, or pin_memory."
        )
        is_sure = self._columns.transfer.where(lambda one: one and one.pageable)[copies].all()
        if not is_sure:
            text += " The trace does not name the kind of this memory: it may be pinned already."
        pinned = make_outlook(self._graph, self._setting, Changes(memory=Placement.PINNED))
        gain = self._gain(pinned.likely)
        if UNKNOWN_LINK in pinned.assumptions:
            text += f" {UNKNOWN_LINK}"
        is_small = self._columns.bytes[copies].sum() <= INLINE_COPY_BYTES
        if not is_small or gain >= _WORTH_TELLING * self._run.span_s:
            yield Advice("pageable_copies", text, gain, not is_sure, tuple(copies.tolist()))

    def _needless(self, needless: Sequence[Needless]) -> Iterator[Advice]:
        for why, remedy in _REMEDIES.items():
            found = [one for one in needless if one.why == why]
            if not found:
                continue
            copies = np.array([one.activity for one in found], dtype=np.int64)
            certain = all(one.certain for one in found)
            text = f"Some copies ({self._counted(copies)}) {'' if certain else 'seem to '}{remedy}"
            if not certain:
                text += " The trace does not show all that reads or writes them: check first."
            gain = self._gain(self._without(copies))
            name = f"{why.replace(' ', '_')}_copies"
            yield Advice(name, text, gain, not certain, tuple(copies.tolist()))

    def _without(self, copies: Indices) -> Scenario:
        durations, own = self._scenario.durations.copy(), self._scenario.own.copy()
        tail = self._scenario.tail.copy()
        durations[copies] = tail[copies] = 0
        own[self._columns.launch[copies[self._columns.launched[copies]]]] = 0
        return replace(self._scenario, durations=durations, own=own, tail=tail)

    def _graphs(self) -> Iterator[Advice]:
        columns, calls, scenario = self._columns, self._calls, self._scenario
        single = pick(columns.first_of_call() == columns.last_of_call(), columns.launch, False)
        tiny = single & columns.kernel & (columns.duration <= _TINY_KERNEL)
        if (count := int(tiny.sum())) < _MANY_LAUNCHES:
            return
        captured: Mask = pick(tiny, columns.next_launched, False) & (columns.last_launched != NONE)
        captured &= calls.role.among(Role.LAUNCH, Role.OTHER, Role.RECORD_EVENT, Role.STREAM_WAIT)
        # The first launch after a synchronisation stands for that of the graph.
        captured &= ~pick(calls.role.among(*SYNCS, Role.BLOCKING_COPY), calls.previous, True)
        own, host_work = (
            np.where(captured & (times <= _LONGEST_GLUE), 0.0, times)
            for times in (scenario.own, scenario.host_work)
        )
        text = (
            f"{count:,} kernels run for {_TINY_KERNEL / US:.0f} µs or less, and the GPU waits for "
            "their launches. Capture them in a graph, or fuse them. The gain needs the host's work "
            "between these launches to go too."
        )
        gain = self._gain(replace(scenario, own=own, host_work=host_work))
        yield Advice("tiny_launches", text, gain, True, tuple(np.flatnonzero(tiny).tolist()))

    def _overlap(self) -> Iterator[Advice]:
        """At best the copies hide wholly, behind as much other work as there is."""
        columns, scenario = self._columns, self._scenario
        critical = self._run.critical_activities
        exposed = critical[columns.over_link[critical] & ~columns.migration[critical]]
        least = _WORTH_TELLING * self._run.span_s
        if self._run.critical_s.get(Cause.COPIES, 0) < least or not len(exposed):
            return
        sharing = scenario.sharing
        pools = groups(sharing.pool, sharing.pool != NONE)
        busiest = max((scenario.durations[members].sum() for _, members in pools), default=0)
        hidden = replace(scenario, durations=np.where(columns.over_link, 0.0, scenario.durations))
        gain = min(
            self._gain(hidden),
            self._run.critical_s.get(Cause.KERNELS, 0.0),
            self._run.span_s - float(busiest) / SECOND,
        )
        text = (
            f"Copies on the critical path ({self._counted(exposed)}) take turns with kernels. "
            "Issue them from pinned memory in a stream of their own, in pieces or one step ahead. "
            "The gain needs kernels that do not depend on the piece under way."
        )
        yield Advice("missed_overlap", text, gain, True, tuple(exposed.tolist()))

    def _syncs(self) -> Iterator[Advice]:
        columns, waits = self._columns, self._scenario.call_waits
        midway = self._calls.role.among(*SYNCS) & (columns.next_launched != NONE)
        midway &= columns.last_launched != NONE
        # The host does need to wait for data that it has asked for.
        fetched = columns.direction.among(Direction.TO_HOST)
        midway &= ~pick(fetched, columns.last_launched, False)
        midway[waits.after[fetched[waits.before]]] = False
        if not (count := len(np.unique(waits.after[midway[waits.after]]))):
            return
        text = (
            f"The host waits for the GPU without fetching a result ({count:,} of its calls), and "
            "the GPU then waits for the host. Let streams and events keep the order. The gain "
            "needs a host that touches none of the GPU's data at those points."
        )
        gain = self._gain(replace(self._scenario, call_waits=waits.where(~midway[waits.after])))
        yield Advice("needless_waits", text, gain, True, ())

    def _allocations(self) -> Iterator[Advice]:
        columns, scenario = self._columns, self._scenario
        midway = self._calls.role.among(Role.ALLOCATE, Role.FREE) & (columns.last_launched != NONE)
        midway &= columns.next_launched != NONE
        if not midway.any():
            return
        waits = scenario.call_waits.where(~midway[scenario.call_waits.after])
        own = np.where(midway, 0.0, scenario.own)
        text = (
            f"Memory is allocated or freed between launches ({int(midway.sum()):,} of the calls). "
            "Allocate before the work starts, or from a pool. The gain needs these calls to do "
            "nothing else, whereas a first call also sets up the context or a library."
        )
        gain = self._gain(replace(scenario, own=own, call_waits=waits))
        yield Advice("allocations", text, gain, True, ())
