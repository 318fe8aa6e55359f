"""Which calls depend on their arguments alone."""

from hotloop.frontends.c.syntax import PLACES, Declared, Syntax
from hotloop.frontends.c.unit import Function, Unit
from hotloop.frontends.c.usage import Use, use_of

MAX_CALL_DEPTH = 30

# `errno` is ignored. `lgamma` is missing because it writes `signgam`.
_MATH = """
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 expm1
    fabs fdim floor fma fmax fmin fmod hypot ilogb j0 j1 jn ldexp llrint llround log log10 log1p
    log2 logb lrint lround nearbyint nextafter pow remainder rint round scalbn sin sinh sqrt tan
    tanh tgamma trunc y0 y1 yn cabs cacos carg casin catan ccos ccosh cexp cimag clog conj cpow
    creal csin csinh csqrt ctan ctanh inf huge_val
"""
_OTHERS = """
    abs labs llabs isnan isinf isinf_sign isfinite isnormal signbit fpclassify isgreater
    isgreaterequal isless islessequal islessgreater isunordered expect complex
"""
_PURE = frozenset(
    [*_OTHERS.split(), *(name + suffix for name in _MATH.split() for suffix in ("", "f", "l"))]
)


class Purity:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._known: dict[str, bool] = {}

    def is_pure(self, call: Syntax, depth: int = 0) -> bool:
        callee = call.callee
        if callee is None or depth > MAX_CALL_DEPTH:
            return False
        if not all(part.type.is_arithmetic for part in (call, *call.children[1:])):
            return False
        if self._unit.is_library_function(callee):
            return callee.name.removeprefix("__builtin_") in _PURE
        if callee.name not in self._known:
            self._known[callee.name] = False  # Ends recursion.
            function = self._unit.functions.get(callee.name)
            self._known[callee.name] = function is not None and self._is_closed(function, depth)
        return self._known[callee.name]

    def _is_closed(self, function: Function, depth: int) -> bool:
        tokens = function.text.between(function.start, function.end)
        # Another build may enable more text, and another file may replace a weak definition.
        if any(token.kind == "directive" or token.text == "weak" for token in tokens):
            return False
        if self._unit.error_in(function):
            return False
        for node in function.syntax.walk():
            if node.kind in ("asm", "other", "address", "string"):
                return False
            if node.kind == "call" and not self.is_pure(node, depth + 1):
                return False
            if node.kind == "variable" and not _is_own(node.declared):
                return False
            if (node.kind == "cast" or node.kind in PLACES) and node.type.kind == "pointer":
                return False
        return all(
            _is_own(name.declared) and use_of(name) is not Use.ESCAPE
            for name in function.syntax.names()
        )


def _is_own(variable: Declared) -> bool:
    """Whether it is a local or a constant that leads to no other memory."""
    type_ = variable.type
    while type_.kind == "array" and type_.element:
        type_ = type_.element
    if type_.volatile or type_.kind in ("pointer", "other"):
        return False
    return not variable.has_attributes if variable.is_automatic else type_.const
