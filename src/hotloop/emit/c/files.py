"""Puts rewritten nests, and the definitions that they need, into their file."""

import re
from collections.abc import Sequence

from hotloop.emit.c.helpers import in_order
from hotloop.emit.c.layout import Layout
from hotloop.ir.replacement import Change
from hotloop.ir.source import Edit

_END_OF_BRANCH = re.compile(rb"^[ \t]*#[ \t]*(else|elif|endif)", re.MULTILINE)


def file_edits(changes: Sequence[Change]) -> list[Edit]:
    """For nests of one file. Definitions stand once, unless an `#if` could hide them."""
    data, newline = changes[0].nest.file.data, Layout.of(changes[0].nest).newline
    needed: dict[int, list[str]] = {}
    for change in sorted(changes, key=lambda change: change.preamble_at):
        place = max(needed, default=change.preamble_at)
        if _END_OF_BRANCH.search(data, place, change.preamble_at):
            place = change.preamble_at
        needed.setdefault(place, []).extend(change.replacement.definitions)
    edits = [
        Edit(place, place, newline.join([*in_order(definitions), "", ""]))
        for place, definitions in needed.items()
        if definitions
    ]
    return edits + [Edit(c.nest.span.start, c.nest.span.end, c.replacement.text) for c in changes]
