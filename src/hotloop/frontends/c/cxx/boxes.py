"""Takes nested vectors as a box, so that `a[i].size()` is one symbol. A guard tests the rows."""

from contextlib import suppress
from dataclasses import replace

from hotloop.frontends.c.cxx.containers import LENGTH, owns_elements
from hotloop.frontends.c.cxx.views import Offset
from hotloop.frontends.c.paths import Element, Member, UnreadableError
from hotloop.frontends.c.symbols import Symbols
from hotloop.frontends.c.syntax import Syntax
from hotloop.ir.index import Condition, Index, Zero
from hotloop.ir.variables import Role, ScalarType, Variable

_INT = ScalarType("signed", 4, "int")


def row_length(symbols: Symbols, node: Syntax) -> tuple[Variable, Condition] | None:
    """Only where the rows are written. Rows that are just read may as well differ in length."""
    roles = symbols.roles
    if node.kind != "member" or not node.declared.is_implied or node.declared.name != LENGTH:
        return None
    with suppress(UnreadableError):
        path = roles.path(node)
        offsets = [at for at, s in enumerate(path.steps) if isinstance(s, Element) and s.terms]
        start = offsets[0] - 1 if offsets else len(path.steps)
        levels = path.steps[start:-1:2]
        are_vectors = all(isinstance(s, Member) and owns_elements(s.field) for s in levels)
        if not offsets or not are_vectors or not node.declared.usr.startswith("vector"):
            return None
        rows = path.shape[:-1]
        is_written = any(
            len(shape) > len(rows) and shape[: len(rows)] == rows for shape in roles.stored
        )
        words = [
            symbols.wording.words(path, length, dict.fromkeys(offsets, Offset("0")))
            for length in range(start, len(path.steps), 2)
        ]
        texts = [one.text for one in words if one]
        if not is_written or len(texts) < len(words) or roles.changes(path.root):
            return None
        whole, sources = symbols.base(path, start)
        empty = " || ".join(f"{text}.empty()" for text in texts[:-1])
        symbol = Variable("", "", path.type.scalar(), Role.SYMBOL, hazards=whole.hazards)
        length = replace(symbol, text=f"({empty} ? 0 : {texts[-1]}.size())")
        test = replace(symbol, text=f"hotloop_is_box({texts[0]}, {texts[0]})", type=_INT)
        length, test = (symbols.add(one.text, one, sources) for one in (length, test))
        return length, Zero(Index.of(test.key) - 1)
    return None
