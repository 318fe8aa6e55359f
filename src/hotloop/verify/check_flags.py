"""The flags of a check build, in which the order of the iterations cannot change a result."""

import re
from collections.abc import Sequence

from hotloop.ir.dialect import Language
from hotloop.measure.program import Program
from hotloop.measure.sites import Site

# In this order, because clang's -fno-fast-math turns contraction back on.
_STRICT = (
    "-fno-fast-math",
    "-fno-unsafe-math-optimizations",
    "-fno-associative-math",
    "-fno-reciprocal-math",
    "-fsigned-zeros",
    "-fno-finite-math-only",
    "-ffp-contract=off",
)
_ZEROED_LOCALS = "-ftrivial-auto-var-init=zero"
_FORTRAN = (
    "-fprotect-parens",
    # The front end's own rewrites, such as an inlined MATMUL, depend on the code around them.
    "-fno-frontend-optimize",
    # The header that gfortran includes by itself lets vectorised loops call libmvec.
    "-nostdinc",
    "-I/usr/include",
)
# gcc 12's vectoriser forms fmaddsub whatever -ffp-contract says. Taking the instructions away
# leaves it at work, so that a wrong `simd` pragma still shows.
_NO_FMA = ("-mno-fma", "-mno-fma4", "-mno-avx512f")
_NO_VECTORS = ("-fno-tree-loop-vectorize", "-fno-tree-slp-vectorize")
_ASKS_FOR_FMA = re.compile(rb"__(FMA|AVX512)")


def check_flags(program: Program, sites: Sequence[Site]) -> list[list[str]]:
    """Alternatives, the best first: not every program builds with each."""
    flags = list(_STRICT)
    if program.supports(_ZEROED_LOCALS):
        flags.append(_ZEROED_LOCALS)
    has_fortran = Language.FORTRAN in program.languages
    if has_fortran:
        flags += (f"fortran:{flag}" for flag in _FORTRAN)
    if program.is_clang:
        flags.append("c:-fveclib=none")
        if not has_fortran:
            return [flags]
    family = "fortran:" if program.is_clang else ""
    no_fma, no_vectors = (
        [*flags, *(family + flag for flag in more)] for more in (_NO_FMA, _NO_VECTORS)
    )
    if any(_ASKS_FOR_FMA.search(site.file.data) for site in sites):
        return [no_vectors]
    # The first fails on other machines than x86, and on intrinsics that need those instructions.
    return [no_fma, no_vectors]
