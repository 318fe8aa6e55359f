"""Reads compile_commands.json, as clang's "JSON Compilation Database Format" defines it."""

import json
import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from hotloop.errors import InputError
from hotloop.toolchain.invocation import LAUNCHERS, Goal, Invocation, read_invocation

NAME = "compile_commands.json"


def find_database(root: Path) -> Path | None:
    """In the folder or directly below it. Editors want a link to it at the top."""
    places = [root / NAME, root / "build" / NAME, *sorted(root.glob(f"*/{NAME}"))]
    return next((path.resolve() for path in places if os.access(path, os.R_OK)), None)


def read_database(path: Path) -> list[Invocation]:
    """Leaves out the entries whose source or compiler is not on this machine."""
    try:
        return list(_entries(path))
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not a readable list of compile commands: {error}") from error


def _entries(path: Path) -> Iterator[Invocation]:
    for entry in json.loads(path.read_bytes().decode("utf-8-sig", "surrogateescape")):
        folder = path.parent / entry["directory"]
        name, *words = entry.get("arguments") or shlex.split(entry["command"])
        if Path(name).name in LAUNCHERS:
            name, *words = words
        if program := shutil.which(str(folder / name) if "/" in name else name):
            invocation = read_invocation(program, words, folder)
            if invocation.goal is Goal.COMPILE and invocation.sources:
                yield invocation
