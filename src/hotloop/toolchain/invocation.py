"""What one command line asks of a compiler."""

# The tests in os.path never raise; those of Path do, for long names and closed folders.
# ruff: noqa: PTH113

import enum
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hotloop.ir.dialect import Language
from hotloop.toolchain.flags import Flag, group_flags, without_outputs
from hotloop.toolchain.languages import NAMED_BY_X, language_of_driver, language_of_file

LAUNCHERS = {"ccache", "sccache", "distcc", "icecc", "buildcache"}
"""They take a compiler's whole command line, and may answer it without running it."""
_NO_CODE = {"-S", "-M", "-MM", "-###", "-fsyntax-only", "--version", "--help", "-r"}
_DEEPEST_RESPONSE = 16


class Goal(enum.Enum):
    PREPROCESS = enum.auto()
    COMPILE = enum.auto()
    LINK = enum.auto()
    OTHER = enum.auto()


@dataclass(frozen=True)
class Source:
    operand: str
    language: Language
    forced: str | None
    """The value of the `-x` before it."""


@dataclass(frozen=True)
class Invocation:
    program: str
    folder: Path
    goal: Goal
    items: tuple[Flag | Source, ...]
    """In their order, without outputs."""
    output: str | None

    @property
    def sources(self) -> list[Source]:
        return [item for item in self.items if isinstance(item, Source)]

    @property
    def flags(self) -> list[Flag]:
        return [item for item in self.items if isinstance(item, Flag)]

    def flags_for(self, source: Source) -> tuple[Flag, ...]:
        forced = [Flag("-x", source.forced)] if source.forced else []
        return (*(flag for flag in self.flags if not flag.is_for_linker), *forced)

    def object_of(self, source: Source) -> Path:
        return self.folder / (self.output or f"{Path(source.operand).stem}.o")


def read_invocation(program: str, words: Sequence[str], folder: Path) -> Invocation:
    """The files that it names must still be there."""
    flags = group_flags(_without_precompiled(_expanded(words, folder)))
    names = {flag.name for flag in flags}
    goal = Goal.LINK
    if names & _NO_CODE:
        goal = Goal.OTHER
    elif names & {"-E", "-c"}:
        goal = Goal.PREPROCESS if "-E" in names else Goal.COMPILE
    outputs = [flag.value for flag in flags if flag.name == "-o"]
    is_cxx = language_of_driver(Path(program).name) is Language.CXX
    items: list[Flag | Source] = []
    forced = None
    for flag in _with_bare_archives(without_outputs(flags), folder):
        if flag.name == "-x":
            forced = None if flag.value == "none" else flag.value
        elif flag.name or flag.value is None:
            items += [flag] * (flag.name != "-E")
        elif not os.path.isfile(folder / flag.value):
            # The value of a flag that we do not know.
            items.append(Flag(flag.value))
        elif language := NAMED_BY_X.get(forced) if forced else language_of_file(Path(flag.value)):
            as_cxx = is_cxx and language is Language.C and not forced
            items.append(Source(flag.value, Language.CXX if as_cxx else language, forced))
        else:
            items.append(flag)
    return Invocation(program, folder, goal, tuple(items), outputs[-1] if outputs else None)


def _expanded(words: Iterable[str], folder: Path, depth: int = 0) -> Iterator[str]:
    for word in words:
        if word.startswith("@") and depth < _DEEPEST_RESPONSE and os.path.isfile(folder / word[1:]):
            text = os.fsdecode((folder / word[1:]).read_bytes())
            try:
                inner = shlex.split(text)
            except ValueError:
                inner = text.split()
            yield from _expanded(inner, folder, depth + 1)
        else:
            yield word


def _without_precompiled(words: Iterable[str]) -> list[str]:
    """CMake's way to hand clang a precompiled header, which would hide an edit to that header."""
    line = "".join(f"{word}\0" for word in words)
    line = re.sub("-Xclang\0-include-pch\0-Xclang\0[^\0]*\0", "", line)
    return line.replace("-Xclang\0-include\0-Xclang\0", "-include\0").split("\0")


def _with_bare_archives(flags: Iterable[Flag], folder: Path) -> Iterator[Flag]:
    """Takes `-Wl,--whole-archive,libx.a` apart, so that libx.a shows as an input."""

    def is_input(word: str) -> bool:
        return word.endswith((".a", ".o")) and os.path.isfile(folder / word)

    for flag in flags:
        parts = flag.name.split(",")[1:] if flag.name.startswith("-Wl,") else []
        if any(map(is_input, parts)):
            yield from (Flag("", part) if is_input(part) else Flag(f"-Wl,{part}") for part in parts)
        else:
            yield flag
