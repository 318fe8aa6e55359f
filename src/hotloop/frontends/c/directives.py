"""What the preprocessor's and OpenMP's directives in and around a nest mean for it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hotloop.frontends.c.headers import initialized
from hotloop.frontends.c.lexer import directive_words
from hotloop.frontends.c.paths import Shape
from hotloop.frontends.c.pragmas import Pragma, attached, enclosing
from hotloop.frontends.c.roles import Roles
from hotloop.frontends.c.syntax import LOOPS, Declared, Syntax
from hotloop.frontends.c.teams import read_team
from hotloop.frontends.c.usage import Usage
from hotloop.ir.nest import Nest
from hotloop.ir.source import Refusal, Span


def span_with_pragmas(usage: Usage, first: Syntax, span: Span) -> Span:
    pragmas = attached(usage, first)
    is_direct = pragmas and pragmas[0].is_direct
    return usage.function.text.span(pragmas[0].start, span.end) if is_direct else span


def with_directives(nest: Nest, roles: Roles, span: Span) -> Nest:
    usage = roles.usage
    around = list(enclosing(usage, roles.loops[0]))
    loops = [node for node in roles.nodes if node.kind in LOOPS]
    own = [(loop, pragma) for loop in loops for pragma in attached(usage, loop)]
    pragmas = [pragma for _, pragma in own]
    reasons = [f"lies under {pragma.title}" for pragma, forbids in around if forbids]
    reasons += (reason for loop, pragma in own for reason in _objections(roles, loop, pragma))
    reasons += _strays(usage, span, pragmas)
    team = read_team(roles) if any(pragma.shares_out for pragma in pragmas) else None
    reasons += [team] if isinstance(team, str) else []
    sums = {name for pragma in pragmas if pragma.is_active for name in pragma.sums or ()}
    return replace(
        nest,
        in_parallel_region=bool(around),
        obstacles=(*nest.obstacles, *(Refusal(reason, nest.span.line) for reason in reasons)),
        directives=tuple(dict.fromkeys(usage.function.text.span(p.start, p.end) for p in pragmas)),
        is_threaded=any(pragma.asks_for_threads for pragma in pragmas),
        shared_sums=frozenset(key for key, one in nest.variables.items() if one.text in sums),
        team=None if isinstance(team, str) else team,
    )


def _objections(roles: Roles, loop: Syntax, pragma: Pragma) -> Iterator[str]:
    if not pragma.is_droppable or (pragma.shares_out and loop not in roles.loops):
        yield f"has {pragma.title}"
    elif not pragma.is_direct or (pragma.shares_out and pragma.is_conditional):
        yield f"has {pragma.title} among other directives"
    elif pragma.is_parallel:
        yield from _private_copies(roles, loop, pragma)


def _strays(usage: Usage, span: Span, dropped: Sequence[Pragma]) -> Iterator[str]:
    text = usage.function.text
    for token in text.between(span.start, span.end):
        if token.kind != "directive" or any(p.start <= token.start < p.end for p in dropped):
            continue
        words = directive_words(token)
        if words[:1] == ["pragma"] and words[1:]:
            yield f"has {Pragma(token.start, token.end, tuple(words[1:])).title}"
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
