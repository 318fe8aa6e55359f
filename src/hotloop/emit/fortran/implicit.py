"""Keeps implicitly typed variables out of our BLOCK constructs' scope.

The standard gives such a variable to the routine, but gfortran makes it local to a block that is
the first to mention it. The code after the block would then read another variable.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from hotloop.analysis.model import Model
from hotloop.emit.fortran.layout import comment
from hotloop.emit.fortran.lines import Line, names_in, read_lines, statements_in
from hotloop.emit.fortran.style import Style
from hotloop.ir.dialect import Dialect
from hotloop.ir.variables import Role

_UNIT_END = re.compile(r"end((subroutine|function|procedure|program|module|submodule)\w*)?")
_IN_TYPE = re.compile(r"procedure|generic|final|private|endtype")
_WHY = "gfortran needs implicit variables to be named before a block."


def first_mentions(model: Model, style: Style) -> list[Line]:
    """A statement that does nothing but name them, if there may be any."""
    nest = model.nest
    shared = [one.variable for one in model.footprints]
    shared += (one.counter for one in model.exit_values)
    shared += (one for one in nest.variables.values() if one.role is Role.SYMBOL)
    before = [
        line for line in _statements(nest.file.data, nest.dialect) if line.rows[0] < nest.span.start
    ]
    visible = _visible(before)
    rules = [line.outline for line in visible if re.match(r"implicit[^=]*$", line.outline)]
    if rules[-1:] == ["implicitnone"]:
        return []
    known = names_in(_outside_blocks(visible))
    new = dict.fromkeys(
        one.text
        for one in shared
        if one.text.isidentifier() and not one.axes and one.value is None
        if one.text.lower() not in known
    )
    if not new:
        return []
    return [*comment(_WHY, style), Line(style.word("if (.false.) print *, ") + ", ".join(new))]


@lru_cache(maxsize=4)
def _statements(data: bytes, dialect: Dialect) -> list[Line]:
    return statements_in(read_lines(data, dialect))


def _visible(before: Sequence[Line]) -> list[Line]:
    """Those of the routine that is still open after them, and of its hosts."""
    scopes: list[list[Line]] = [[]]
    interfaces = 0
    for line, following in pairwise([*before, Line("")]):
        outline = line.outline
        if re.fullmatch(r"(abstract|end)?interface[^=]*", outline):
            interfaces += -1 if outline.startswith("end") else 1
        elif interfaces:
            continue
        elif outline == "contains" and not _IN_TYPE.match(following.outline):
            scopes.append([])
        elif not _UNIT_END.fullmatch(outline):
            scopes[-1].append(line)
        else:
            if not scopes[-1] and len(scopes) > 1:
                scopes.pop()
            scopes[-1] = []
    return [line for scope in scopes for line in scope]


def _outside_blocks(statements: Sequence[Line]) -> Iterator[Line]:
    """Leaves out as well the statements whose names may be their own, such as a keyword's."""
    depth = 0
    for line in statements:
        outline = line.outline
        depth += bool(re.fullmatch(r"(\w+:)?(block|associate\(\))", outline))
        has_own_names = re.search(r"(?is)\(.*[^=/<>]=[^=].*\)", line.text) and "=" not in outline
        if (
            not depth
            and not outline.startswith("implicit")
            and ("::" in outline or not has_own_names)
        ):
            yield line
        depth -= bool(depth and re.fullmatch(r"end(block|associate)\w*", outline))
