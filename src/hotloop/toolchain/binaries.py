"""Recognises objects, archives and programs again, wherever a build has moved them."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

_ELF, _BITCODE = b"\x7fELF", b"BC\xc0\xde"
_ARCHIVE, _THIN_ARCHIVE = b"!<arch>\n", b"!<thin>\n"
_MEMBER_HEADER = 60
_BUILD_ID = re.compile(rb"\x04\0\0\0[\x08\x10\x14]\0\0\0\x03\0\0\0GNU\0(.{8})", re.DOTALL)
_NOTES_END = 4096


def first_bytes(path: Path, count: int = 8) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(count)
    except OSError:
        return b""


def is_binary(path: Path) -> bool:
    """Whether a compiler, an archiver or a linker made it."""
    return first_bytes(path).startswith((_ELF, _BITCODE, _ARCHIVE, _THIN_ARCHIVE))


def is_archive(path: Path) -> bool:
    return first_bytes(path) in (_ARCHIVE, _THIN_ARCHIVE)


def is_image(path: Path) -> bool:
    """An executable or a shared library."""
    start = first_bytes(path, 18)
    return start.startswith(_ELF) and start[16:] in (b"\2\0", b"\3\0", b"\0\2", b"\0\3")


def fingerprint(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def image_fingerprint(path: Path) -> bytes:
    """The linker's build id, where there is one, outlasts `strip` and a new run path."""
    found = _BUILD_ID.search(first_bytes(path, _NOTES_END))
    return found[1] if found else fingerprint(path.read_bytes())


def archive_members(path: Path) -> Iterator[tuple[str, bytes]]:
    """Names and contents, from the System V format that ar(5) describes, with GNU's long names."""
    data = path.read_bytes()
    at, long_names = len(_ARCHIVE), b""
    while len(header := data[at : at + _MEMBER_HEADER]) == _MEMBER_HEADER:
        name, size = header[:16].rstrip(), int(header[48:58])
        at += _MEMBER_HEADER
        is_table = name in (b"/", b"//", b"/SYM64/")
        if name == b"//":
            long_names = data[at : at + size]
        elif long_name := re.match(rb"/(\d+)", name):
            name = long_names[int(long_name[1]) :].partition(b"\n")[0]
        member = os.fsdecode(name.removesuffix(b"/"))
        if data.startswith(_THIN_ARCHIVE) and not is_table:
            yield Path(member).name, (path.resolve().parent / member).read_bytes()
            continue
        if not is_table:
            yield member, data[at : at + size]
        at += size + size % 2
