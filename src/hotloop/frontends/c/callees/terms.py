"""The symbols of a callee, each with the meaning that lets a caller find its own."""

from collections.abc import Iterable

from hotloop.frontends.c.callees.summaries import Meaning, Named
from hotloop.frontends.c.integers import Value
from hotloop.frontends.c.paths import Element, Path
from hotloop.frontends.c.roles import Roles
from hotloop.frontends.c.symbols import Symbols
from hotloop.frontends.c.syntax import Syntax
from hotloop.frontends.polynomial import Monomial, Polynomial
from hotloop.ir.variables import Role, Variable

_LARGEST_NUMBER = 16


class CalleeSymbols(Symbols):
    """Their texts are never printed, so they need not be unique or valid anywhere."""

    def __init__(self, roles: Roles) -> None:
        self.meanings: dict[str, Meaning] = {}
        super().__init__(roles)

    def scalar(self, path: Path, value: int | None = None) -> Variable:
        has_offsets = any(isinstance(step, Element) and step.terms for step in path.steps)
        variable = Variable("", path.root.name, path.type.scalar(), Role.SYMBOL, value=value)
        variable = self.add(path if has_offsets else path.shape, variable)
        if not has_offsets:
            self.meanings[variable.key] = path
        return variable

    def named(
        self,
        node: Syntax,
        text: str,
        hazards: frozenset[str] = frozenset(),
        sources: Iterable[Variable] = (),
    ) -> Variable:
        # The size of an array follows macros that its text does not show.
        is_small = node.kind == "sizeof" and (node.value or 0) <= _LARGEST_NUMBER
        if node.value is None or not (is_small or all(map(_is_plain, node.walk()))):
            return self.add(node, Variable("", text, node.type.scalar(), Role.SYMBOL))
        return self._named(Named(text, node, self.roles.usage.unit))

    def _named(self, constant: Named) -> Variable:
        text, node = constant.text, constant.node
        variable = Variable("", text, node.type.scalar(), Role.SYMBOL, value=node.value)
        variable = self.add((constant.unit, text, node.value), variable)
        self.meanings[variable.key] = constant
        return variable

    def product(self, factors: Monomial) -> str | None:
        key = super().product(factors)
        if key is None:
            return None
        key = self.add(("product", factors), self.variables[key]).key
        self.meanings[key] = factors
        return key

    def place(self, path: Path) -> Value:
        return Value(Polynomial.of(self.scalar(path).key))

    def constant(self, constant: Named) -> Value:
        return Value(Polynomial.of(self._named(constant).key))


def _is_plain(node: Syntax) -> bool:
    return node.kind != "sizeof" and node.variable is None
