"""Which functions of the library depend on their arguments alone."""

from hotloop.frontends.c.syntax import Syntax
from hotloop.frontends.c.unit import Unit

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


def is_pure(unit: Unit, call: Syntax) -> bool:
    callee = call.callee
    return (
        callee is not None
        and all(part.type.is_arithmetic for part in (call, *call.children[1:]))
        and unit.is_library_function(callee)
        and callee.name.removeprefix("__builtin_") in _PURE
    )
