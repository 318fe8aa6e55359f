"""Which of the project's files a source may include, and so which edits it may see."""

# The tests in os.path never raise; those of Path do, for long names and closed folders.
# ruff: noqa: PTH113

import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path

from hotloop.measure.builds.plan import Unit
from hotloop.measure.scratch import Mirror
from hotloop.toolchain.flags import INCLUDE_FILES, INCLUDE_FOLDERS

# Conditions are ignored: another flag may take the other branch, and a spare file is harmless.
INCLUDE = re.compile(
    rb"""^(?:\xef\xbb\xbf|[ \t]*[!c*]\$)?[ \t]*(?:\#[ \t]*)?include(?:_next)?[ \t]*"""
    rb"""["'<]([^"'>\n\0]+)""",
    re.MULTILINE | re.IGNORECASE,
)
_BY_MACRO = re.compile(rb"^[ \t]*#[ \t]*include[ \t]+[A-Za-z_\\/]", re.MULTILINE)


@dataclass(frozen=True)
class Included:
    files: frozenset[Path]
    """As `Mirror.name_of` names them; the source itself is one."""
    is_open: bool
    """Whether a macro names one, which could be any."""
    originals: frozenset[Path]
    """Those that an absolute path reads from the user's folder, where no edit reaches them."""


class Includes:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror
        self._scan = functools.cache(_scan)
        self._name_of = functools.cache(mirror.name_of)
        self._resolve = functools.cache(self._in_project)

    def of(self, unit: Unit) -> Included:
        values = [(flag.name, flag.value) for flag in unit.flags if flag.value]
        folders = [unit.folder / value for name, value in values if name in INCLUDE_FOLDERS]
        folders = [unit.path.parent, *filter(self._resolve, folders)]
        forced = [value for name, value in values if name in INCLUDE_FILES]
        pending = [unit.path, *(at / name for name in forced for at in [unit.folder, *folders])]
        seen = set()
        copies: set[Path] = set()
        files, is_open = {self._name_of(unit.path)}, False
        while pending:
            path = pending.pop()
            real = self._resolve(path)
            if real is None or (place := (real, self._resolve(path.parent))) in seen:
                continue
            seen.add(place)
            if not os.path.isfile(real):
                continue
            files.add(self._name_of(real))
            if real.is_relative_to(self._mirror.base):
                copies.add(self._name_of(real))
            names, by_macro = self._scan(real)
            is_open |= by_macro
            pending += [folder / name for name in names for folder in [path.parent, *folders]]
        return Included(frozenset(files), is_open, frozenset(files - copies))

    def _in_project(self, path: Path) -> Path | None:
        if not os.access(path, os.R_OK):
            return None
        real = Path(os.path.realpath(path))
        tops = (self._mirror.base, self._mirror.root)
        return real if any(real.is_relative_to(top) for top in tops) else None


def _scan(path: Path) -> tuple[set[str], bool]:
    text = path.read_bytes()
    return set(map(os.fsdecode, INCLUDE.findall(text))), bool(_BY_MACRO.search(text))
