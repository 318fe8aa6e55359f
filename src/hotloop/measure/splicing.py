"""Puts probes and variants into the user's files, and keeps the line numbers of their code."""

import codecs
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hotloop.ir.source import Edit, SourceFile
from hotloop.measure.probe_files import native_file
from hotloop.measure.sites import Site


@dataclass(frozen=True)
class Splice:
    """A block around a site: `before`, the nest or its replacement, and `after`."""

    site: Site
    before: str
    after: str = ""
    replacement: str | None = None
    preamble: tuple[str, ...] = ()


def spliced(splices: Sequence[Splice]) -> dict[Path, bytes]:
    """The new contents of each file that holds a site."""
    by_file: dict[SourceFile, list[Splice]] = {}
    for splice in splices:
        by_file.setdefault(splice.site.file, []).append(splice)
    return {file.path: file.edited(_edits(file, group)) for file, group in by_file.items()}


def visit_arrays(site: Site) -> str:
    return f"{{\n{site.visit}\n}}"


def visit_outputs(site: Site) -> str:
    scalars = (
        f"{{ __typeof__({scalar.name}) hotloop_value = {scalar.name}; "
        f"HOTLOOP_VISIT({number}, &hotloop_value, 1); }}"
        for number, scalar in enumerate(site.scalars, len(site.arrays))
    )
    return "\n".join([visit_arrays(site), *scalars])


def _edits(file: SourceFile, splices: Iterable[Splice]) -> list[Edit]:
    outer_first = sorted(splices, key=lambda each: (each.site.span.start, -each.site.span.end))
    # Insertions at one offset keep this order: blocks close, innermost first, before others open.
    edits = [_preamble(file, outer_first)]
    for splice in reversed(outer_first):
        edits.append(_insertion(file, splice.site.span.end, f"\n{splice.after}\n}}"))
    for splice in outer_first:
        span = splice.site.span
        edits.append(_insertion(file, span.start, f"{{\n{splice.before}"))
        if splice.replacement is not None:
            edits.append(Edit(span.start, span.end, splice.replacement))
    return edits


def _preamble(file: SourceFile, splices: Sequence[Splice]) -> Edit:
    pieces = dict.fromkeys(
        piece for splice in splices for piece in (*splice.site.preamble, *splice.preamble)
    )
    offset = min(splice.site.preamble_at for splice in splices)
    if file.data.startswith(codecs.BOM_UTF8):
        offset = max(offset, len(codecs.BOM_UTF8))
    header = native_file("probe.h").read_text(encoding="utf-8")
    return _insertion(file, offset, "\n".join([header, *map(_guarded, pieces)]))


def _guarded(piece: str) -> str:
    """A header and a file that includes it may both need the piece."""
    digest = hashlib.sha256(piece.encode("utf-8", "surrogateescape")).hexdigest()[:16]
    return f"#ifndef HOTLOOP_{digest}\n#define HOTLOOP_{digest}\n{piece}\n#endif"


def _insertion(file: SourceFile, offset: int, text: str) -> Edit:
    line = file.data.count(b"\n", 0, offset) + 1
    return Edit(offset, offset, f"{text}\n#line {line}\n")
