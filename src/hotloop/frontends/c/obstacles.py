"""What makes a region opaque as a whole, although each statement in it may be readable."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from hotloop.frontends.c.lexer import Token, closing
from hotloop.frontends.c.macros import Expanded
from hotloop.frontends.c.roles import Roles
from hotloop.frontends.c.syntax import Syntax
from hotloop.ir.source import Span

_BEFORE_STATEMENT = frozenset({";", "{", "}", ")", "else", "do"})
_TYPE_OF = frozenset({"typeof", "__typeof", "__typeof__", "typeof_unqual", "decltype"})


def obstacles(roles: Roles, span: Span, expanded: Sequence[Expanded]) -> Iterator[str]:
    first = roles.loops[0]
    if first.parent and len(roles.loops) > 1:
        position = first.parent.children.index(first)
        if first.parent.children[position : position + len(roles.loops)] != list(roles.loops):
            yield "has other statements between its loops"
    yield from _vanished_macros(roles, span, expanded)
    yield from _shadowing(roles)
    yield from _borrowed_types(roles, [token.text for token in expanded])
    asserted = {field for node in roles.nodes for field in node.asserted}
    for field in asserted.intersection(shape[-1] for shape in roles.stored):
        yield f"changes `{field.name}`, which an accessor's `assert` tests"


def _vanished_macros(roles: Roles, span: Span, expanded: Sequence[Expanded]) -> Iterator[str]:
    """A statement or pragma that is empty in this build would be lost from the others too."""
    text = roles.usage.function.text
    end = 0
    ends = {offsets[0]: offsets[1] for token in expanded if (offsets := token.trail[0].offsets)}
    code: list[Token] = list(filter(text.is_code, text.between(span.start, span.end)))
    for previous, token in pairwise(code):
        end = max(end, ends.get(previous.start, 0))
        if token.start >= end and token.start not in ends and previous.text in _BEFORE_STATEMENT:
            yield f"uses the macro `{token.text}`, which stands for nothing in this build"


def _borrowed_types(roles: Roles, words: Sequence[str]) -> Iterator[str]:
    """New loops may count in a wider type, and keep a scalar in an array."""
    changing = {variable.name for variable in roles.mentions if roles.changes(variable)}
    for at, word in enumerate(words):
        if word in _TYPE_OF and words[at + 1 : at + 2] == ["("]:
            for name in sorted(changing.intersection(words[at + 2 : closing(words, at + 1)])):
                yield f"takes the type of `{name}`, which new loops may change"


def _shadowing(roles: Roles) -> Iterator[str]:
    """Moving a statement could bring one of two equal names into the other's scope."""
    used = {node.declared for node in roles.nodes if node.kind == "name"}
    outer = {declared.name for declared in used if declared not in roles.inside}
    for declared, declaration in roles.inside.items():
        scopes = set(declaration.ancestors())
        nested = any(
            other is not declared and other.name == declared.name and _scope(place) in scopes
            for other, place in roles.inside.items()
        )
        if nested or declared.name in outer:
            yield f"declares `{declared.name}`, which hides another variable of that name"


def _scope(declaration: Syntax) -> Syntax | None:
    return declaration.parent and declaration.parent.parent
