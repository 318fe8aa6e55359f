"""Unroll-and-jam."""

from collections.abc import Mapping

from hotloop.analysis.scope import Scope
from hotloop.ir.schedule import Sweep, is_innermost, nested, perfect_chain
from hotloop.ir.source import Refusal
from hotloop.transforms.tile import strips


def unroll_and_jam(
    scope: Scope, sweep: Sweep, factors: Mapping[int, int], start: int = 0
) -> Sweep | Refusal:
    """Does several passes of outer loops, given by their level, in each pass of the innermost.

    for i:                          for i0 in steps of 4:
        for j:                ->        for j:
            y[i] += a[i][j]                 y[i0] += a[i0][j]; ...; y[i0 + 3] += a[i0 + 3][j]

    Elements that the innermost loop keeps updating are held in registers when the code is made.
    """
    chain = perfect_chain(sweep)
    if not is_innermost(chain[-1]) or max(factors) >= len(chain) - 1:
        return Refusal("unroll-and-jam takes a perfect nest", scope.line(sweep))
    if any(loop.unrolled_from for loop in chain) or any(chain[n].is_tiles for n in factors):
        return Refusal("the loops are already unrolled or run over tiles", scope.line(sweep))
    outer, unrolled = list(chain), []
    for level, factor in factors.items():
        outer[level] = strips(chain[level], factor, start)
        unrolled.append(
            Sweep(chain[level].values, (), most_trips=factor, unrolled_from=outer[level].values)
        )
    jammed = nested([*outer, *unrolled], chain[-1].body)
    backwards = scope.reversed_within(perfect_chain(jammed))
    return backwards.refusal("the loops cannot be unrolled and jammed") if backwards else jammed
