"""How one source file is compiled."""

from dataclasses import dataclass
from pathlib import Path

from hotloop.ir.dialect import Language
from hotloop.toolchain.compiler import Compiler


@dataclass(frozen=True)
class Compilation:
    source: Path
    """Relative to the project's root, or absolute for a file outside it."""
    folder: Path
    """Absolute. The compiler ran here, so relative paths in the flags start here."""
    language: Language
    compiler: Compiler
    flags: tuple[str, ...]
    """Without inputs, outputs and `-c`, but with those that a wrapper such as `mpicc` adds."""
