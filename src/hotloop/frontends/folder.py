"""The sources in the project's folder as plain text, whether this build reads them or not."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from hotloop.ir.dialect import Language
from hotloop.toolchain.fortran import dialect_of
from hotloop.toolchain.languages import is_header, language_of_file

_OTHER_SOURCES = (".cu", ".cuh", ".cuf", ".hip", ".pyx", ".pxd", ".pyf")
_C_COMMENT = rb"""(?s)("(?:\\.|[^"\\\n])*")|/\*.*?\*/|//[^\n]*"""
_FREE_COMMENT = rb"""("[^"\n]*"|'[^'\n]*')|!(?!\$).*"""
_FIXED_COMMENT = rb"(?m)^[cC*!](?!\$).*"


def sources_in(root: Path) -> Iterator[Path]:
    visited = set()
    for folder, inner, files in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            inner.clear()
            continue
        visited.add(real)
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        for path in (Path(folder, name) for name in sorted(files)):
            is_other = path.suffix.lower() in _OTHER_SOURCES
            if (is_other or language_of_file(path) or is_header(path)) and path.is_file():
                yield path


def without_comments(path: Path) -> bytes:
    """Its lines keep their numbers."""
    data, language = path.read_bytes(), language_of_file(path)
    if dialect_of(path).fixed_form:
        return re.sub(_FIXED_COMMENT, b"", data)
    if language is None and not path.suffix.lower().startswith(".h"):
        return data
    comment = _FREE_COMMENT if language is Language.FORTRAN else _C_COMMENT
    return re.sub(comment, lambda one: one[1] or b" " + b"\n" * one[0].count(b"\n"), data)
