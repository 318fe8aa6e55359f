"""Turns addresses in an executable into source lines, through inlining."""

import os
import re
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from hotloop.errors import InputError
from hotloop.toolchain.process import run_process

HOW_TO_GET_ADDR2LINE = (
    "install binutils (Debian, Ubuntu: apt install binutils; Fedora: dnf install binutils)"
)
_TIMEOUT_S = 300
_ANSWER_BYTES = 128 << 20
_PLACE = re.compile(r"(.*):(\d+|\?)(?: \(discriminator \d+\))?")
_NEIGHBOURS = [sign * distance for distance in (1, 4, 8, 16, 32, 64, 128) for sign in (1, -1)]


class Frame(NamedTuple):
    function: str
    file: Path
    line: int


def find_addr2line() -> str:
    found = shutil.which("addr2line") or shutil.which("llvm-addr2line")
    if found is None:
        raise InputError(f"addr2line was not found: {HOW_TO_GET_ADDR2LINE}")
    return found


def locate(executable: Path, addresses: Collection[int]) -> dict[int, tuple[Frame, ...]]:
    """Each address's frames, from the innermost inlined call to the function that holds the code.

    Code without debug information has no frames.
    """
    frames = _ask(executable, addresses)
    # clang gives line 0 to instructions that it merged or moved. Their neighbours know better.
    vague = [address for address in addresses if not _has_lines(frames[address])]
    nearby = _ask(executable, {max(0, at + step) for at in vague for step in _NEIGHBOURS})
    for address in vague:
        holder = frames[address][-1].function
        for step in _NEIGHBOURS:
            other = nearby[max(0, address + step)]
            if other and other[-1].function == holder and _has_lines(other):
                frames[address] = other
                break
    return frames


def _has_lines(frames: tuple[Frame, ...]) -> bool:
    return all(frame.line for frame in frames)


def _ask(executable: Path, addresses: Collection[int]) -> dict[int, tuple[Frame, ...]]:
    if not addresses:
        return {}
    answer = run_process(
        [find_addr2line(), "-aifC", "-e", executable],
        stdin="".join(f"{address:#x}\n" for address in addresses).encode(),
        timeout_s=_TIMEOUT_S,
        kept_bytes=_ANSWER_BYTES,
    )
    if not answer.succeeded:
        reason = answer.stderr.decode(errors="replace").strip()[-500:]
        raise InputError(f"addr2line cannot read the program's debug information: {reason}")
    found = {}
    for block in re.split(r"^0x", os.fsdecode(answer.stdout), flags=re.MULTILINE)[1:]:
        address, *lines = block.rstrip("\n").split("\n")
        places = map(_PLACE.fullmatch, lines[1::2])
        found[int(address, 16)] = tuple(
            Frame(function, Path(place[1]), 0 if place[2] == "?" else int(place[2]))
            for function, place in zip(lines[::2], places, strict=False)
            if place and place[1].startswith("/")
        )
    return found
