"""One parsed translation unit: its files, macros, function definitions and errors."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from clang.cindex import Cursor, CursorKind, Diagnostic, SourceLocation, TranslationUnit

from hotloop.frontends.c import libclang
from hotloop.frontends.c.flags import Flags
from hotloop.frontends.c.lexer import FileText, directive_words
from hotloop.frontends.c.macros import MacroTable
from hotloop.frontends.c.syntax import Declared, Syntax, Tree
from hotloop.ir.source import SourceFile


@dataclass(frozen=True, eq=False)
class Function:
    name: str
    syntax: Syntax
    file: int
    text: FileText
    start: int
    end: int

    @property
    def body(self) -> Syntax:
        return self.syntax.children[-1]

    @property
    def parameters(self) -> list[Declared]:
        declared = (node.declared for node in self.syntax.children if node.kind == "variable")
        return [one for one in declared if one.is_parameter]


class Unit:
    def __init__(self, parsed: TranslationUnit, flags: Flags, root: Path) -> None:
        self.flags = flags
        self.tree = Tree()
        self.macros = MacroTable()
        self.functions: dict[str, Function] = {}
        self.names: set[str] = set()
        """Everything declared or defined at file scope."""
        self._parsed = parsed
        self._root = root
        self._skipped = libclang.skipped_ranges(parsed)
        self._texts: dict[int, FileText] = {}
        for number, cursor in enumerate(libclang.children(parsed.cursor)):
            self._record(number, cursor)

    def _record(self, number: int, cursor: Cursor) -> None:
        kind = libclang.kind_number(cursor)
        if kind == CursorKind.MACRO_DEFINITION.value:
            self.macros.definitions.setdefault(cursor.spelling, []).append((number, cursor))
        elif kind == CursorKind.MACRO_INSTANTIATION.value:
            if not cursor.location.is_in_system_header:
                file, start = libclang.place(cursor.location)
                end = libclang.place(cursor.extent.end)[1]
                self.macros.invocations.setdefault(file, {})[start] = (number, end)
        elif kind != CursorKind.INCLUSION_DIRECTIVE.value:
            self.names.add(cursor.spelling)
            if kind == CursorKind.FUNCTION_DECL.value and cursor.is_definition():
                self._record_function(cursor)

    def _record_function(self, cursor: Cursor) -> None:
        text = self.text_at(cursor.location)
        if text is None:
            return
        syntax = self.tree.build(cursor)
        if syntax.children and syntax.children[-1].kind == "block":
            file = libclang.place(cursor.location)[0]
            name = cursor.spelling
            self.functions[name] = Function(
                name, syntax, file, text, syntax.offset, self.end(syntax)
            )

    def text_at(self, location: SourceLocation) -> FileText | None:
        """None in system headers and on the command line."""
        file = libclang.place(location)[0]
        if not file or location.is_in_system_header:
            return None
        if file not in self._texts:
            path = Path(os.path.realpath(location.file.name))
            shown = path.relative_to(self._root) if path.is_relative_to(self._root) else path
            source = SourceFile(shown, path.read_bytes())
            self._texts[file] = FileText(source, self._skipped.get(file, ()))
        return self._texts[file]

    def end(self, node: Syntax) -> int:
        """The offset after the node, or after the macro invocation that holds its end."""
        location = node.cursor.extent.end
        file, offset = libclang.place(location)
        if libclang.written_offset(location) == offset:
            return offset
        return self.macros.invocations.get(file, {}).get(offset, (0, offset))[1]

    @cached_property
    def user_texts(self) -> tuple[FileText, ...]:
        parsed = self._parsed
        files = [parsed.get_file(parsed.spelling), *(i.include for i in parsed.get_includes())]
        texts = (self.text_at(SourceLocation.from_offset(parsed, file, 0)) for file in files)
        return tuple(dict.fromkeys(text for text in texts if text))

    @cached_property
    def directives(self) -> list[list[str]]:
        """The words of every directive in the user's files, active or not."""
        tokens = (token for text in self.user_texts for token in text.tokens)
        return [directive_words(token) for token in tokens if token.kind == "directive"]

    @cached_property
    def taken_names(self) -> frozenset[str]:
        tokens = (token for text in self.user_texts for token in text.tokens)
        written = {token.text for token in tokens if token.kind == "word"}
        written.update(word for words in self.directives for word in words)
        # The step within a block of `o` would be called `do`.
        every = written | self.names | self.macros.definitions.keys() | {"do", "double", "default"}
        return frozenset(name for name in every if name.isidentifier())

    def is_stable_macro(self, name: str) -> bool:
        """Whether it means the same wherever it is defined at all."""
        defined_once = len(self.macros.definitions.get(name, ())) == 1
        return defined_once and ["undef", name] not in self.directives

    def is_thread_private(self, variable: Declared) -> bool:
        return not variable.is_automatic and any(
            words[:3] == ["pragma", "omp", "threadprivate"] and variable.name in words[3:]
            for words in self.directives
        )

    def definition(self, callee: Declared) -> tuple["Unit", Function] | None:
        function = self.functions.get(callee.name)
        if function is None:
            return None
        tokens = function.text.between(function.start, function.end)
        return None if any(token.text == "weak" for token in tokens) else (self, function)

    def is_library_function(self, function: Declared) -> bool:
        if function.name in self.functions:
            return False
        in_system_header = bool(function.cursor.location.is_in_system_header)
        return in_system_header or function.name.startswith("__builtin_")

    @cached_property
    def _errors(self) -> list[tuple[Function | None, int, str]]:
        """gcc's own headers hold attributes that clang rejects, to no harm."""
        found = []
        for error in self._parsed.diagnostics:
            if error.severity < Diagnostic.Error or not (text := self.text_at(error.location)):
                continue
            offset = libclang.place(error.location)[1]
            functions = self.functions.values()
            owners = (f for f in functions if f.text is text and f.start <= offset <= f.end)
            message = f"{text.file.path}:{text.line(offset)}: {describe(error)}"
            found.append((next(owners, None), offset, message))
        return found

    def error_in(self, function: Function) -> str | None:
        """Clang silently drops statements that use a broken declaration, so those count too."""
        for owner, offset, message in self._errors:
            if owner is None or owner is function:
                return message
            tokens = function.text.between(function.start, function.end)
            if offset < owner.body.offset and any(token.text == owner.name for token in tokens):
                return message
        return None


def describe(diagnostic: Diagnostic) -> str:
    try:
        return str(diagnostic.spelling)
    except UnicodeDecodeError:
        return "an error about text that is not UTF-8"
