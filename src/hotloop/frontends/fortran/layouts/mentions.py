"""Finds every mention of an array, and makes sure that the text has no other."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from hotloop.frontends.fortran.constructs import Construct, Head
from hotloop.frontends.fortran.files import FortranFile
from hotloop.frontends.fortran.lexer import SourceStatement, words_in
from hotloop.frontends.fortran.paths import Meanings
from hotloop.frontends.fortran.program import Program
from hotloop.frontends.fortran.scopes import Entity, Scope
from hotloop.frontends.fortran.terms import NAME, Term, inside_brackets, outside_brackets, slices
from hotloop.frontends.fortran.units import TYPE, Specification, Unit
from hotloop.frontends.layouts import HinderedError
from hotloop.ir.source import Edit

_LIST = re.compile(
    rf".*?::(?<!use::)|{TYPE},?|dimension|allocatable|save|public|private|protected|target"
    r"|contiguous|optional|intent\( *\)"
)
_USE = re.compile(rf"use(?:,\w+)?(?:::)?{NAME},(?:only:)?")
_OVERLAYS = re.compile(r"common|equivalence|namelist|data|pointer")
_SHARED = re.compile(r"shared\([^()]*\)")

Edits = Iterator[tuple[SourceStatement, Edit]]


def hindered(statement: SourceStatement, reason: str, remedy: str = "") -> HinderedError:
    return HinderedError(reason, statement.table.file.path, statement.span().line, remedy)


def edit_of(statement: SourceStatement, start: int, end: int, text: str) -> Edit:
    if not statement.is_exact:
        raise hindered(statement, "a macro or an included file writes a use of it", "write it out")
    if not statement.is_on_one_line(start, end):
        raise hindered(statement, "a use of it is spread over several lines", "join them")
    span = statement.span(start, end)
    return Edit(span.start, span.end, text)


def written(term: Term) -> str:
    edit = edit_of(term.statement, term.start, term.end, "")
    return term.statement.table.file.text(edit.start, edit.end)


@dataclass(frozen=True)
class Listed:
    """An item of a declaration, or of a list such as that of USE."""

    statement: SourceStatement
    start: int
    end: int


@dataclass(frozen=True)
class Mention:
    name: Term
    around: tuple[Term, ...]
    """The terms that hold it, the innermost first."""
    head: Head
    construct: Construct

    def is_call(self, meanings: Meanings, holder: Term) -> bool:
        """Whether one of the terms around it calls a subroutine or a function."""
        is_statement = self.head.kind == "call" and holder is self.around[-1]
        return holder.kind == "apply" and (is_statement or meanings.is_call(holder))


@dataclass
class Mentions:
    listed: list[Listed] = field(default_factory=list)
    used: list[Mention] = field(default_factory=list)
    shared_on: list[tuple[FortranFile, int]] = field(default_factory=list)
    """The lines of OpenMP directives that share it."""


def mentions_of(program: Program, entity: Entity) -> Mentions:
    name, home, found = entity.name, entity.scope, Mentions()
    macro = re.compile(rb"(?m)^\s*#\s*define\b(\\\r?\n|.)*\b%b\b" % re.escape(name.encode()))
    if any(map(macro.search, program.texts_with_includes())):
        raise hindered(home.unit.first, f"a macro may hide a use of `{name}`", "write its uses out")
    for file, outer in _reach(program, entity):
        if program.is_built_in_two_ways(file):
            raise hindered(outer.first, "this file is built in two ways")
        _read_notes(file, outer, name, found)
        for unit in outer.walk():
            scope = program.scope_of(unit)
            scopes = [scope, *map(program.scope_inside, unit.blocks)]
            for one in scopes:
                found.listed += _in_specification(one, one.specification, entity)
            found.used += _in_body(program, unit, entity)
    return found


def items_of(statement: SourceStatement) -> list[Listed]:
    outline = outside_brackets(statement.text)
    opening = _USE.match(outline) or _LIST.match(outline)
    items = slices(outline, opening.end(), len(outline)) if opening else []
    return [Listed(statement, start, end) for start, end in items]


def _reach(program: Program, entity: Entity) -> Iterator[tuple[FortranFile, Unit]]:
    home = entity.scope
    if not home.unit.is_module:
        yield home.file, home.unit
        return
    if not program.is_whole or program.foreign:
        raise hindered(home.unit.first, f"code whose source was not read may use `{entity.name}`")
    for file in program.files_with(entity.name):
        if file is None:
            raise hindered(home.unit.first, f"a file that cannot be read may use `{entity.name}`")
        yield from ((file, unit) for unit in file.units)


def _read_notes(file: FortranFile, unit: Unit, name: str, found: Mentions) -> None:
    for note in file.notes_between(unit.first.offsets[0], unit.last.offsets[0]):
        is_directive = note.kind == "directive"
        text = _SHARED.sub("", note.text) if is_directive else note.text
        is_named = name in words_in(text)
        if is_named or (note.kind in ("inactive", "conditional") and "include" in text):
            what = "a directive" if is_directive else "a line that only some builds compile"
            raise HinderedError(f"{what} may use `{name}`", file.source.path, note.span.line)
        if is_directive and name in words_in(note.text):
            found.shared_on.append((file, note.span.line))


def _in_specification(scope: Scope, part: Specification, entity: Entity) -> Iterator[Listed]:
    name, is_seen = entity.name, scope.find(entity.name) is entity
    for interface in part.interfaces:
        texts = [one.text for one in interface.specification.statements]
        if any(text.startswith(("use", "import")) for text in texts) and any(
            name in words_in(text) for text in texts
        ):
            raise hindered(interface.first, f"an interface may use `{name}`")
    members = [one for statements in part.types.values() for one in statements]
    for statement in (one for one in (*part.statements, *members) if name in one.text):
        text, outline = statement.text, outside_brackets(statement.text)
        if text.startswith("use") and re.search(rf"=>{re.escape(name)}(?![\w$])", text):
            raise hindered(statement, f"`{name}` gets another name", "use it under its own")
        if not is_seen or text.startswith("implicit"):
            continue
        overlay = _OVERLAYS.match(text) if "::" not in outline else None
        if overlay and name in words_in(text[overlay.end() :]):
            reason = f"{overlay[0].upper()} depends on where the elements of `{name}` lie"
            raise hindered(statement, reason)
        inner = inside_brackets(text)
        if name in words_in(inner) or name in words_in(outline.partition("=")[2].partition(",")[0]):
            raise hindered(statement, f"another declaration depends on `{name}`")
        own = [one for one in items_of(statement) if _name_of(one) == name]
        if statement not in members and not own and name in words_in(text):
            raise hindered(statement, f"what this `{name}` means is not in sight")
        yield from own if statement not in members else ()


def _name_of(item: Listed) -> str:
    found = re.compile(NAME).match(item.statement.text, item.start, item.end)
    return found[0] if found else ""


def _in_body(program: Program, unit: Unit, entity: Entity) -> Iterator[Mention]:
    name = entity.name
    for construct in unit.constructs:
        for head in (arm.head for arm in construct.arms if arm.head.mentions(name)):
            scope = program.scope_at(head)
            meant = scope.find(name)
            is_doubtful = any(one.declarations.problem for one in scope.chain())
            if head.kind == "format" or (
                meant is not entity and not is_doubtful and (not meant or meant.sort != "unknown")
            ):
                continue
            if meant is not entity or is_doubtful or head.kind in ("unknown", "entry"):
                raise hindered(head.statement, f"what this `{name}` means is not in sight")
            if not head.statement.is_exact:
                reason = f"a macro or an included file writes a use of `{name}`"
                raise hindered(head.statement, reason, "write it out")
            parts = [pair for term in program.terms(head) for pair in _with_holders(term, ())]
            named = [
                pair
                for pair in parts
                if pair[0].text == name and pair[0].kind in ("name", "keyword")
            ]
            text = head.statement.text[head.rest : head.action or None]
            if len(named) != len(re.findall(rf"(?<![\w$%]){re.escape(name)}(?![\w$])", text)):
                raise hindered(head.statement, f"what this `{name}` means is not in sight")
            yield from (Mention(*pair, head, construct) for pair in named if pair[0].kind == "name")


def _with_holders(term: Term, around: tuple[Term, ...]) -> Iterator[tuple[Term, tuple[Term, ...]]]:
    yield term, around
    for part in term.parts:
        yield from _with_holders(part, (term, *around))
