"""The folder of results: the report, its page, and any patch, which may also be applied."""

import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from typing import TypeVar

from hotloop.emit.patch import Changes, unified_patch
from hotloop.errors import InputError
from hotloop.ir.source import Refusal
from hotloop.render.page import render_page
from hotloop.report import OptimizeReport, Report, TuneReport, to_json
from hotloop.toolchain.text_files import decoded
from hotloop.toolchain.writing import locked, replacing
from hotloop.workflows.common.applying import apply_changes
from hotloop.workflows.common.containment import contained

_PATCH = "hotloop.patch"

_Patching = TypeVar("_Patching", OptimizeReport, TuneReport)
_Written = TypeVar("_Written")


def leave(result: Report, out: Path, others: Mapping[str, bytes] = {}) -> None:
    """`others` are further files, by name. Either all are replaced, or none is."""

    def write(folder: Path) -> None:
        with replacing(_files(result, folder, others)):
            pass

    with locked(out):
        _there_or_elsewhere(write, out)


def deliver(
    result: _Patching,
    changes: Changes,
    out: Path,
    apply_in: Path | None,
    edited: Sequence[Path] = (),
    others: Mapping[str, bytes] = {},
) -> _Patching:
    """Leaves the results with their patch, and then applies that, if asked.

    `edited` are the sources that have changed since they were read. The proof may rest on any.
    """
    patch = unified_patch(changes)
    stale = f"{', '.join(map(str, edited))} changed while hotloop ran"
    if edited:
        result = _with_note(result, f"{stale}. These results are for the text as it was before.")
    with locked(out, *filter(None, [apply_in])):
        result = _there_or_elsewhere(lambda there: _write(result, patch, there, others), out)
        if not (apply_in and patch):
            return result
        try:
            if edited:
                raise InputError(stale)
            result = result.model_copy(update={"applied": True})
            with replacing(_files(result, out, {})):
                apply_changes(apply_in, changes)
        except InputError as error:
            raise InputError(f"{error}\nThe patch was not applied. It is {result.patch}") from error
    return result


def _write(result: _Patching, patch: bytes, folder: Path, others: Mapping[str, bytes]) -> _Patching:
    """An earlier patch steps aside: it may be another run's result, or the way to undo one."""
    path, aside = folder / _PATCH, None
    if patch:
        result = result.model_copy(update={"patch": str(path), "patch_text": decoded(patch)})
        others = {_PATCH: patch, **others}
    try:
        if path.is_file() and path.read_bytes() != patch:
            names = (folder / f"earlier-{number}.patch" for number in count(1))
            aside = next(one for one in names if not one.exists())
            result = _with_note(result, f"The patch of an earlier run is now {aside}.")
        with replacing(_files(result, folder, others)):
            if aside:
                path.rename(aside)
    except OSError as error:
        raise InputError(f"cannot keep the earlier {path}: {error.strerror}") from error
    return result


def _files(result: Report, folder: Path, others: Mapping[str, bytes]) -> dict[Path, bytes]:
    own = {"report.html": _page(result).encode(), "report.json": to_json(result).encode()}
    return {folder / name: data for name, data in {**others, **own}.items()}


def _page(result: Report) -> str:
    """A fault in drawing it must not cost the patch and the report."""
    page = contained(lambda: render_page(result), 0)
    if isinstance(page, Refusal):
        return f"This page could not be drawn: {page.reason}; {page.remedy}. See report.json.\n"
    return page


def _with_note(result: _Patching, note: str) -> _Patching:
    return result.model_copy(update={"notes": [*result.notes, note]})


def _there_or_elsewhere(write: Callable[[Path], _Written], out: Path) -> _Written:
    """A full disk must not cost the minutes that the results took."""
    try:
        return write(out)
    except InputError as error:
        instead = ""
        with suppress(InputError, OSError), ExitStack() as undo:
            spare = Path(tempfile.mkdtemp(prefix="hotloop-results-"))
            undo.callback(shutil.rmtree, spare)
            write(spare)
            undo.pop_all()
            instead = f"\nThe results are in {spare} instead."
        raise InputError(f"{error}{instead}") from error
