"""The cache model's figures as the report gives them, and where they put a loop on the roofline."""

import re
from collections.abc import Sequence

from hotloop.analysis.caches import Tally
from hotloop.analysis.roofline import Use, Work, attainable
from hotloop.machine.caches import Cache
from hotloop.machine.model import LEVELS, MEMORY, Machine
from hotloop.report.analyze import DistanceReport
from hotloop.report.base import Origin
from hotloop.report.roofline import LiftReport, LimitReport, MissReport, RooflineReport

TLB = "TLB"


def is_guess(assumptions: Sequence[str]) -> bool:
    """Whether one concerns the accesses of a line, and not only where the arrays lie."""
    return any(re.search(r"(?i)\bline \d", one) for one in assumptions)


def origin_of(assumptions: Sequence[str], method: str) -> Origin:
    return Origin.ESTIMATED if is_guess(assumptions) else Origin(method)


def miss_reports(tally: Tally, origin: Origin) -> dict[str, MissReport]:
    reports = {}
    for level, misses in tally.misses.items():
        figures = {
            name: getattr(misses, name) for name in ("total", "cold", "capacity", "conflict")
        }
        if level != TLB:
            figures |= {
                "write_backs": misses.write_backs,
                "bytes": misses.bytes_fetched,
                "written_bytes": misses.bytes_written_back,
            }
        reports[level] = MissReport(**figures, sources=dict.fromkeys(figures, origin))
    return reports


def distance_report(tally: Tally, origin: Origin) -> DistanceReport | None:
    if tally.distances is None:
        return None
    figures = {name: getattr(tally.distances, name) for name in ("minimum", "median", "maximum")}
    return DistanceReport(**figures, sources=dict.fromkeys(figures, origin))


def bytes_by_source(tally: Tally, caches: Sequence[Cache]) -> dict[str, int]:
    """What each level exchanges with the cache before it. The last cache is fed by memory."""
    sources = [*(cache.name for cache in caches[1:]), MEMORY]
    return {
        source: tally.misses[cache.name].bytes_fetched + tally.misses[cache.name].bytes_written_back
        for cache, source in zip(caches, sources, strict=False)
        if source in LEVELS
    }


def roofline_report(machine: Machine, work: Work, use: Use) -> RooflineReport | None:
    bound = attainable(machine, work, use)
    if bound is None:
        return None
    from_memory = work.bytes.get(MEMORY)
    return RooflineReport(
        cores=min(use.cores, machine.cores),
        simd=use.simd,
        fma=use.fma,
        intensity=work.flops / from_memory if from_memory else None,
        gflops=bound.gflops,
        seconds=bound.seconds,
        limits=[LimitReport(**vars(limit)) for limit in bound.limits],
        lifts=[
            LiftReport(description=lift.description, gain=lift.gain, then=lift.then.description)
            for lift in bound.lifts
        ],
    )
