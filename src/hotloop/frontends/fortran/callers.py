"""Finds every call of a procedure, or that the program's text does not show them all."""

import re
from collections.abc import Iterator

from hotloop.frontends.fortran.constructs import Head
from hotloop.frontends.fortran.files import FortranFile
from hotloop.frontends.fortran.foreign_names import may_name
from hotloop.frontends.fortran.lexer import words_in
from hotloop.frontends.fortran.paths import Meanings
from hotloop.frontends.fortran.procedures import called_name, calls_in, candidates, paired
from hotloop.frontends.fortran.scopes import Entity
from hotloop.frontends.fortran.terms import Term, UnreadableError
from hotloop.frontends.fortran.units import Specification, Unit

Arguments = dict[Entity, Term]


class Callers:
    def __init__(self, meanings: Meanings) -> None:
        self._meanings, self._program = meanings, meanings.program
        self._found: dict[Unit, list[Arguments] | None] = {}

    def of(self, unit: Unit) -> list[Arguments] | None:
        if unit not in self._found:
            try:
                self._found[unit] = list(self._calls(unit)) or None
            except UnreadableError:
                self._found[unit] = None
        return self._found[unit]

    def _calls(self, callee: Unit) -> Iterator[Arguments]:
        if not self._program.is_whole or self._has_other_doors(callee):
            raise UnreadableError
        is_internal = callee.host and not callee.host.is_module
        own = self._program.scope_of(callee).file
        for file in [own] if is_internal else self._program.files_with(callee.name):
            if file is None:
                raise UnreadableError
            yield from self._calls_from(file, callee)

    def _has_other_doors(self, unit: Unit) -> bool:
        if not unit.header or "bind(" in unit.first.text or "module" in unit.prefix:
            return True
        if unit.has_entry:
            return True
        if unit.host and not unit.host.is_module:
            return False
        if not unit.host:
            namesakes = [one for one in self._program.units_named(unit.name) if not one.host]
            if namesakes != [unit]:
                return True
        names = self._program.foreign_names
        return names is None or may_name(names, unit.name, unit.host.name if unit.host else None)

    def _calls_from(self, file: FortranFile, callee: Unit) -> Iterator[Arguments]:
        name = callee.name
        unseen = (note for note in file.lexed.notes if note.kind != "directive")
        if any(name in words_in(note.text) for note in unseen if name in note.text):
            raise UnreadableError
        parts = (
            one for unit in file.all_units for one in (unit.specification, *unit.blocks.values())
        )
        if any(_hands_on(part, name) for part in parts if name in part.text):
            raise UnreadableError
        for unit in (one for one in file.all_units if name in one.text):
            for head in unit.heads:
                if name in head.statement.text and head.mentions(name):
                    self._program.scope_of(unit)
                    yield from self._calls_in(head, callee)

    def _calls_in(self, head: Head, callee: Unit) -> Iterator[Arguments]:
        terms = self._program.terms(head)
        entity = self._program.scope_at(head).find(callee.name)
        if head.kind == "unknown" or (entity and entity.sort == "unknown"):
            raise UnreadableError
        calls = {
            called_name(one): one for one in calls_in(self._meanings, terms, head.kind == "call")
        }
        for part in (part for term in terms for part in term.walk()):
            is_named = part.kind == "name" and part.text == callee.name
            if is_named and callee in candidates(self._meanings, part):
                if part not in calls:
                    raise UnreadableError
                yield paired(self._meanings, callee, calls[part])


def _hands_on(specification: Specification, name: str) -> bool:
    """Whether the procedure gets another name, is bound to a type, or is pointed to."""
    if any(name in specifics for specifics in specification.generics.values()):
        return True
    renamings = (
        s for s in specification.statements if re.search(rf"=>{re.escape(name)}\b", s.text)
    )
    members = (statement for members in specification.types.values() for statement in members)
    return any(renamings) or any(
        name in statement.text for statement in members if _binds(statement.text)
    )


def _binds(text: str) -> bool:
    return text.startswith(("procedure", "final", "generic"))
