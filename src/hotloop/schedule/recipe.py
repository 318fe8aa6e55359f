"""Recipes: the few choices from which a whole schedule follows, and their neighbours."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from hotloop.analysis.model import Model
from hotloop.analysis.scope import Scope
from hotloop.ir.schedule import Sweep
from hotloop.machine.host import Host

Shape = Literal["keep", "reorder", "strip", "tile", "jam", "block"]
Spread = Literal["nothing", "loops", "statements"]

_BAND_TILES: dict[int, list[tuple[int, ...]]] = {
    1: [],
    2: [(64, 2048)],
    3: [(16, 32, 256), (16, 32)],
    4: [(8, 16, 16), (4, 8)],
}
"""By the depth of the nest: tiles whose doubles fit in a second-level cache."""


@dataclass(frozen=True)
class Recipe:
    shape: Shape
    """What becomes of each perfect nest; see `arrange.py`."""
    sizes: tuple[int, ...] = ()
    """For `block`: the rows and columns in registers, then the rows and depth in cache."""
    spread: Spread = "loops"
    """How far loops are distributed before that."""
    strip_first: bool = False
    """Whether they are distributed only within strips, which keeps shared data in cache."""
    band_tiles: tuple[int, ...] = ()
    """Tile sizes for the outermost loops once they are skewed: time tiling, for a stencil."""
    fuse: bool = False
    split: bool = False
    vector: bool = True
    threads: bool = False
    reassociate: bool = False


def first_recipes(model: Model, host: Host, threads: bool, reassociate: bool) -> list[Recipe]:
    """One or two of each kind, the likeliest winners first, so that the rest are cut off early."""
    depth = max(action.depth for action in model.actions)
    recipes = [Recipe("keep", split=True)]
    if depth >= 3:
        sizes = (*_register_blocks(model, host)[0], 96, 128)
        recipes += [Recipe("block", sizes), Recipe("block", sizes, spread="statements")]
    scope = Scope.of(model)
    if any(isinstance(item, Sweep) and scope.carried_by(item) for item in model.order):
        tilings = _BAND_TILES[min(depth, 4)]
        recipes += [Recipe("reorder", band_tiles=sizes) for sizes in tilings]
        recipes += [Recipe("jam", (8,), band_tiles=(16, 32))] * (depth > 2)
    if depth >= 2:
        recipes += [
            Recipe("jam", (4,)),
            Recipe("jam", (4,), strip_first=True),
            Recipe("jam", (8,), spread="statements", strip_first=True),
            Recipe("jam", (4,), strip_first=True, fuse=True),
            Recipe("reorder"),
            Recipe("strip", (256,), strip_first=True),
            Recipe("tile", (32,)),
        ]
    recipes += [
        Recipe("keep", fuse=True),
        Recipe("keep"),
        Recipe("reorder", spread="statements"),
    ]
    if len(model.nest.body) > 1:
        recipes = [replace(recipe, fuse=True) for recipe in recipes if not recipe.band_tiles]
    recipes = [replace(recipe, reassociate=reassociate) for recipe in recipes]
    if not threads:
        return recipes
    # Threads cost more than they give on a short nest, so the plain kinds also go without.
    serial = [r for r in recipes if r.shape in ("keep", "reorder", "jam") and not r.band_tiles]
    return [replace(recipe, threads=True) for recipe in recipes] + serial


def neighbours(recipe: Recipe, model: Model, host: Host) -> Iterator[Recipe]:
    if recipe.shape == "block":
        rows, columns, tile_rows, depth = recipe.sizes
        for block in _register_blocks(model, host):
            yield replace(recipe, sizes=(*block, tile_rows, depth))
        for cache in (tile_rows, depth * 2), (tile_rows * 2, depth), (tile_rows // 2, depth):
            if cache[0] % columns == 0 and cache[0] % rows == 0:
                yield replace(recipe, sizes=(rows, columns, *cache))
    else:
        for sizes in _scaled(recipe.band_tiles):
            yield replace(recipe, band_tiles=sizes)
        for sizes in _scaled(recipe.sizes):
            if recipe.shape != "jam" or sizes[0] <= 16:
                yield replace(recipe, sizes=sizes)
        yield replace(recipe, vector=not recipe.vector)
    yield replace(recipe, threads=False)


def _scaled(sizes: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    for scale in 2, 0.5:
        for position, size in enumerate(sizes):
            if size * scale >= 2:
                yield (*sizes[:position], int(size * scale), *sizes[position + 1 :])


def _register_blocks(model: Model, host: Host) -> list[tuple[int, int]]:
    """Shapes that fill three quarters of the vector registers, or half, with running sums."""
    written = (a.variable.type.size for one in model.actions for a in one.accesses if a.writes)
    lanes = max(1, host.vector_bytes // max(written, default=8))
    if host.vector_bytes > 32:
        # Compilers often keep to half of such wide registers.
        return [(6, 2 * lanes), (4, 2 * lanes), (8, lanes), (4, 3 * lanes), (6, lanes)]
    return [(4, 3 * lanes), (6, 2 * lanes), (4, 2 * lanes)]
