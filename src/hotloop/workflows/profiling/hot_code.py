"""The loops and functions above the threshold."""

from collections.abc import Iterator, Sequence
from functools import partial

from hotloop.ir.outline import FunctionOutline, LoopOutline
from hotloop.workflows.common.containment import contained
from hotloop.workflows.profiling.study import HotCode, HotNest, Study


def find_hot_code(
    study: Study, functions: Sequence[FunctionOutline], least: float
) -> list[HotCode]:
    """The costliest first."""
    shares, profile = study.shares, study.profile
    run_s = profile.total_weight / profile.runs
    found = []
    for function in functions:
        for loop in function.loops:
            if (share := shares.own_share(function, loop)) >= least and share:
                nests = tuple(_nests(study, function, loop, least / 2))
                found.append(HotCode(function, loop, share, share * run_s, nests))
        if (share := shares.self_share(function)) >= least and share:
            is_advised = shares.loopless_share(function) >= max(least, share / 2)
            found.append(HotCode(function, None, share, share * run_s, is_advised=is_advised))
    return sorted(found, key=lambda code: -code.share)


def _nests(
    study: Study, function: FunctionOutline, loop: LoopOutline, least: float
) -> Iterator[HotNest]:
    read = partial(contained, partial(study.sources.read, function, [loop]), loop.span.line)
    yield HotNest(loop, study.shares.own_share(function, loop), read)
    for inner in loop.inner:
        if study.shares.own_share(function, inner) > least:
            yield from _nests(study, function, inner, least)
