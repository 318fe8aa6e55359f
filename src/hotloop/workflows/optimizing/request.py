"""What the user asked for, checked before any work is done."""

import math
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from hotloop.errors import InputError
from hotloop.measure.program import DEFAULT_FLAGS, Target

MOST_THREADS = 1024


def make_target(
    sources: Sequence[str | Path],
    arguments: Sequence[str],
    cflags: str | None,
    stdin: bytes,
    timeout: float,
) -> Target:
    if isinstance(sources, str | Path) or isinstance(arguments, str):
        raise InputError("the sources and the arguments are each a list, such as ['heat.c']")
    if not sources:
        raise InputError("name at least one source file")
    check_seconds("--timeout", timeout)
    try:
        flags = DEFAULT_FLAGS if cflags is None else tuple(shlex.split(cflags))
    except ValueError as error:
        raise InputError(f"--cflags cannot be split into words: {error}") from error
    return Target(Path.cwd(), tuple(map(Path, sources)), flags, tuple(arguments), stdin, timeout)


def check_seconds(option: str, value: float | None) -> None:
    if value is not None and not (math.isfinite(value) and value > 0):
        raise InputError(f"{option} takes a number of seconds above 0, not {value:g}")


def check_threads(threads: int | None) -> None:
    if threads is not None and not 1 <= threads <= MOST_THREADS:
        raise InputError(f"--threads takes a number from 1 to {MOST_THREADS}, not {threads}")


def check_output_folder(out: Path) -> None:
    """Finds out now, not after the search, and creates nothing."""
    existing = next(
        folder for folder in (out.absolute(), *out.absolute().parents) if folder.exists()
    )
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"cannot write to {out}: {existing} is not a writable folder")
