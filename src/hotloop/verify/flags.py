"""A new flag is part of the change: -fopenmp wakes dormant pragmas and `_OPENMP` branches."""

import re
import time
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from hotloop.ir.source import Refusal
from hotloop.measure.program import BuildError, Program, Run, RunError
from hotloop.verify.differential import HANG_FACTOR, HANG_GRACE_S
from hotloop.verify.reference import wait_for_new_second

_NUMBER = re.compile(rb"(?<![A-Za-z_\d])([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)")
_UNITS = rb"[mun]?s|[mun]?secs?|(?:milli|micro|nano)?seconds?|[kmgt]?flop\w*|[kmgt]i?b/s|\w*/s"
_LABEL = re.compile(
    rb"\b(?:(?:run|wall|cpu)?_?tim(?:e|ing)\w*|\w+_time|elapsed|took|wall|clock|seconds?|secs?"
    rb"|rate|speed\w*|bandwidth|throughput|performance|[kmgt]?flop\w*|[kmgt]i?b/s"
    rb"|\w*threads?|cores?|cpus?)\b",
    re.I,
)
_UNIT = re.compile(rb"\s*(?:" + _UNITS + rb"|(?:omp |openmp )?threads?|cores?|cpus?)\b", re.I)
_SHOWN_CHARACTERS = 100


def harm_of_flags(program: Program, flags: Sequence[str], threads: int) -> Refusal | None:
    """None if the unedited program does the same with `flags` as without."""
    if not flags:
        return None
    plain = program.build()
    environment = {"OMP_NUM_THREADS": str(threads)}
    try:
        flagged = program.build(flags=flags)
    except BuildError as error:
        return _refusal(flags, str(error))
    if flagged.code_digest == plain.code_digest:
        return None
    began = time.monotonic()
    first = program.run(plain, environment)
    try:
        changed = program.run(flagged, environment, HANG_FACTOR * first.wall_s + HANG_GRACE_S)
    except RunError as error:
        return _refusal(flags, str(error))
    if _difference(first, first, changed) is None:
        return None
    wait_for_new_second(began)
    difference = _difference(first, program.run(plain, environment), changed)
    return None if difference is None else _refusal(flags, difference)


def _refusal(flags: Sequence[str], what: str) -> Refusal:
    spelled = " ".join(flags)
    return Refusal(
        f"with {spelled} and no other change, {what}",
        line=0,
        remedy=f"fix the code that {spelled} wakes, or add it to --cflags if that is as intended",
    )


def _difference(first: Run, second: Run, changed: Run) -> str | None:
    """How `changed` departs from what the two runs of the original have in common."""
    for path in sorted(first.files.keys() & second.files.keys()):
        if path not in changed.files:
            return f"the program does not write {path}"
        if first.files[path] == second.files[path] != changed.files[path]:
            return f"the program writes something else to {path}"
    if first.files.keys() == second.files.keys() and (new := changed.files.keys() - first.files):
        return f"the program also writes {min(new)}"
    return _printed_difference(first.stdout, second.stdout, changed.stdout) or _printed_difference(
        first.stderr, second.stderr, changed.stderr
    )


def _printed_difference(first: bytes, second: bytes, changed: bytes) -> str | None:
    if changed in (first, second):
        return None
    old, again, new = first.splitlines(), second.splitlines(), changed.splitlines()
    if len(old) != len(again):
        steady = Counter(old) & Counter(again)
        missing = Counter(map(_words, steady.elements())) - Counter(map(_words, new))
        line = next((line for line in steady if _words(line) in missing), None)
        return None if line is None else f"the program does not print {_shown(line)}"
    for one, other, found in zip_longest(old, again, new):
        if one is None:
            return f"the program also prints {_shown(found)}"
        if found is None:
            return f"the program does not print {_shown(one)}"
        if found != one and not _agrees(_words(one), _words(other), _words(found)):
            return f"the program prints {_shown(found)} instead of {_shown(one)}"
    return None


def _agrees(one: Sequence[bytes], other: Sequence[bytes], found: Sequence[bytes]) -> bool:
    if len(one) != len(other):
        return True
    return len(one) == len(found) and all(
        a != b or a == c for a, b, c in zip(one, other, found, strict=True)
    )


def _words(line: bytes) -> tuple[bytes, ...]:
    """Blanks each number that its label or unit shows to be a time, a rate or a thread count.

    Other numbers on the line stay: in `time 0.5 energy 1.25`, the energy is a result.
    """
    pieces = _NUMBER.split(line)
    words, is_blank, label = [], False, pieces[0]
    for before, number, after in zip(pieces[::2], pieces[1::2], pieces[2::2], strict=False):
        if re.search(rb"[A-Za-z]", before):
            is_blank = bool(_LABEL.search(label))
        unit = _UNIT.match(after)
        words += [*before.split(), b"#" if is_blank or unit else number]
        label = after[unit.end() :] if unit else after
    return (*words, *pieces[-1].split())


def _shown(line: bytes) -> str:
    return repr(line.decode(errors="replace").strip()[:_SHOWN_CHARACTERS])
