"""The symbols and instructions of an executable or a library, from objdump."""

import re
import shutil
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from hotloop.errors import InputError
from hotloop.toolchain.process import run_process
from hotloop.toolchain.symbols import HOW_TO_GET_ADDR2LINE

_TIMEOUT_S = 300
_ANSWER_BYTES = 256 << 20
_GAP_BYTES = 1 << 12
"""To disassemble this much in vain is cheaper than to start objdump again."""
_SYMBOL = re.compile(r"^([0-9a-f]+) (.{7}) \.text\S*\t([0-9a-f]+) .*?(\S+)$", re.MULTILINE)
_PREFIXES = r"(?:(?:lock|rep\w*|notrack|bnd|data16|addr32|rex[.\w]*|[cd]s|\{\w+\}) +)*"
_LINE = re.compile(rf"^ *([0-9a-f]+):\t([0-9a-f ]+)\t({_PREFIXES})(\S+) *(.*)$", re.MULTILINE)
_NAMED = re.compile(r"(?:^|# )([0-9a-f]+) <(.*)>$")


class Symbol(NamedTuple):
    start: int
    end: int
    name: str
    is_function: bool


class Instruction(NamedTuple):
    address: int
    size: int
    mnemonic: str
    operands: str
    """In AT&T order, the destination last."""
    prefixes: str = ""
    target: int | None = None
    target_name: str = ""


def is_x86_64(image: Path) -> bool:
    with image.open("rb") as file:
        header = file.read(20)
    return header[4:5] == b"\2" and header[18:] == b"\x3e\0"


def code_symbols(image: Path) -> list[Symbol]:
    """By address."""
    return sorted(
        Symbol(int(start, 16), int(start, 16) + int(size, 16), name, "F" in flags)
        for start, flags, size, name in _SYMBOL.findall(_objdump("-t", image))
        if int(size, 16)
    )


def functions_at(symbols: Sequence[Symbol], addresses: Iterable[int]) -> list[Symbol]:
    """Those that hold any of the addresses, under all their names."""
    functions = [one for one in symbols if one.is_function]
    starts = [one.start for one in functions]
    nearest = ((bisect_right(starts, address) - 1, address) for address in addresses)
    found = {starts[at] for at, address in nearest if at >= 0 and address < functions[at].end}
    return [one for one in functions if one.start in found]


def disassemble(image: Path, functions: Iterable[Symbol]) -> list[Instruction]:
    """By address, and with short stretches between the functions."""
    stretches: list[list[int]] = []
    for function in sorted(functions):
        if stretches and function.start <= stretches[-1][1] + _GAP_BYTES:
            stretches[-1][1] = max(stretches[-1][1], function.end)
        else:
            stretches.append([function.start, function.end])
    options = ("-d", "-C", "--insn-width=16")
    return [
        instruction
        for start, end in stretches
        for instruction in parse_listing(
            _objdump(*options, f"--start-address={start}", f"--stop-address={end}", image)
        )
    ]


def parse_listing(listing: str) -> list[Instruction]:
    instructions = []
    for address, code, prefixes, mnemonic, rest in _LINE.findall(listing):
        named = _NAMED.search(rest)
        instructions.append(
            Instruction(
                int(address, 16),
                len(code.split()),
                mnemonic,
                rest.partition(" ")[0],
                prefixes.strip(),
                int(named[1], 16) if named else None,
                named[2] if named else "",
            )
        )
    return instructions


def _objdump(*arguments: str | Path) -> str:
    program = shutil.which("objdump")
    if program is None:
        raise InputError(f"objdump was not found: {HOW_TO_GET_ADDR2LINE}")
    answer = run_process([program, *arguments], timeout_s=_TIMEOUT_S, kept_bytes=_ANSWER_BYTES)
    if not answer.succeeded:
        reason = answer.stderr.decode(errors="replace").strip()[-500:]
        raise InputError(f"objdump cannot read the program: {reason}")
    return answer.stdout.decode("latin-1")
