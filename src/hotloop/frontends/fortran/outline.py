"""Finds where a file's procedures and loops stand."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from hotloop.frontends.fortran import intrinsics
from hotloop.frontends.fortran.binding import executable_part
from hotloop.frontends.fortran.constructs import LOOPS, Construct
from hotloop.frontends.fortran.paths import Meanings
from hotloop.frontends.fortran.procedures import called_name, calls_in, candidates, intrinsic_name
from hotloop.frontends.fortran.terms import UnreadableError
from hotloop.frontends.fortran.units import Unit
from hotloop.ir.outline import FunctionOutline, LoopOutline


@dataclass(frozen=True)
class Outlined:
    function: FunctionOutline
    unit: Unit
    constructs: dict[LoopOutline, Construct]


def outline(meanings: Meanings, unit: Unit) -> Outlined:
    """A host ends at its CONTAINS, so that a line belongs to one procedure only."""
    scope = meanings.program.scope_of(unit)
    table = scope.file.lexed.table
    constructs: dict[LoopOutline, Construct] = {}

    def loops(siblings: Sequence[Construct]) -> Iterator[LoopOutline]:
        follows_loop = False
        for construct in siblings:
            is_loop = _is_loop(meanings, construct)
            arms = () if construct.kind in ("where", "forall") else construct.arms
            inner = tuple(loop for arm in arms for loop in loops(arm.body))
            if is_loop:
                span = construct.span
                loop = LoopOutline(span, table.number(span.end - 1), inner, follows_loop)
                constructs[loop] = construct
                yield loop
            else:
                yield from inner
            follows_loop = is_loop

    body = executable_part(scope)
    end = (unit.contains or unit.last).span().end
    function = FunctionOutline(
        unit.spelling,
        scope.file.source,
        table.span(unit.first.offsets[0], end),
        table.number(end - 1),
        _body_start(meanings, unit, body),
        table.around(unit.outermost.first.offsets[0]).start,
        tuple(loops(body)),
        frozenset(_callees(meanings, unit)),
        scope.file.options.dialect,
        "recursive" in unit.prefix,
    )
    return Outlined(function, unit, constructs)


def _is_loop(meanings: Meanings, construct: Construct) -> bool:
    if construct.statement.is_included:
        return False
    if construct.kind != "assignment":
        return construct.kind in (*LOOPS, "where", "forall")
    with suppress(UnreadableError):
        target, value = meanings.program.terms(construct.head)
        names = (intrinsic_name(meanings, call) for call in calls_in(meanings, [value], False))
        return meanings.names_array(target) or any(one in intrinsics.WHOLE_ARRAY for one in names)
    return False


def _body_start(meanings: Meanings, unit: Unit, body: Sequence[Construct]) -> int | None:
    """Before the directives that belong to the first statement, but after all declarations."""
    file = meanings.program.scope_of(unit).file
    statements, table = file.lexed.statements, file.lexed.table
    first = body[0].statement if body else unit.contains or unit.last
    start = table.around(first.offsets[0]).start
    position = statements.index(first, file.lexed.position(start))
    before = statements[position - 1].span().end if position else 0
    if before > start or first.is_included:
        return None
    declaring = ("ompthreadprivate", "ompdeclare", "accroutine", "accdeclare", "gccattributes")
    for note in reversed(file.notes_between(before, start)):
        if note.kind == "directive" and note.text.startswith(declaring):
            break
        if note.kind == "directive" or note.span.start in first.conditions:
            start = note.span.start
    return start


def _callees(meanings: Meanings, unit: Unit) -> Iterator[str]:
    for head in unit.heads:
        with suppress(UnreadableError):
            for call in calls_in(meanings, meanings.program.terms(head), head.kind == "call"):
                name = called_name(call)
                entity = meanings.program.scope_at(name).find(name.text)
                if entity and entity.sort == "generic":
                    yield from (one.name for one in candidates(meanings, name))
                elif not intrinsic_name(meanings, call):
                    yield entity.name if entity and name.kind == "name" else name.text
