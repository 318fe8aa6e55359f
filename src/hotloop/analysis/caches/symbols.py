"""Finds the integer that each symbol of a nest stands for."""

import ast
import re
from collections.abc import Mapping

from hotloop.ir.index import NonNegative
from hotloop.ir.nest import Loop, Nest
from hotloop.ir.variables import Role

UNSET = "unset"
"""The cause of a refusal that a value for a symbol would lift."""

_CAST = re.compile(r"\((?:\s*(?:unsigned|signed|long|int|short|(?:std::)?s?size_t))+\s*\)")
_NAME = re.compile(r"(?<!\w)[^\W\d]\w*(?:(?:->|\.|%|::)[^\W\d]\w*)*")
_C_NAME = re.compile(_NAME.pattern.replace("|%", ""))


def symbol_values(nest: Nest, values: Mapping[str, int]) -> dict[str, int]:
    """By key. Symbols without a value are left out."""
    is_fortran = nest.dialect.is_fortran
    fold = str.lower if is_fortran else str
    given = {fold(name): value for name, value in values.items()}
    symbols = [one for one in nest.variables.values() if one.role is Role.SYMBOL]
    known = {fold(one.text): one.value for one in symbols if one.value is not None} | given
    found = {}
    for symbol in symbols:
        text = fold(symbol.text)
        ways = (
            values.get(symbol.key),
            given.get(text),
            _worked_out(text, known, _NAME if is_fortran else _C_NAME),
            symbol.value,
        )
        if (value := next((way for way in ways if way is not None), None)) is not None:
            found[symbol.key] = value
    return found


def readable_symbols(nest: Nest) -> tuple[str, ...]:
    """The texts of those without a value that can be evaluated whenever the nest is reached."""
    first = nest.body[0] if nest.body else None
    counting = first.counting if isinstance(first, Loop) else None
    always = set(counting.start.keys if counting and counting.start else ())
    if counting and isinstance(counting.test, NonNegative):
        always |= counting.test.value.keys
    safe = {
        hazard for key in always & nest.variables.keys() for hazard in nest.variables[key].hazards
    }
    symbols = (one for one in nest.variables.values() if one.role is Role.SYMBOL)
    return tuple(one.text for one in symbols if one.value is None and one.hazards <= safe)


def _worked_out(text: str, known: Mapping[str, int], name: re.Pattern[str]) -> int | None:
    try:
        numbers = name.sub(lambda match: f"({known[match[0]]})", _CAST.sub("", text))
        return _evaluate(ast.parse(numbers.strip(), mode="eval").body)
    except (KeyError, SyntaxError, ValueError, ArithmeticError):
        return None


def _evaluate(node: ast.expr) -> int:
    match node:
        case ast.Constant(int(number)):
            return number
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluate(operand)
        case ast.BinOp(left, operator, right):
            return _apply(operator, _evaluate(left), _evaluate(right))
    raise ValueError("not integer arithmetic")


def _apply(operator: ast.operator, left: int, right: int) -> int:
    match operator:
        case ast.Add():
            return left + right
        case ast.Sub():
            return left - right
        case ast.Mult():
            return left * right
        case ast.Div():  # Towards zero, in C and in Fortran.
            return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
        case ast.Mod():
            return left - right * _apply(ast.Div(), left, right)
        case ast.RShift():
            return left >> right
        case ast.LShift() if right < 64:
            return left << right
        case ast.Pow() if 0 <= right < 64:
            return int(left**right)
    raise ValueError("not integer arithmetic")
