"""How a nest speaks of a callee's symbols: only in words that a guard can use."""

from hotloop.frontends.c import libclang
from hotloop.frontends.c.callees.names import is_adjustable
from hotloop.frontends.c.callees.summaries import Named
from hotloop.frontends.c.integers import Value
from hotloop.frontends.c.paths import Path
from hotloop.frontends.c.symbols import Symbols
from hotloop.frontends.c.syntax import Declared
from hotloop.frontends.polynomial import Polynomial
from hotloop.ir.index import Index, Zero
from hotloop.ir.variables import Role


class NestVocabulary:
    def __init__(self, symbols: Symbols) -> None:
        self._symbols, self._roles = symbols, symbols.roles

    def place(self, path: Path) -> Value | None:
        root, roles = path.root, self._roles
        known = None if path.steps or not root.type.const else _value_of(root)
        if not roles.names.can_name(path) or roles.names.is_in_pragma(root):
            return None if known is None else Value(Polynomial.of(known))
        variable = self._symbols.scalar(path, known)
        return Value(Polynomial.of(variable.key)) if variable.role is Role.SYMBOL else None

    def constant(self, constant: Named) -> Value | None:
        value = constant.node.value
        if value is None:
            return None
        if not self._roles.names.has_constant(constant):
            return None if is_adjustable(constant) else Value(Polynomial.of(value))
        key = self._symbols.named(constant.node, constant.text).key
        # One definition can give two values where the files are built with different flags.
        is_here = constant.unit is self._roles.usage.unit
        return Value(Polynomial.of(key), () if is_here else (Zero(Index.of(key) - value),))


def _value_of(constant: Declared) -> int | None:
    definition = constant.cursor.get_definition()
    return None if definition is None else libclang.integer_value(definition)
