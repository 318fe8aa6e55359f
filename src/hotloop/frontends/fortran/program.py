"""The program's Fortran files, each parsed when it is first needed, and their scopes."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from hotloop.frontends.fortran import libraries
from hotloop.frontends.fortran.binding import Binder
from hotloop.frontends.fortran.constructs import Construct, Head
from hotloop.frontends.fortran.declarations import Declared
from hotloop.frontends.fortran.files import FortranFile, read_file
from hotloop.frontends.fortran.foreign_names import foreign_names
from hotloop.frontends.fortran.includes import read_source
from hotloop.frontends.fortran.options import options_of
from hotloop.frontends.fortran.scopes import TYPE_MARK, Entity, Scope
from hotloop.frontends.fortran.terms import MACRO, Term
from hotloop.frontends.fortran.units import Unit
from hotloop.ir.dialect import Language
from hotloop.ir.source import Refusal, SourceFile
from hotloop.toolchain.compilation import Compilation

_DEFINITION = re.compile(rb"(?:module|subroutine|function|program)[ \t&]*(?=([a-z][\w$]*))")
_MAY_HIDE_NAMES = re.compile(rb"include|^\s*&", re.MULTILINE)
_INCLUDED = re.compile(rb"""include\s*['"<]([^'">\n]+)""", re.IGNORECASE)
_MEANINGFUL_FLAGS = ("-D", "-U", "-fdefault", "-freal", "-finteger", "-ffixed", "-ffree")


