"""Sources in the project's folder that a change has not followed, but a build may link."""

import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from hotloop.frontends.folder import sources_in, without_comments
from hotloop.frontends.layouts import HinderedError
from hotloop.ir.dialect import Language
from hotloop.toolchain.languages import is_header, language_of_file

_MAIN = re.compile(rb"(?m)^[ \t]*(?:int\s+main\s*\([^;{]*\{|(?i:program)[ \t]+\w)")
_INCLUDED = re.compile(rb"""(?i)include\s*['"<]([^'">\n]+)""")


@dataclass(frozen=True)
class Exposure:
    """How other files could come to depend on a layout."""

    edited: Collection[Path]
    linked: Collection[str]
    """The variables and functions that the linker knows."""
    included: Collection[str]
    """Those that a file reaches by including one that is edited."""
    is_beside_main: bool
    """Whether all the edits are in the file of the main program, which no other one can link."""
    is_fortran: bool


def require_no_strangers(root: Path, built: Iterable[Path], exposure: Exposure) -> None:
    if not (exposure.linked or exposure.included):
        return
    known = {os.path.realpath(root / path) for path in built}
    remedy = "move that file out of the folder, if no build needs it"
    for path in (one for one in sources_in(root) if os.path.realpath(one) not in known):
        try:
            code = without_comments(path)
        except OSError as error:
            reason = "another source in the folder cannot be read"
            raise HinderedError(reason, path.relative_to(root), 1, remedy) from error
        if found := _mention(path, code, exposure):
            reason = f"another source in the folder names `{os.fsdecode(found[1])}` too"
            line = code.count(b"\n", 0, found.start()) + 1
            raise HinderedError(reason, path.relative_to(root), line, remedy)


def _mention(path: Path, code: bytes, exposure: Exposure) -> re.Match[bytes] | None:
    edited = {one.name for one in exposure.edited}
    includes_it = any(Path(os.fsdecode(one)).name in edited for one in _INCLUDED.findall(code))
    names = {*exposure.linked}
    if includes_it or any(map(is_header, exposure.edited)):
        names.update(exposure.included)
    elif exposure.is_beside_main and _MAIN.search(code):
        return None
    is_c = language_of_file(path) in (Language.C, Language.CXX) and not exposure.is_fortran
    wanted = b"|".join(re.escape(os.fsencode(name.removesuffix("_") or name)) for name in names)
    pattern = re.compile(rb"\b(?:__\w+_mod_)?(%b)_?\b" % wanted, 0 if is_c else re.IGNORECASE)
    return pattern.search(code) if names else None
