"""Picks, from a whole compiler command line, what changes the meaning of the source."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

_FOLDERS = ("-isystem", "-iquote", "-idirafter", "-isysroot", "--sysroot=", "--sysroot", "-I")
_FILES = ("-include", "-imacros")
_MACROS = ("-D", "-U")
_IGNORED_PAIRS = frozenset({"-o", "-x", "-MF", "-MT", "-MQ", "-Xlinker", "-Xassembler", "-mllvm"})
_KEPT = re.compile(
    r"-std=.+|-ansi|-pthread|-nostdinc|-trigraphs|-O([0-3sgz]|fast)?|-m(32|64|x32)"
    r"|-f(no-)?((un)?signed-char|short-(enums|wchar)|fast-math|finite-math-only|ms-extensions)"
    r"|-f(gnu89-inline|pack-struct(=\d+)?|freestanding)"
)
_OPENMP_4_5 = "201511"


@dataclass(frozen=True)
class Flags:
    arguments: tuple[str, ...]
    machine: tuple[str, ...]
    """`-m` options. They define macros, but clang does not know all of gcc's."""
    typed_aliasing: bool
    signed_wraps: bool


def read_flags(flags: Sequence[str], root: Path) -> Flags:
    arguments: list[str] = []
    machine: list[str] = []
    optimized = wraps = False
    aliasing: bool | None = None
    words = _unwrapped(flags)
    for word in words:
        if option := next((o for o in _FOLDERS + _FILES + _MACROS if word.startswith(o)), None):
            value = word.removeprefix(option) or next(words, "")
            if option in _FOLDERS or (option in _FILES and (root / value).is_file()):
                value = str(root / value)
            arguments += [option.rstrip("="), value]
        elif word in _IGNORED_PAIRS:
            next(words, None)
        elif _KEPT.fullmatch(word):
            arguments.append(word)
            if word.startswith("-O"):
                optimized = word not in ("-O", "-O0", "-O1", "-Og")
        elif word.startswith("-m"):
            machine.append(word)
        elif word in ("-fopenmp", "-qopenmp") or word.startswith("-fopenmp="):
            # With the flag itself, libclang would hide the loops under pragmas.
            arguments.append(f"-D_OPENMP={_OPENMP_4_5}")
        elif word in ("-fstrict-aliasing", "-fno-strict-aliasing"):
            aliasing = word == "-fstrict-aliasing"
        elif word in ("-fwrapv", "-fno-strict-overflow", "-fno-wrapv"):
            wraps = word != "-fno-wrapv"
    # gcc relies on types only from -O2, so programs built below that may break the rule.
    typed_aliasing = optimized if aliasing is None else aliasing
    return Flags(tuple(arguments), tuple(machine), typed_aliasing, wraps)


def _unwrapped(flags: Sequence[str]) -> Iterator[str]:
    for flag in flags:
        if flag.startswith("-Wp,"):
            yield from flag.split(",")[1:]
        elif flag != "-Xpreprocessor":
            yield flag
