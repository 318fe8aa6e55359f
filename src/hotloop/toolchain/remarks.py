"""What gcc and clang say about vectorising each loop."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hotloop.ir.dialect import Language
from hotloop.toolchain.compiler import Compiler

Kind = Literal[
    "vectorized", "versioned", "interchanged", "temporary", "overlap", "call", "control", "other"
]

_REMARK = re.compile(r"^(.+?):(\d+):\d+:\s+(optimized|missed|remark|Warning):\s+(.*)", re.MULTILINE)
_SWITCH = re.compile(r"\s*\[-[RW][\w=-]+\]$")
_KINDS: dict[Kind, re.Pattern[str]] = {
    "vectorized": re.compile(r"^loop vectorized|^vectorized loop"),
    "versioned": re.compile(r"versioned for vectorization because of possible aliasing"),
    "interchanged": re.compile(r"loops interchanged"),
    "temporary": re.compile(r"Creating array temporary"),
    "overlap": re.compile(r"alias|array bounds|reorder memory operations|unsafe dependent memory"),
    "call": re.compile(r"clobbers memory|function calls|call instruction|library call"),
    "control": re.compile(r"control flow|multiple exits|number of (loop )?iterations|switch"),
    "other": re.compile(r"not vectorized: "),
}


@dataclass(frozen=True)
class Remark:
    file: Path
    """As the compiler names it."""
    line: int
    kind: Kind
    text: str


def remark_flags(compiler: Compiler) -> list[str]:
    """Under link-time optimisation, compiling alone would vectorise nothing."""
    if compiler.is_clang:
        asked = [f"-R{kind}=loop-vectorize" for kind in ("pass", "pass-missed", "pass-analysis")]
        return [*asked, "-fno-lto", "-fno-caret-diagnostics", "-fno-color-diagnostics"]
    asked = ["-fopt-info-vec-loop-optimized-missed", "-fno-lto", "-fdiagnostics-color=never"]
    if compiler.language is Language.FORTRAN:
        asked += ["-Warray-temporaries", "-Wno-error", "-fno-diagnostics-show-caret"]
    return asked


def read_remarks(output: str) -> Iterator[Remark]:
    for file, line, _, said in dict.fromkeys(_REMARK.findall(output)):
        text = _SWITCH.sub("", said).strip()
        if kind := next((kind for kind, pattern in _KINDS.items() if pattern.search(text)), None):
            yield Remark(Path(file), int(line), kind, text)
