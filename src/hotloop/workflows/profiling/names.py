"""Gives each traced site the name that the source has for its array.

The column of a C or C++ access usually settles it. Otherwise the names in the statement are matched
with the objects that its sites touch: by a write to the same object, by the object's own name, and
last by their order.
"""

import functools
import re
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hotloop.frontends.mentions import Mention, Mentions, mentions_in
from hotloop.measure.scratch import Mirror
from hotloop.measure.tracing.instrumenting import Call
from hotloop.measure.tracing.objects import Object
from hotloop.toolchain.symbols import Frame
from hotloop.workflows.profiling.trace import Trace

_ACCESSOR = re.compile(r"operator ?(\(\)|\[\])|::at\(|^at$")
_COMMON_BLOCK = re.compile(r"[a-z]\w*_|__BLNK__")
_SIMILAR_COUNTS = 1.5
_LARGEST_SCALAR = 16
_LONGEST_STATEMENT = 40


@dataclass
class _Site:
    call: Call
    frame: Frame
    row: int
    """In its stratum's snapshot."""
    is_fixed: bool
    """Whether it always reads one address: a scalar, or the pointer to an array."""
    array: Hashable = None
    name: str | None = None


class Names:
    def __init__(self, trace: Trace, mirror: Mirror) -> None:
        self._trace, self._mirror = trace, mirror
        self._functions = {mirror.name_of(one.file.path): one for one in trace.functions}
        self._callees = {name.lower() for one in trace.functions for name in one.callees}
        self._mentions = functools.cache(self._read)
        self._given_name = functools.cache(self._find_given_name)
        tallies = trace.tallies
        self._moving = set(tallies["site"][tallies["lowest"] < tallies["highest"]].tolist())
        self.of: dict[int, str] = {}
        """By site. The pointers, bounds and scalars that have no name of their own are absent."""
        self.lines: dict[int, int] = {}
        for stratum in trace.sites.strata:
            self._name_stratum(trace.snapshot(stratum.sites))

    def _read(self, file: Path) -> Mentions:
        return mentions_in(self._functions[file].file, self._functions[file].dialect)

    def _name_stratum(self, rows: Mapping[int, int]) -> None:
        sites: dict[int, _Site] = {}
        statements: defaultdict[tuple[Path, int], list[_Site]] = defaultdict(list)
        for number, row in sorted(rows.items()):
            call = self._trace.sites.calls[number]
            frames = [one for one in call.stack if one.file in self._functions]
            frame = next((one for one in frames if not _ACCESSOR.search(one.function)), None)
            is_fixed = number not in self._moving and not call.writes
            site = sites[number] = _Site(call, frame or (frames or call.stack)[0], row, is_fixed)
            self.lines[number] = site.frame.line
            if frames:
                mentions = self._mentions(site.frame.file)
                column = call.column if site.frame is call.stack[0] else 0
                site.name = mentions.at(site.frame.line, column, call.writes)
                if site.name and site.name.lower() in self._callees:
                    site.name = None  # An accessor, or else the read of an argument.
                if not is_fixed:
                    statements[site.frame.file, mentions.statement(site.frame.line)[0]].append(site)
        moving = [site for site in sites.values() if not site.is_fixed]
        self._find_arrays(moving)
        for _ in range(2):  # What one statement settles may settle another.
            for (file, line), own in statements.items():
                self._match(own, self._mentions(file).statement(line)[1], _known(moving))
        known = _known(moving)
        for site in moving:
            site.name = site.name or known.get(site.array) or self._own_name(site)
            if site.name is None and self._trace.objects[site.row].storage != "stack":
                site.name = f"(array at line {site.frame.line})"
        arrays = {site.name for site in moving}
        firsts = self._trace.tallies["first"]
        elements = {firsts[site.row]: site.name for site in moving}
        for number, site in sites.items():
            name = site.name
            if site.is_fixed:
                is_scalar = 0 < self._trace.objects[site.row].size <= _LARGEST_SCALAR
                name = name or (self._own_name(site) if is_scalar else None)
                # The pointer to an array is not part of it.
                name = elements.get(firsts[site.row], None if name in arrays else name)
            if name:
                self.of[number] = name

    def _find_arrays(self, sites: Sequence[_Site]) -> None:
        """In a stack or a common block, sites are of one array if their addresses overlap."""
        tallies, end, run = self._trace.tallies, -1, 0
        for site in sorted(sites, key=lambda one: int(tallies[one.row]["lowest"])):
            found, tally = self._trace.objects[site.row], tallies[site.row]
            run += int(tally["lowest"]) > end
            end = max(end, int(tally["highest"]))
            is_whole = found.size and not _COMMON_BLOCK.fullmatch(found.symbol)
            site.array = found if is_whole else run

    def _match(
        self, sites: Sequence[_Site], mentions: Sequence[Mention], known: Mapping[Hashable, str]
    ) -> None:
        names = {_last_part(one.name): one.name for one in mentions}
        targets = [one.name for one in mentions if one.is_assigned]
        written = {site.array for site in sites if site.call.writes}
        for site in sites:
            if site.name is None and known.get(site.array) in names.values():
                site.name = known[site.array]
            elif site.name is None and site.call.writes and len(targets) == len(written) == 1:
                site.name = targets[0]
        for site in sites:
            own = names.get(_last_part(self._own_name(site) or "")) if not site.name else None
            # A caller may know the array by the name that another one has here.
            if own and not any(
                name == own and array != site.array for array, name in known.items()
            ):
                site.name = own
        taken = {site.name for site in sites} | set(known.values())
        left = dict.fromkeys(
            one.name
            for one in mentions
            if one.is_indexed and not one.is_assigned and one.name not in taken
        )
        unnamed = [site for site in sites if site.name is None]
        arrays = dict.fromkeys(site.array for site in unnamed)
        free = [name for name in left if name.lower() not in self._callees]
        free = free if len(free) >= len(arrays) else list(left)
        counts = np.array([self._trace.tallies[site.row]["accesses"] for site in unnamed])
        # A read that the compiler moved out of the loop has lost its place in the order.
        if unnamed and len(free) == len(arrays):
            is_in_order = len(free) == 1 or counts.max() <= _SIMILAR_COUNTS * counts.min()
            for site in unnamed * bool(is_in_order):
                site.name = free[list(arrays).index(site.array)]

    def _own_name(self, site: _Site) -> str | None:
        row = site.row
        return self._given_name(self._trace.objects[row], int(self._trace.processes[row]))

    def _find_given_name(self, found: Object, process: int) -> str | None:
        """The name that the object was declared or allocated under."""
        if found.symbol:
            if _COMMON_BLOCK.fullmatch(found.symbol):
                return None
            return re.sub(r"^__\w+?_MOD_|^.*::|\.\d+$", "", found.symbol)
        places = self._trace.memories[process].allocation_places
        place = places.get(found.caller)
        if place is None or (file := self._mirror.name_of(place.file)) not in self._functions:
            return None
        mentions = self._mentions(file)
        first = mentions.statement(place.line)[0]
        callers = [
            caller
            for caller, other in places.items()
            if other.file == place.file
            and 0 <= other.line - first < _LONGEST_STATEMENT
            and mentions.statement(other.line)[0] == first
        ]
        allocated = mentions.allocated(place.line)
        return allocated[callers.index(found.caller)] if len(allocated) == len(callers) else None


def _known(sites: Sequence[_Site]) -> dict[Hashable, str]:
    """The arrays that go by one name only."""
    names = defaultdict(set)
    for site in sites:
        if site.name:
            names[site.array].add(site.name)
    return {array: own.pop() for array, own in names.items() if len(own) == 1}


def _last_part(name: str) -> str:
    return re.split(r"%|\.|->", name)[-1].lower()
