"""The Fortran procedures that the program's C and C++ may call."""

import re
from collections.abc import Sequence
from pathlib import Path

from hotloop.frontends.folder import sources_in, without_comments
from hotloop.toolchain.compilation import Compilation
from hotloop.toolchain.languages import is_header
from hotloop.toolchain.process import run_process

_TIMEOUT_S = 60
_MOST_BYTES = 64 << 20


def foreign_names(root: Path, compilations: Sequence[Compilation]) -> frozenset[str] | None:
    """None if unknown. Macros often paste the underscores on, and an `#if` may hide a call, so the
    text is read both after and before preprocessing."""
    if not compilations:
        return frozenset()
    names: set[str] = set()
    for one in compilations:
        command = [*one.compiler.command, *one.flags, "-w", "-E", "-P", str(root / one.source)]
        answer = run_process(command, cwd=one.folder, timeout_s=_TIMEOUT_S, kept_bytes=_MOST_BYTES)
        if not answer.succeeded or len(answer.stdout) >= _MOST_BYTES:
            return None
        names |= _words(answer.stdout)
    headers = (path for path in sources_in(root) if is_header(path))
    try:
        for path in {*(root / one.source for one in compilations), *headers}:
            names |= _words(without_comments(path))
    except OSError:
        return None
    return frozenset(name.rstrip("_") for name in names)


def _words(code: bytes) -> set[str]:
    return set(re.findall(r"\w+", code.decode("latin-1").lower()))


def may_name(names: frozenset[str], procedure: str, module: str | None) -> bool:
    """Compilers put a module's name before that of its procedure, each in its own way."""
    procedure = procedure.rstrip("_")
    if module is None:
        return procedure in names
    return any(name.endswith(procedure) and module in name for name in names)
