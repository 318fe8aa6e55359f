"""The Fortran procedures that the program's C and C++ may call."""

import re
from collections.abc import Sequence
from pathlib import Path

from hotloop.toolchain.compilation import Compilation
from hotloop.toolchain.process import run_process

_TIMEOUT_S = 60
_MOST_BYTES = 64 << 20


def foreign_names(root: Path, compilations: Sequence[Compilation]) -> frozenset[str] | None:
    """Read after preprocessing, since macros often paste the underscores on. None if unknown."""
    names: set[str] = set()
    for one in compilations:
        command = [*one.compiler.command, *one.flags, "-w", "-E", "-P", str(root / one.source)]
        answer = run_process(command, cwd=one.folder, timeout_s=_TIMEOUT_S, kept_bytes=_MOST_BYTES)
        if not answer.succeeded or len(answer.stdout) >= _MOST_BYTES:
            return None
        names.update(re.findall(r"\w+", answer.stdout.decode("latin-1").lower()))
    return frozenset(name.rstrip("_") for name in names)


def may_name(names: frozenset[str], procedure: str, module: str | None) -> bool:
    """Compilers put a module's name before that of its procedure, each in its own way."""
    procedure = procedure.rstrip("_")
    if module is None:
        return procedure in names
    return any(name.endswith(procedure) and module in name for name in names)
