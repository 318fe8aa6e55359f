"""Puts the expression that a small function returns in the place of its call.

    u(i, j)    ->    u.cells.data()[i * u.n + j]

The arguments keep their text, so a patch can still move the counters in them.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hotloop.frontends.c.cxx import nodes
from hotloop.frontends.c.syntax import PLACES, Declared, Syntax

if TYPE_CHECKING:
    from hotloop.frontends.c.unit import Function, Unit

_PLAIN = PLACES | {"paren", "implicit", "cast", "unary", "binary", "conditional", "literal"}
_ALLOWED = _PLAIN | {"address", "sizeof"}
_TALLEST = 60


@dataclass(frozen=True)
class Accessor:
    parameters: Sequence[Declared]
    result: Syntax
    """It has no text, and only reads the parameters."""

    def applied(self, arguments: Sequence[Syntax]) -> Syntax | None:
        uses = Counter(name.declared for name in self.result.names())
        branches = any(
            n.kind == "conditional" or n.operator in ("&&", "||") for n in self.result.walk()
        )
        values = dict(zip(self.parameters, arguments, strict=True))
        for parameter, value in values.items():
            if (uses[parameter] != 1 or branches) and not nodes.is_repeatable(value):
                return None
            # No reference would lead to a counter in an argument that is not used.
            if not uses[parameter] and any(name.type.is_integer for name in value.names()):
                return None

        def instead(node: Syntax) -> Syntax | None:
            if node.kind == "implicit" and node.children[0].variable in values:
                name = nodes.unwrapped(node.children[0])
                return nodes.cloned(values[name.declared]) if name.kind == "name" else None
            if node.kind == "deref":
                return nodes.followed(nodes.cloned(node.children[0], instead))
            return None

        return nodes.cloned(self.result, instead)


def read_accessor(unit: "Unit", function: "Function") -> Accessor | None:
    """Helpers that compute with real numbers stay calls."""
    *before, last = function.written.children[-1].children or [function.written]
    if last.kind != "return" or not last.children or last.height > _TALLEST:
        return None
    tokens = function.text.between(function.start, function.end)
    if any(token.kind == "directive" or token.text == "weak" for token in tokens):
        return None
    if unit.error_in(function) or not all(map(_does_nothing, before)):
        return None
    result, parameters = function.body.children[-1].children[0], function.parameters
    type_ = result.type
    if not (
        type_.is_address or type_.is_integer or (type_.is_arithmetic and result.bare.kind in PLACES)
    ):
        return None
    for node in result.walk():
        if node.kind not in _ALLOWED or node.operator == ",":
            return None
        if node.kind == "name" and node.declared in parameters and not _is_read(node):
            return None
    wordless = _without_text(unit, function, result)
    return Accessor(parameters, wordless) if wordless else None


def _does_nothing(statement: Syntax) -> bool:
    """As an `assert` that is switched off."""
    return all(node.kind in ("empty", "paren", "cast", "literal") for node in statement.walk())


def _is_read(name: Syntax) -> bool:
    above = next(node for node in name.ancestors() if node.kind != "paren")
    return above.kind == "implicit" and name.type.kind not in ("record", "array")


def _without_text(unit: "Unit", function: "Function", result: Syntax) -> Syntax | None:
    """A macro's constant keeps its name, so that a patch follows a change of it."""
    invocations = unit.macros.invocations.get(function.file, {})
    copy = nodes.cloned(result)
    named: set[int] = set()
    pending = [copy]
    while pending:
        node = pending.pop()
        written = node.written
        if written and node.value is not None and written.offset in invocations:
            end = invocations[written.offset][1]
            if unit.end(written) <= end and node.kind != "implicit":
                word = function.text.file.text(written.offset, end)
                if written.offset in named or not unit.is_stable_macro(word):
                    return None
                named.add(written.offset)
                node.kind, node.children, node.spelling = "literal", [], word
        elif written and node.kind == "literal":
            node.spelling = ""
        node.written = None
        pending += node.children
    return copy
