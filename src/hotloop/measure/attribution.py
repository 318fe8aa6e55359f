"""Charges a profile's samples to the loops and functions of the source."""

import functools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hotloop.ir.outline import FunctionOutline, LoopOutline
from hotloop.ir.source import Span
from hotloop.measure.sampling import Profile
from hotloop.toolchain.symbols import Frame

_Key = tuple[Path, Span]
_PRAGMA = re.compile(rb"\s*(#\s*pragma\s+omp\s+|_Pragma\s*\(\s*\"\s*omp\s+)(?!barrier|flush)")
_FILLER = re.compile(rb"\s*($|#|//|/\*|\*)")


@dataclass(frozen=True)
class Attribution:
    """Shares of the whole run, from 0 to 1."""

    own: Mapping[_Key, float]
    total: Mapping[_Key, float]
    functions: Mapping[_Key, float]

    def own_share(self, function: FunctionOutline, loop: LoopOutline) -> float:
        """The loop, its inner loops and what it calls, but not the loops of its callees."""
        return min(1.0, self.own.get((function.file.path, loop.span), 0.0))

    def total_share(self, function: FunctionOutline, loop: LoopOutline) -> float:
        """The loop and everything that it calls."""
        return min(1.0, self.total.get((function.file.path, loop.span), 0.0))

    def function_share(self, function: FunctionOutline) -> float:
        """The function and everything that it calls."""
        return min(1.0, self.functions.get((function.file.path, function.span), 0.0))


@dataclass(frozen=True)
class _Place:
    function: _Key
    loops: Mapping[_Key, float]
    """The loops around a line. Those that stand side by side on it each get a part."""


def attribute(profile: Profile, functions: Sequence[FunctionOutline]) -> Attribution:
    in_file = defaultdict(list)
    for function in functions:
        in_file[profile.mirror.name_of(function.file.path)].append(function)

    @functools.cache
    def place_of(frame: Frame) -> _Place | None:
        return _find_place(frame, in_file[frame.file])

    own: defaultdict[_Key, float] = defaultdict(float)
    total: defaultdict[_Key, float] = defaultdict(float)
    inclusive: defaultdict[_Key, float] = defaultdict(float)
    whole = profile.total_weight
    for stack, weight in profile.stacks.items():
        share = weight / whole
        places = [place for place in map(place_of, stack) if place]
        innermost: Mapping[_Key, float] = next((place.loops for place in places if place.loops), {})
        for loop, part in innermost.items():
            own[loop] += share * part
        # Recursion and parallel regions put a loop on the stack twice; it counts once.
        around = {loop: part for place in reversed(places) for loop, part in place.loops.items()}
        for loop, part in around.items():
            total[loop] += share * part
        for key in {place.function for place in places}:
            inclusive[key] += share
    return Attribution(dict(own), dict(total), dict(inclusive))


def _find_place(frame: Frame, functions: Sequence[FunctionOutline]) -> _Place | None:
    holders = [each for each in functions if each.span.line <= frame.line <= each.last_line]
    if not holders:
        return None
    # The name only breaks ties: outlined and cloned code goes by other names.
    function = next((each for each in holders if each.name == frame.function), holders[0])
    loops = _loops_at(frame.line, function, function.loops, 1.0)
    return _Place((function.file.path, function.span), loops)


def _loops_at(
    line: int, function: FunctionOutline, siblings: Sequence[LoopOutline], part: float
) -> dict[_Key, float]:
    holders = [
        loop
        for loop in siblings
        if line <= loop.last_line and (loop.span.line <= line or _heads(line, function, loop))
    ]
    found = {}
    for loop in holders:
        found[function.file.path, loop.span] = part / len(holders)
        found |= _loops_at(line, function, loop.inner, part / len(holders))
    return found


def _heads(line: int, function: FunctionOutline, loop: LoopOutline) -> bool:
    """Whether `line` is in an OpenMP pragma on the loop: outlined code is given that line."""
    above = function.file.data[function.span.start : loop.span.start].split(b"\n")[:-1]
    first = max(0, len(above) - (loop.span.line - line))
    while first > 0 and above[first - 1].rstrip().endswith(b"\\"):
        first -= 1
    lines = re.sub(rb"\\\r?\n", b" ", b"\n".join(above[first:])).split(b"\n")
    return bool(_PRAGMA.match(lines[0])) and all(
        _PRAGMA.match(text) or _FILLER.match(text) for text in lines
    )
