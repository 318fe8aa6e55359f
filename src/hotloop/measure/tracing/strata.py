"""Sorts the calls into strata, which are sampled separately.

A stratum is the lines of one loop without its inner loops, or of one function without its loops.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hotloop.ir.outline import FunctionOutline, LoopOutline
from hotloop.measure.attribution import Places
from hotloop.measure.sampling import Profile
from hotloop.measure.stacks import Stack
from hotloop.measure.tracing.instrumenting import Call

_LEAST_SHARE = 0.003
_LEAST_PART = 0.02
"""Of a subject's time, for a stratum to get windows of its own."""


class Subject(NamedTuple):
    """An outermost loop with the callees that have no loops, or a function's own lines."""

    function: FunctionOutline
    loop: LoopOutline | None

    @property
    def key(self) -> Hashable:
        return self.function.file.path, (self.loop or self.function).span


@dataclass(eq=False)
class Stratum:
    share: float
    """Of the run's time."""
    subject: int
    """The one that most of it belongs to."""
    sites: range = range(0)
    is_sampled: bool = False
    """Whether it opens windows. The others are only seen in those of their neighbours."""
    is_counted: bool = False
    stake: float = 0.0
    """The share of the largest subject that depends on its windows."""


@dataclass
class Membership:
    parts: dict[int, float] = field(default_factory=dict)
    """By site. A callee's is divided among the loops that call it."""
    is_counted: bool = False
    """Whether its strata must be weighted by how often they run."""
    root: Hashable = None
    """The outermost loop around it. Subjects with the same root take turns in the caches."""


@dataclass(frozen=True)
class Sites:
    calls: Mapping[int, Call]
    """By site. The numbers start at 1, and follow the strata."""
    strata: Sequence[Stratum]
    subjects: Sequence[Membership]


class _Path(NamedTuple):
    """Where a stack is, from the innermost frame out."""

    callees: tuple[Hashable, ...]
    """The functions that stand before the first loop."""
    loops: tuple[Hashable, ...]
    function: Hashable
    root: Hashable

    @property
    def stratum(self) -> Hashable:
        return next(iter(self.loops or self.callees), None)


def _path(places: Places, stack: Stack) -> _Path:
    found = places.on(stack)
    # The templates of a library are compiled with the program, but have no outline.
    callees: list[Hashable] = []
    for frame in stack:
        if places.on((frame,)):
            break
        callees.append((frame.file, frame.function))
    first = next((at for at, place in enumerate(found) if place.loops), len(found))
    own = [place.function for place in found[:first]]
    loops = tuple(reversed([*found[first].loops])) if found[first:] else ()
    root = next((loop for place in reversed(found) for loop in place.loops), None)
    return _Path((*own, *reversed(callees)), loops, found[0].function if found else None, root)


def stratify(
    calls: Iterable[Call],
    subjects: Sequence[Subject],
    profile: Profile,
    functions: Sequence[FunctionOutline],
) -> Sites:
    places = Places(profile.mirror, functions)
    numbers = {subject.key: number for number, subject in enumerate(subjects)}

    def owners(path: _Path) -> list[int]:
        return [numbers[key] for key in (*path.loops[-1:], path.function) if key in numbers]

    shares: defaultdict[Hashable, float] = defaultdict(float)
    within: defaultdict[Hashable, defaultdict[int, float]] = defaultdict(lambda: defaultdict(float))
    roots: defaultdict[int, defaultdict[Hashable, float]] = defaultdict(lambda: defaultdict(float))
    whole = profile.total_weight
    for stack, weight in profile.stacks.items():
        path = _path(places, stack)
        # A callee that is inlined in the traced build has its sites in the loop's stratum.
        for key in {*path.callees, *path.loops[:1]}:
            shares[key] += weight / whole
            for number in owners(path):
                within[key][number] += weight / whole
        for number in owners(path):
            roots[number][path.root] += weight

    members: defaultdict[Hashable, list[tuple[Call, dict[int, float]]]] = defaultdict(list)
    for call in calls:
        path = _path(places, call.stack)
        key = path.stratum
        callers = {} if path.loops else within[key]
        parts = {
            number: share / shares[key]
            for number, share in callers.items()
            if subjects[number].loop or path.function is None
        }
        if parts := parts | dict.fromkeys(owners(path), 1.0):
            members[key].append((call, parts))

    memberships = [
        Membership(root=max(roots[number], key=roots[number].__getitem__, default=None))
        for number in range(len(subjects))
    ]
    sites: dict[int, Call] = {}
    strata = []
    for key, own in members.items():
        first = len(sites) + 1
        for site, (call, parts) in enumerate(own, first):
            sites[site] = call
            for number, part in parts.items():
                memberships[number].parts[site] = part
        main = max(own[0][1], key=lambda one: (subjects[one].loop is not None, own[0][1][one]))
        strata.append(Stratum(shares[key], main, range(first, len(sites) + 1)))
    for membership in memberships:
        _choose(membership, strata)
    return Sites(sites, strata, memberships)


def _choose(membership: Membership, strata: Sequence[Stratum]) -> None:
    own = [one for one in strata if not membership.parts.keys().isdisjoint(one.sites)]
    if not own:
        return
    share = sum(one.share for one in own)
    least = max(_LEAST_SHARE, _LEAST_PART * share)
    main = max(own, key=lambda one: one.share)
    sampled = [one for one in own if one.share >= least or one is main]
    membership.is_counted = len(sampled) > 1
    for stratum in own:
        stratum.is_sampled |= stratum in sampled
        stratum.stake = max(stratum.stake, share if stratum is main else stratum.share)
        stratum.is_counted |= membership.is_counted