class Program:
    def __init__(self, root: Path, compilations: Sequence[Compilation], is_whole: bool) -> None:
        self.root, self.is_whole = root, is_whole
        self.foreign = [one for one in compilations if one.language is not Language.FORTRAN]
        self.notes: list[str] = []
        self._compilations: dict[Path, list[Compilation]] = defaultdict(list)
        for compilation in (one for one in compilations if one.language is Language.FORTRAN):
            self._compilations[self._absolute(compilation.source)].append(compilation)
        self._files: dict[Path, FortranFile | None] = {}
        self._file_of: dict[Unit, FortranFile] = {}
        self._named: dict[tuple[Path, str], list[Unit]] = defaultdict(list)
        self._binder = Binder(self)
        self._terms: dict[Head, tuple[Term, ...]] = {}
        self._exports: dict[tuple[str, str, FortranFile], Entity | None] = {}
        self._constants: dict[tuple[object, str], Entity] = {}

    def _absolute(self, path: Path) -> Path:
        return Path(os.path.normpath(self.root / path))

    def file(self, path: Path) -> FortranFile | None:
        path = self._absolute(path)
        if path in self._compilations and path not in self._files:
            compilation = self._compilations[path][0]
            try:
                source = SourceFile(compilation.source, path.read_bytes())
                found = read_file(source, path, compilation)
            except OSError as error:
                found = Refusal(error.strerror or "it cannot be opened", 1)
            if isinstance(found, Refusal):
                reason = f"{found.reason} (line {found.line})"
                self.notes.append(
                    f"{compilation.source} could not be read, so it was left alone: {reason}"
                )
                self._files[path] = None
            else:
                self._files[path] = found
                for unit in found.all_units:
                    self._file_of[unit] = found
                    self._named[path, unit.name].append(unit)
        return self._files.get(path)

    def is_built_in_two_ways(self, file: FortranFile) -> bool:
        ways = {
            frozenset(flag for flag in compilation.flags if flag.startswith(_MEANINGFUL_FLAGS))
            for compilation in self._compilations[self._absolute(file.source.path)]
        }
        return len(ways) > 1 or file.source.path.name.lower() in self._included_names

    @cached_property
    def _included_names(self) -> set[str]:
        """A source that another one includes is built again, under that one's macros and kinds."""
        names = (name for text in self.texts_with_includes() for name in _INCLUDED.findall(text))
        return {Path(os.fsdecode(name)).name for name in names}

    @cached_property
    def foreign_names(self) -> frozenset[str] | None:
        return foreign_names(self.root, self.foreign)

    @cached_property
    def texts(self) -> dict[Path, bytes]:
        """In lower case, for searches that need no parsing."""
        found = {}
        for path in self._compilations:
            try:
                found[path] = path.read_bytes().lower()
            except OSError:
                found[path] = b"include"
        return found

    def texts_with_includes(self) -> Iterator[bytes]:
        """In lower case: each source, and the project's files that it may include."""
        pending = [(path, compilations[0]) for path, compilations in self._compilations.items()]
        seen = set(self._compilations)
        for path, compilation in pending:
            if (data := read_source(path)) is None:
                continue
            yield data.lower()
            folders = path.parent, compilation.folder, *options_of(compilation).include_folders
            names = (os.fsdecode(name) for name in _INCLUDED.findall(data) if b"\0" not in name)
            found = {self._absolute(folder / name) for name in names for folder in folders} - seen
            seen |= found
            pending += ((one, compilation) for one in sorted(found))

    @cached_property
    def _defining(self) -> dict[str, dict[Path, None]]:
        found: dict[str, dict[Path, None]] = defaultdict(dict)
        for path, text in self.texts.items():
            for name in _DEFINITION.findall(text):
                found[name.decode("latin-1")][path] = None
        return found

    def units_named(self, name: str) -> list[Unit]:
        paths = filter(self.file, self._defining.get(name, ()))
        return [unit for path in paths for unit in self._named[path, name]]

    def outermost(self, name: str, user: Scope, is_module: bool) -> Unit | None:
        """A module or an external procedure, if the name can only mean one."""
        units = [u for u in self.units_named(name) if not u.host and u.is_module == is_module]
        units = [unit for unit in units if self._file_of[unit] is user.file] or units
        return units[0] if len(units) == 1 else None

    def files_with(self, name: str) -> Iterator[FortranFile | None]:
        """All that could mention the name, with None for each that cannot be read."""
        for path, text in self.texts.items():
            options = options_of(self._compilations[path][0])
            is_plain = not (options.dialect.fixed_form or options.is_preprocessed)
            if not is_plain or name.encode("latin-1") in text or _MAY_HIDE_NAMES.search(text):
                yield self.file(path)

    def scope_of(self, unit: Unit) -> Scope:
        return self._binder.unit_scope(self._file_of[unit], unit)

    def scope_at(self, place: Term | Head) -> Scope:
        """It must be part of a unit whose scope has been asked for."""
        return self._binder.scopes[place.statement]

    def scope_inside(self, construct: Construct) -> Scope:
        return self._binder.inner_scopes[construct]

    def members(self, derived: Entity) -> Scope:
        return self._binder.type_scope(derived)

    def terms(self, head: Head) -> tuple[Term, ...]:
        if head not in self._terms:
            self._terms[head] = head.terms(self.scope_at(head).file.numbers)
        return self._terms[head]

    def exported(self, module: str, name: str, user: Scope) -> Entity | None:
        key = module, name, user.file
        if key not in self._exports:
            self._exports[key] = None  # Modules that use each other end here.
            try:
                self._exports[key] = self._export(module, name, user)
            except RecursionError:
                del self._exports[key]
                raise
        return self._exports[key]

    def _export(self, module: str, name: str, user: Scope) -> Entity | None:
        plain = name.removesuffix(TYPE_MARK)
        if unit := self.outermost(module, user, is_module=True):
            scope = self.scope_of(unit)
            access = scope.declarations.access
            if access.get(plain, access.get("")) == "private":
                return None
            is_doubtful = bool(scope.declarations.problem)
            found = scope.own_or_used(name)
        else:
            if (kind := libraries.KINDS.get(module, {}).get(name)) is not None:
                return self._constant(module, name, name, str(kind), user)
            compilation = self._compilations[self._absolute(user.file.source.path)][0]
            folders = (compilation.folder, *user.file.options.include_folders)
            found, is_doubtful = None, libraries.may_export(module, plain, folders)
        return found or (Entity(name, user, Declared(name), "unknown") if is_doubtful else None)

    def macro(self, name: str, user: Scope) -> Entity:
        spelling = name.removeprefix(MACRO)
        if spelling not in user.file.numbers:
            return Entity(name, user, Declared(spelling), "unknown")
        return self._constant(user.file, name, spelling, user.file.numbers[spelling], user)

    def _constant(self, owner: object, name: str, spelling: str, value: str, user: Scope) -> Entity:
        if (owner, name) not in self._constants:
            self._constants[owner, name] = self._binder.constant(name, spelling, value, user)
        return self._constants[owner, name]
