"""Compares what runs print and write, apart from what differs between any two runs."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from hotloop.measure.program import Run

_NUMBER = re.compile(rb"(?<![A-Za-z_\d])([-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?)")
_THREADS = rb"\w*threads?|cores?|cpus?"
_THREAD_UNITS = rb"(?:omp |openmp )?threads?|cores?|cpus?"
_TIME_UNITS = rb"[mun]?s|[mun]?secs?|(?:milli|micro|nano)?seconds?|[kmgt]?flop\w*|\w*/s"
_TIMES = (
    rb"(?:run|wall|cpu)?_?tim(?:e|ing)\w*|\w+_time|elapsed|took|wall|clock|seconds?|secs?"
    rb"|rate|speed\w*|bandwidth|throughput|performance|[kmgt]?flop\w*|[kmgt]i?b/s"
)
_SHOWN_CHARACTERS = 100


class _Blanks:
    """Blanks each number that its label or unit shows to be no result.

    Other numbers on the line stay: in `time 0.5 energy 1.25`, the energy is a result.
    """

    def __init__(self, labels: bytes, units: bytes) -> None:
        self._label = re.compile(rb"\b(?:" + labels + rb")\b", re.IGNORECASE)
        self._unit = re.compile(rb"\s*(?:" + units + rb")\b", re.IGNORECASE)

    def words(self, line: bytes) -> tuple[bytes, ...]:
        pieces = _NUMBER.split(line)
        words, is_blank, label = [], False, pieces[0]
        for before, number, after in zip(pieces[::2], pieces[1::2], pieces[2::2], strict=False):
            if re.search(rb"[A-Za-z]", before):
                is_blank = bool(self._label.search(label))
            unit = self._unit.match(after)
            words += [*before.split(), b"#" if is_blank or unit else number]
            label = after[unit.end() :] if unit else after
        return (*words, *pieces[-1].split())


_THREAD_COUNTS = _Blanks(_THREADS, _THREAD_UNITS)
_TIMINGS = _Blanks(_THREADS + b"|" + _TIMES, _THREAD_UNITS + b"|" + _TIME_UNITS)


@dataclass(frozen=True)
class Original:
    """Two runs of the original, or one run twice."""

    first: Run
    second: Run
    has_same_times: bool
    """Whether all runs read the same times from our clock. If so, a printed time is a result."""
    is_interleaved: bool
    """Whether several processes print at once."""

    def difference(self, changed: Run) -> str | None:
        """How `changed` departs from what the two have in common."""
        first, second = self.first, self.second
        return (
            self._printed(first.stdout, second.stdout, changed.stdout)
            or self._printed(first.stderr, second.stderr, changed.stderr)
            or self._written(changed)
        )

    def _written(self, changed: Run) -> str | None:
        old, again, new = (_by_pattern(run.files) for run in (self.first, self.second, changed))
        for key, path in old.items():
            if key not in new and key in again:
                return f"the program does not write {path}"
            if key not in new or key not in again:
                continue
            digests = self.first.files[path], self.second.files[again[key]]
            if changed.files[new[key]] in digests:
                continue
            if digests[0] == digests[1]:
                return f"the program writes something else to {path}"
            return f"{path} cannot be compared, since the original never writes it the same way"
        extra = [path for key, path in new.items() if key not in old and key not in again]
        return f"the program also writes {extra[0]}" if extra else None

    def _printed(self, first: bytes, second: bytes, changed: bytes) -> str | None:
        if changed in (first, second):
            return None
        old, again, new = map(self._lines, (first, second, changed))
        if len(old) != len(again):
            words = (_THREAD_COUNTS if self.has_same_times else _TIMINGS).words
            steady = Counter(old) & Counter(again)
            missing = Counter(map(words, steady.elements())) - Counter(map(words, new))
            line = next((line for line in steady if words(line) in missing), None)
            return None if line is None else f"the program does not print {_shown(line)}"
        for one, other, found in zip_longest(old, again, new):
            if one is None:
                return f"the program also prints {_shown(found)}"
            if found is None:
                return f"the program does not print {_shown(one)}"
            words = (_THREAD_COUNTS if self.has_same_times and one == other else _TIMINGS).words
            if found != one and not _agrees(words(one), words(other), words(found)):
                return f"the program prints {_shown(found)} instead of {_shown(one)}"
        return None

    def _lines(self, output: bytes) -> list[bytes]:
        lines = output.splitlines()
        if self.is_interleaved:
            lines.sort(key=lambda line: (_NUMBER.sub(b"", line).split(), _TIMINGS.words(line)))
        return lines


def _by_pattern(files: Mapping[Path, str]) -> dict[tuple[str, int], Path]:
    """A name may hold a date or a process's number: such files are paired in their order."""
    seen: Counter[str] = Counter()
    found = {}
    for path in sorted(files):
        pattern = re.sub(r"\d+", "#", str(path))
        found[pattern, seen[pattern]] = path
        seen[pattern] += 1
    return found


def _agrees(one: Sequence[bytes], other: Sequence[bytes], found: Sequence[bytes]) -> bool:
    if len(one) != len(other):
        return True
    return len(one) == len(found) and all(
        a != b or a == c for a, b, c in zip(one, other, found, strict=True)
    )


def _shown(line: bytes) -> str:
    return repr(line.decode(errors="replace").strip()[:_SHOWN_CHARACTERS])
