"""Reads snippets of C, and prints the IR briefly, so that tests can compare text."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from hotloop.frontends.c import CSource, parse
from hotloop.ir.expressions import Call, Expression, Reference, Unknown, walk_expression
from hotloop.ir.index import AllOf, Atom, Condition, Floor, Index, NonNegative, Zero
from hotloop.ir.nest import Jump, Loop, Nest, Opaque, own_expressions, walk_nodes
from hotloop.ir.source import Span
from hotloop.ir.variables import Variable


def parsed(folder: Path, code: str | bytes, flags: Sequence[str] = ()) -> CSource:
    (folder / "a.c").write_bytes(code.encode() if isinstance(code, str) else code)
    source = parse(Path("a.c"), flags, folder)
    assert isinstance(source, CSource), source
    return source


def read(folder: Path, code: str | bytes, *where: int, flags: Sequence[str] = ()) -> "View":
    """The last function's first loop, or the one that the positions lead to."""
    source = parsed(folder, code, flags)
    function = source.functions[-1]
    loop = function.loops[where[0] if where else 0]
    for position in where[1:]:
        loop = loop.inner[position]
    return View(source.read(function, [loop]))


class View:
    def __init__(self, nest: Nest) -> None:
        self.nest = nest

    def __getitem__(self, text: str) -> Variable:
        (found,) = (variable for variable in self.nest.variables.values() if variable.text == text)
        return found

    def text(self, span: Span | None) -> str | None:
        return span and self.nest.file.text(span.start, span.end)

    def show(self, form: Index | Condition | None) -> str:
        if form is None:
            return "?"
        if isinstance(form, NonNegative | Zero):
            return f"{self.show(form.value)} {'==' if isinstance(form, Zero) else '>='} 0"
        if not isinstance(form, Index):
            word = " and " if isinstance(form, AllOf) else " or "
            return f"({word.join(map(self.show, form.parts))})"
        terms = sorted((self._atom(atom), factor) for atom, factor in form.terms)
        parts = [{1: "+", -1: "-"}.get(factor, f"{factor:+}*") + name for name, factor in terms]
        if form.constant or not parts:
            parts.append(f"{form.constant:+}")
        return "".join(parts).removeprefix("+")

    def _atom(self, atom: Atom) -> str:
        if isinstance(atom, str):
            return self.nest.variables[atom].text if atom in self.nest.variables else "k"
        if isinstance(atom, Floor):
            return f"floor({self.show(atom.dividend)},{atom.divisor})"
        return f"{atom.kind}({','.join(map(self.show, atom.choices))})"

    def expressions(self) -> Iterator[Expression]:
        for node in walk_nodes(self.nest.body):
            for expression in own_expressions(node):
                yield from walk_expression(expression)

    def references(self, text: str) -> list[Reference]:
        found = (part for part in self.expressions() if isinstance(part, Reference))
        return [reference for reference in found if reference.variable.text == text]

    @property
    def elements(self) -> list[str]:
        return [
            part.variable.text + "".join(f"[{self.show(index)}]" for index in part.subscripts)
            for part in self.expressions()
            if isinstance(part, Reference) and part.subscripts
        ]

    @property
    def effects(self) -> set[str]:
        """`may` marks what the data decides; `k` is any counter of a callee."""
        return {
            "may " * (not effect.certain)
            + ("write " if effect.writes else "read ")
            + effect.reference.variable.text
            + "".join(f"[{self.show(index)}]" for index in effect.reference.subscripts)
            + "".join(f", {self.show(condition)}" for condition in effect.when)
            for call in self.expressions()
            if isinstance(call, Call)
            for effect in call.effects
        }

    @property
    def loops(self) -> list[str]:
        countings = (node.counting for node in walk_nodes(self.nest.body) if isinstance(node, Loop))
        return [
            f"{c.counter.text}={self.show(c.start)}; {self.show(c.test)}; {c.step}" if c else "?"
            for c in countings
        ]

    @property
    def facts(self) -> set[str]:
        nodes = (n for n in walk_nodes(self.nest.body) if not isinstance(n, Jump | Opaque))
        return {self.show(fact) for node in nodes for fact in node.facts}

    @property
    def reasons(self) -> list[str]:
        opaque = [node.reason for node in walk_nodes(self.nest.body) if isinstance(node, Opaque)]
        opaque += [refusal.reason for refusal in self.nest.obstacles]
        return opaque + [part.reason for part in self.expressions() if isinstance(part, Unknown)]

    def axes(self, text: str) -> list[str]:
        return [f"{a.step.name} {self.show(a.extent)}{a.member}" for a in self[text].axes]
