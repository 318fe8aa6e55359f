"""Strip-mining and tiling."""

from collections.abc import Sequence
from dataclasses import replace

from hotloop.analysis.scope import Scope
from hotloop.ir.index import Floor, Index
from hotloop.ir.schedule import Sweep, nested, perfect_chain
from hotloop.ir.source import Refusal


def strips(sweep: Sweep, size: int, start: int = 0) -> Sweep:
    """Cuts a loop into strips, one of which begins at `start`. This changes no order.

    for i:        ->    for i0 in steps of size:
                            for i from i0 to i0 + size - 1:
    """
    values = {
        number: Index.of(Floor(value - start, size)) * size + start
        for number, value in sweep.values.items()
    }
    points = replace(sweep, most_trips=min(size, sweep.most_trips or size))
    count = sweep.most_trips and -(-sweep.most_trips // size)
    return Sweep(values, (points,), most_trips=count)


def tile(scope: Scope, sweep: Sweep, sizes: Sequence[int | None]) -> Sweep | Refusal:
    """Cuts the first loops of a perfect nest into tiles; a loop without a size stays whole.

    for i:                  for i0, j0 in steps of the sizes:
        for j:        ->        for i in the tile:
            ...                     for j in the tile:
    """
    chain = perfect_chain(sweep)[: len(sizes)]
    if len(chain) < len(sizes):
        return Refusal("statements stand between the loops to be tiled", scope.line(sweep))
    cut = [strips(loop, size) if size else None for loop, size in zip(chain, sizes, strict=True)]
    tiles = [loop for loop in cut if loop]
    points = [
        perfect_chain(strip)[1] if strip else loop for strip, loop in zip(cut, chain, strict=True)
    ]
    tiled = nested([*tiles, *points], chain[-1].body)
    backwards = scope.reversed_within(perfect_chain(tiled)[: len(tiles) + len(points)])
    return backwards.refusal("the loops cannot be tiled") if backwards else tiled
