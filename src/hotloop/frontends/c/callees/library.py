"""Summaries of `memset`, `memcpy` and `memmove`, in the element types of one call."""

from copy import copy
from math import prod

from hotloop.analysis.sets import multiple
from hotloop.frontends.c.callees.summaries import Level, Summary, Touch
from hotloop.frontends.c.integers import Value
from hotloop.frontends.c.paths import Element, Path
from hotloop.frontends.c.syntax import Declared, Syntax
from hotloop.frontends.c.unit import Unit
from hotloop.frontends.c.usage import is_discarded
from hotloop.frontends.polynomial import Polynomial
from hotloop.ir.index import Index, NonNegative

_BYTES = "bytes"
_SOURCES = {"memset": False, "memcpy": True, "memmove": True}


def block_summary(unit: Unit, call: Syntax) -> Summary | None:
    callee, arguments = call.callee, call.children[1:]
    if callee is None or callee.name not in _SOURCES or not unit.is_library_function(callee):
        return None
    parameters = [copy(unit.tree.declared(one)) for one in callee.cursor.get_arguments()]
    if not len(parameters) == len(arguments) == 3 or not is_discarded(call):
        return None
    touches = []
    for position in (1, 0) if _SOURCES[callee.name] else (0,):
        parameter, given = parameters[position], arguments[position].bare.type
        parameter.type = given.as_parameter()
        touch = _block(call, parameter, writes=position == 0)
        if touch is None:
            return None
        touches.append(touch)
    size = parameters[2]
    meanings = {_BYTES: Path(size, (), size.type, None)}
    return Summary(tuple(parameters), tuple(touches), meanings, operations=1)


def _block(call: Syntax, pointer: Declared, *, writes: bool) -> Touch | None:
    """None unless it points to numbers, or to rows of numbers of a fixed length."""
    steps: list[Element] = []
    type_ = pointer.type
    while type_.element and (not steps or type_.count):
        steps.append(Element(type_, ((1, call),)))
        type_ = type_.element
    if not (steps and type_.is_arithmetic) or type_.volatile:
        return None
    path = Path(pointer, tuple(steps), type_, None)
    counts = [step.container.count or 0 for step in steps[1:]]
    stride = type_.size * prod(counts)
    size = call.children[3].bare
    if not counts and size.kind == "sizeof" and size.value == stride:
        return Touch(path, (Value(Polynomial()),), writes, ())
    keys = tuple(f"block{position}" for position in range(len(steps)))
    first, *others = map(Index.of, keys)
    limits = [NonNegative(first), NonNegative(Index.of(_BYTES) - first * stride - stride)]
    for counter, count in zip(others, counts, strict=True):
        limits += NonNegative(counter), NonNegative(-counter + count - 1)
    level = Level(keys, tuple(limits), facts=(multiple(Index.of(_BYTES), stride),))
    return Touch(path, tuple(Value(Polynomial.of(key)) for key in keys), writes, (level,))
