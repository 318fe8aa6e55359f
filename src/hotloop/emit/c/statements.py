"""The user's statements in their own words, changed only where a counter or a variable moved."""

import re
from dataclasses import dataclass, field

from hotloop.emit.c.layout import indentation, relative_lines, without_comments
from hotloop.emit.c.names import Names
from hotloop.emit.loops.state import UnprintableError
from hotloop.emit.names import as_operand
from hotloop.ir.code import Buffer, Place, Run
from hotloop.ir.dialect import Language
from hotloop.ir.expressions import Call, Expression, Operation, Reference, children, walk_expression
from hotloop.ir.nest import Declaration, own_expressions, walk_nodes
from hotloop.ir.source import Span
from hotloop.ir.variables import Step, Variable


@dataclass
class Wording:
    lines: list[str]
    definitions: dict[str, str] = field(default_factory=dict)
    """The declarations of the temporaries that it uses, by name and in order."""
    assigned: set[str] = field(default_factory=set)
    """The temporaries to which it gives new values."""


def word(run: Run, names: Names, declares: bool) -> Wording:
    """With `declares`, a declaration stays one; otherwise its variable is declared elsewhere."""
    writer, node = _Writer(run, names), run.node
    expressions = [one for inner in walk_nodes([node]) for one in own_expressions(inner)]
    if isinstance(node, Declaration):
        assert node.value_span is not None
        home = run.variables[node.variable.key]
        if declares and isinstance(home.storage, Buffer):
            source = names.nest.file.text(node.span.start, node.value_span.start)
            qualifier = "const " if re.match(r"(\w+\s+)*const\b", source) else ""
            target = qualifier + declarator(home.storage, names)
        elif node.variable.axes:
            raise UnprintableError(f"`{node.variable.text}` would be parted from its initialiser")
        else:
            target = names.place(home)
        value, kind = writer.text(node.value_span, expressions), node.variable.type
        before = names.nest.file.text(node.span.start, node.value_span.start).rstrip()
        is_constructor = kind.kind == "complex" and before.endswith(node.variable.text)
        text = f"{target} = {kind.spelling * is_constructor}{value};"
    else:
        text = writer.text(node.span, expressions)
    margin = indentation(names.nest.file, node.span.start)
    return Wording(relative_lines(text, margin), writer.definitions, writer.assigned)


def word_part(run: Run, part: Expression, names: Names) -> Wording:
    """A part of the statement, which must have a span."""
    assert isinstance(part, Operation | Call | Reference)
    assert part.span is not None
    writer = _Writer(run, names)
    lines = relative_lines(
        writer.text(part.span, [part]), indentation(names.nest.file, part.span.start)
    )
    return Wording(lines, writer.definitions, writer.assigned)


def declarator(buffer: Buffer, names: Names) -> str:
    """With its type."""
    sizes = list(map(str, buffer.shape))
    for axis in buffer.variable.axes if buffer.whole else ():
        if axis.extent is None or axis.member or axis.step is not Step.NESTED:
            raise UnprintableError(f"`{buffer.variable.text}` cannot be declared anew")
        sizes.append(names.index(axis.extent, exact=True))
    if buffer.variable.text in re.findall(r"\w+", " ".join(sizes)):
        raise UnprintableError(f"`{buffer.variable.text}` cannot be declared anew")
    shape = "".join(f"[{size}]" for size in sizes)
    return f"{buffer.variable.type.spelling} {names.buffers[buffer]}{shape}"


