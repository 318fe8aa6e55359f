"""Makes libclang take the `#if` branches that the user's compiler takes.

The system's headers must still see clang. So in the user's directives alone, each macro that names
a compiler becomes one of ours, of the same length, which leaves every offset as it is.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hotloop.toolchain.compiler import Compiler

_DIRECTIVE = re.compile(rb"(?m)^[ \t]*#[ \t]*(?:if|elif|define)(?:.*\\\r?\n)*.*")
_NAMES_A_COMPILER = re.compile(
    rb"\b__(?=(?:GNU[CG]|GNUC_MINOR|GNUC_PATCHLEVEL|llvm|clang|clang_major|clang_minor"
    rb"|INTEL_LLVM_COMPILER|NVCOMPILER)(?:__)?\b|GNUC_PREREQ\b)"
)
_OURS = "_H"
_IS_AT_LEAST = f"{_OURS}GNUC_PREREQ(a,b)=({_OURS}GNUC__*1000+{_OURS}GNUC_MINOR__>=(a)*1000+(b))"


@dataclass(frozen=True)
class Disguise:
    files: tuple[tuple[Path, bytes], ...]
    arguments: tuple[str, ...]


def disguise_as(compiler: Compiler, files: Mapping[Path, bytes]) -> Disguise | None:
    """None if no directive asks which compiler this is."""
    renamed = {path: _DIRECTIVE.sub(_renamed, data) for path, data in files.items()}
    changed = tuple((path, data) for path, data in renamed.items() if data != files[path])
    if not changed:
        return None
    definitions = (
        f"{_OURS}{name[2:]}={value}"
        for name, value in compiler.predefined_macros.items()
        if _NAMES_A_COMPILER.match(name.encode())
    )
    return Disguise(changed, tuple(f"-D{one}" for one in (*definitions, _IS_AT_LEAST)))


def _renamed(directive: re.Match[bytes]) -> bytes:
    return _NAMES_A_COMPILER.sub(_OURS.encode(), directive[0])
