"""What makes a region opaque as a whole, although each statement in it may be readable."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from hotloop.frontends.c.headers import initialized
from hotloop.frontends.c.lexer import Token, directive_words
from hotloop.frontends.c.macros import Expanded
from hotloop.frontends.c.paths import Shape
from hotloop.frontends.c.pragmas import Pragma, attached, enclosing
from hotloop.frontends.c.roles import Roles
from hotloop.frontends.c.syntax import LOOPS, Declared, Syntax
from hotloop.ir.source import Span

_BEFORE_STATEMENT = frozenset({";", "{", "}", ")", "else", "do"})


def obstacles(roles: Roles, span: Span, expanded: Sequence[Expanded]) -> Iterator[str]:
    first = roles.loops[0]
    for pragma, forbids in enclosing(roles.usage, first):
        if forbids:
            yield f"lies under {pragma.title}"
    if first.parent and len(roles.loops) > 1:
        position = first.parent.children.index(first)
        if first.parent.children[position : position + len(roles.loops)] != list(roles.loops):
            yield "has other statements between its loops"
    yield from _directives(roles, span)
    yield from _vanished_macros(roles, span, expanded)
    yield from _shadowing(roles)


def _directives(roles: Roles, span: Span) -> Iterator[str]:
    text = roles.usage.function.text
    dropped = set()
    for loop in (node for node in roles.nodes if node.kind in LOOPS):
        for pragma in attached(roles.usage, loop):
            dropped.add(pragma.start)
            if not pragma.is_droppable:
                yield f"has {pragma.title}"
            elif not pragma.is_direct:
                yield f"has {pragma.title} among other directives"
            elif pragma.is_parallel:
                yield from _private_copies(roles, loop, pragma)
    for token in text.between(span.start, span.end):
        if token.kind == "directive" and token.start not in dropped:
            words = directive_words(token)
            if words[:1] == ["pragma"] and words[1:]:
                yield f"has {Pragma(token.start, tuple(words[1:])).title}"
            else:
                yield f"has the directive `#{''.join(words[:1])}` on line {text.line(token.start)}"


def _private_copies(roles: Roles, loop: Syntax, pragma: Pragma) -> Iterator[str]:
    """Without the pragma, writes to private copies reach the variables themselves."""
    mentioned = {name.declared.name: name.declared for name in loop.names()}
    macros = roles.usage.unit.macros.definitions
    if any(
        word in macros for word in pragma.arguments("private") + pragma.arguments("firstprivate")
    ):
        yield f"has {pragma.title}, in which a macro names the variables"
    for name in pragma.arguments("firstprivate"):
        variable = mentioned.get(name)
        if variable and any(_is_part_of(shape, variable) for shape in roles.stored):
            yield f"writes `{name}`, which is `firstprivate`"
    private = [mentioned[name] for name in pragma.arguments("private") if name in mentioned]
    for variable in [*private, *_counters(roles, loop, pragma.depth)]:
        declaration = roles.inside.get(variable)
        if declaration and loop in declaration.ancestors():
            continue
        if variable.type.kind == "record" or roles.liveness.is_live_after(loop, variable):
            yield f"makes `{variable.name}` private, whose value may be used afterwards"


def _is_part_of(shape: Shape, variable: Declared) -> bool:
    return shape[0] is variable and (len(shape) == 1 or variable.type.kind != "pointer")


def _counters(roles: Roles, loop: Syntax, depth: int | None) -> Iterator[Declared]:
    loops = [node for node in loop.walk() if node.kind == "for"]
    for inner in loops[:depth]:
        header = roles.usage.header(inner)
        if header and (first := initialized(header.start)):
            yield first[0]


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