class _Writer:
    def __init__(self, run: Run, names: Names) -> None:
        self._run, self._names, self._file = run, names, names.nest.file
        self._elements = dict(run.elements)
        self.definitions: dict[str, str] = {}
        self.assigned: set[str] = set()
        self._arguments: set[Span | None] = set()
        """The text of each subscript that an accessor, and so no macro, takes."""

    def text(self, span: Span, expressions: list[Expression]) -> str:
        changes: dict[Span, str] = {}
        for expression in expressions:
            self._visit(expression, changes, in_subscript=False)
        pieces, position = [], span.start
        for changed, text in sorted(changes.items()):
            if changed.start < position or changed.end > span.end:
                raise UnprintableError("a macro uses one piece of text in two different ways")
            before = self._file.text(position, changed.start)
            # As in `else*p = 0`.
            would_join = re.fullmatch(r"\w\w", before[-1:] + text[:1]) is not None
            pieces += [before, " " * would_join, text]
            position = changed.end
        return "".join([*pieces, self._file.text(position, span.end)])

    def _visit(self, expression: Expression, changes: dict[Span, str], in_subscript: bool) -> None:
        held = next((place for part, place in self._run.values if part is expression), None)
        if held and isinstance(expression, Operation | Call | Reference) and expression.span:
            changes[expression.span] = self._names.place(held)
            return
        if not isinstance(expression, Reference):
            # In C++, another type would choose another function, or none: `std::max(i, 0)`.
            if self._names.nest.dialect.language is Language.CXX:
                in_subscript &= isinstance(expression, Operation) and expression.operator != "?:"
            for child in children(expression):
                # An argument of another type could choose another overload.
                self._visit(child, changes, in_subscript and not isinstance(expression, Call))
            return
        variable, name_span = expression.variable, expression.name_span
        if not variable.axes:
            name_span = expression.span or name_span
        if expression in self._elements:
            self._change(changes, expression, expression.span, self._elements[expression])
            # A definition in this very statement stays, and must follow the new counters.
            for part in walk_expression(expression):
                if isinstance(part, Reference) and self._is_defined_here(part):
                    self._define(part, changes)
            return
        if expression.is_implied:
            # A range-for that moves whole still gives its variable a meaning.
            if (value := self._run.counters.get(variable.key)) is not None:
                offset = self._names.index(value)
                text = variable.pattern.format(as_operand(offset)) or f"[{offset}]"
                self._change(changes, expression, expression.span, text)
            return
        if expression.definition:
            self._define(expression, changes)
        elif variable.key in self._run.counters:
            self._change(changes, expression, name_span, self._counter(expression, in_subscript))
        elif variable.key in self._run.variables:
            self._change(changes, expression, name_span, self._run.variables[variable.key])
        if expression.span and self._is_accessor_call(expression.span, variable):
            parts = walk_expression(expression)
            self._arguments.update(one.span for one in parts if isinstance(one, Reference))
        for operand in expression.operands:
            self._visit(operand, changes, None not in expression.subscripts)

    def _is_accessor_call(self, span: Span, variable: Variable) -> bool:
        text = self._file.text(span.start, span.end)
        is_cxx = self._names.nest.dialect.language is Language.CXX
        return is_cxx and text.count("(") == 1 and text.startswith(f"{variable.text}(")

    def _counter(self, reference: Reference, in_subscript: bool) -> str:
        """An affine subscript has the same value in `long`; other uses keep the counter's."""
        value, wanted = self._run.counters[reference.variable.key], reference.variable.type
        text, kind = self._names.index(value), self._names.type_of(value)
        is_alike = (kind.kind, kind.size) == (wanted.kind, wanted.size)
        if in_subscript and not reference.chooses_overload:
            is_alike |= kind.size == 8
        elif self._names.nest.dialect.language is Language.CXX:
            is_alike = self._names.has_type(value, wanted)
        if not is_alike:
            return f"(({wanted.spelling}){as_operand(text)})"
        span = reference.span or reference.name_span
        if span:
            before = self._file.data[max(0, span.start - 8) : span.start].rstrip()[-1:]
            after = self._file.data[span.end : span.end + 8].lstrip()[:1]
            if before == b"[" and after in (b"]", b"+", b"-"):
                return text
            if span in self._arguments and before in b"(," and after in b"),+-":
                return text
        return as_operand(text)

    def _is_defined_here(self, reference: Reference) -> bool:
        return bool(
            reference.definition and self._run.node.span.contains(reference.definition.span)
        )

    def _define(self, reference: Reference, changes: dict[Span, str]) -> None:
        assert reference.definition is not None
        variable, definition = reference.variable, reference.definition
        kind = variable.type.spelling
        declaration = f"{kind}{'' if kind.endswith(('*', '&')) else ' '}{variable.text}"
        if self._is_defined_here(reference):
            # The statement still holds the definition, but each thread needs its own variable.
            self._visit(definition.value, changes, in_subscript=False)
            if not self._is_initialiser(definition.span, variable.text):
                self.assigned.add(variable.text)
                self.definitions.setdefault(variable.text, f"{declaration};")
            return
        value = without_comments(self.text(definition.span, [definition.value]))
        declaration += f" = {' '.join(line.strip() for line in value.splitlines())};"
        if self.definitions.setdefault(variable.text, declaration) != declaration:
            raise UnprintableError(f"one statement depends on two values of `{variable.text}`")

    def _is_initialiser(self, value: Span, name: str) -> bool:
        """Whether a type, a `*`, a `&` or a comma stands before `name = value`, or its kin."""
        before = without_comments(self._file.text(self._run.node.span.start, value.start))
        pattern = rf"(\b(?!else\b|do\b)\w+\s|[*&>,])\s*{re.escape(name)}\s*[=(:]?\s*$"
        return re.search(pattern, before) is not None

    def _change(
        self, changes: dict[Span, str], reference: Reference, span: Span | None, new: str | Place
    ) -> None:
        text = new if isinstance(new, str) else self._names.place(new)
        if text == reference.variable.text and reference not in self._elements:
            return
        if span is None:
            raise UnprintableError(f"a macro hides a use of `{reference.variable.text}`")
        known = changes.setdefault(span, text)
        # One macro argument may be both a subscript and a value; the cast suits both.
        changes[span] = max(known, text, key=len)
