"""Recipes: the few choices from which a whole schedule follows, and their neighbours."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from hotloop.analysis.dependences import Dependence
from hotloop.analysis.extents import holds_only_short_loops
from hotloop.analysis.limits import within_limit
from hotloop.analysis.model import Model
from hotloop.analysis.scope import Scope
from hotloop.analysis.strides import is_streaming
from hotloop.analysis.work_arrays import work_arrays
from hotloop.ir.schedule import Item, Sweep, walk_items
from hotloop.machine.host import Host

Shape = Literal["keep", "reorder", "strip", "tile", "jam", "block"]
Spread = Literal["loops", "statements"]

_USUAL_L1, _USUAL_L2 = 32 << 10, 512 << 10
_STRAIGHT_STRIP = 128
_MANY_STREAMS = 3
_PANEL_ROWS, _TABLE_DEPTH = 96, 128
"""Two tables of so many doubles fit the stack beside their panels."""
_PRIVATE_ROWS = 24
"""Of a strip in which each row has a copy of an array. All heights of blocks divide it."""


class Tail(NamedTuple):
    """The strip after which the serial part runs. Several rows must each fit in `width`."""

    rows: int
    width: int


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
    hoist: bool = False
    tabulate: bool = False
    """Whether what the register blocks of a row share goes into a table for each tile."""
    loads_singly: bool = False
    """For `block`. Which way of loading leads a compiler to vectors varies with the nest."""
    privatize: bool = False
    """Whether each iteration gets its own copy of the work arrays."""
    tail: Tail | None = None
    straight: int = 0
    """The strip within which branches are parted from the arithmetic around them."""
    copies: tuple[tuple[str, tuple[int, ...]], ...] = ()
    """Arrays to copy before the nest: each one's key, and the order of its axes in the copy."""
    pack: bool = False
    """Whether tiles of the arrays that are walked across their rows get local copies."""
    vector: bool = True
    outer_vectors: bool = False
    """Whether they go around short inner loops of fixed length."""
    threads: bool = False
    reassociate: bool = False

    @property
    def rows_at_once(self) -> int:
        """How many iterations of a loop around several inner ones may be under way together."""
        if self.shape == "block":
            return self.sizes[2]
        return self.sizes[0] if self.strip_first and self.sizes else 1


def first_recipes(model: Model, host: Host, threads: bool, reassociate: bool) -> list[Recipe]:
    """One or two of each kind, the likeliest winners first, so that the rest are cut off early."""
    found = within_limit(lambda: _first_recipes(model, host, threads, reassociate), 0)
    return found if isinstance(found, list) else []


def _first_recipes(model: Model, host: Host, threads: bool, reassociate: bool) -> list[Recipe]:
    depth = max(action.depth for action in model.actions)
    recipes = [Recipe("keep", split=True), Recipe("reorder", hoist=True)]
    recipes += [Recipe("reorder", straight=_STRAIGHT_STRIP)]
    sweeps = (item for item in walk_items(model.order) if isinstance(item, Sweep))
    if any(holds_only_short_loops(model, sweep) for sweep in sweeps):
        recipes += [Recipe("keep", outer_vectors=True)]
    if is_streaming(model):
        recipes += [Recipe("keep"), Recipe("keep", vector=False)]
    if any(map(holds_up_a_nest, model.dependences)):
        tails = [Tail(16, 520), Tail(4, 2056)] * (depth > 1) + [Tail(1, 2048), Tail(1, 256)]
        recipes += [Recipe("keep", tail=Tail(1, 1024), straight=_STRAIGHT_STRIP)]
        recipes += [Recipe("keep", tail=tail) for tail in tails]
    scope = Scope.of(model)
    has_reuse = not _only_streams(scope, depth)
    on_rows = [Recipe("reorder"), Recipe("jam", (8,), strip_first=True)]
    if depth >= 3 and has_reuse:
        rows, columns = register_blocks(model, host)[0]
        # The panel that the blocks share fits the first-level cache.
        panel = _fitting(host.l1_bytes or _USUAL_L1, columns * _size(model))
        for terms, tabulate in (min(panel, _TABLE_DEPTH), True), (panel, False):
            block = Recipe("block", (rows, columns, _PANEL_ROWS, terms), tabulate=tabulate)
            recipes += [block, replace(block, spread="statements")]
        on_rows.insert(0, Recipe("block", (rows, columns, _PRIVATE_ROWS, panel)))
    if work_arrays(model):
        recipes[:0] = [replace(recipe, privatize=True) for recipe in on_rows]
    elif any(a.private and a.subscripts for one in model.actions for a in one.accesses):
        recipes += [recipe for recipe in on_rows if recipe.shape == "block"]
    if any(isinstance(item, Sweep) and scope.carried_by(item) for item in model.order):
        tilings = _band_tiles(model, host, depth)
        recipes += [Recipe("reorder", band_tiles=sizes) for sizes in tilings]
        recipes += [Recipe("jam", (8,), band_tiles=(16, 32))] * (depth > 2)
    if depth >= 3 and not has_reuse:
        recipes += [Recipe("tile", (32,))]
    if depth >= 2 and has_reuse:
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
        recipes = [replace(one, fuse=True) for one in recipes if not (one.band_tiles or one.tail)]
    recipes = [replace(recipe, reassociate=reassociate) for recipe in recipes]
    if not threads:
        return recipes
    # Threads cost more than they give on a short nest, so the plain kinds also go without.
    serial = [r for r in recipes if r.shape in ("keep", "reorder", "jam") and not r.band_tiles]
    return [replace(recipe, threads=True) for recipe in recipes] + serial


def _only_streams(scope: Scope, depth: int) -> bool:
    """Many whole arrays, each walked once and in order. Jamming would only multiply the streams."""
    model = scope.model
    arrays = {a.variable for one in model.actions for a in one.accesses if len(a.location) >= depth}
    return (
        len(arrays) >= _MANY_STREAMS
        and is_streaming(model)
        and all(_is_free(scope, item) for item in model.order)
    )


def _is_free(scope: Scope, item: Item) -> bool:
    if not isinstance(item, Sweep):
        return True
    inside = scope.inside(item)
    return not scope.carried_by(item) and all(_is_free(inside, inner) for inner in item.body)


def holds_up_a_nest(dependence: Dependence) -> bool:
    """Whether it is a scatter, or runs through a scalar for longer than one innermost loop."""
    action = dependence.target
    return action is dependence.source and any(
        None in one.subscripts
        or (not one.subscripts and len(one.location) < max(1, action.depth - 1))
        for one in action.accesses
        if one.variable == dependence.variable
    )


def with_other_loads(recipe: Recipe) -> list[Recipe]:
    """A register block that reads its operands the other way; nothing for other shapes."""
    is_block = recipe.shape == "block"
    return [replace(recipe, loads_singly=not recipe.loads_singly)] if is_block else []


def neighbours(recipe: Recipe) -> Iterator[Recipe]:
    """Those of the same sizes. `sizes.py` has the others."""
    yield from with_other_loads(recipe)
    if recipe.shape != "block":
        if recipe.tail and recipe.tail.rows > 1:
            for rows in 2 * recipe.tail.rows, max(2, recipe.tail.rows // 2):
                yield replace(recipe, tail=recipe.tail._replace(rows=rows))
        yield replace(recipe, vector=not recipe.vector)
        # Else which of the two is ever refined would depend on who led at first.
        if recipe.shape == "reorder" and not recipe.band_tiles:
            yield replace(recipe, shape="jam", sizes=(2,))
        if recipe.shape == "jam" and not recipe.band_tiles:
            yield replace(recipe, shape="reorder", sizes=())
        yield replace(recipe, hoist=True)
        yield replace(recipe, straight=4 * recipe.straight or _STRAIGHT_STRIP)
    yield replace(recipe, threads=False)


def _band_tiles(model: Model, host: Host, depth: int) -> list[tuple[int, ...]]:
    """Tiles whose footprint, with its slant, fits half of the cache; and some of whole rows."""
    per_point = sum(one.variable.type.size for one in model.footprints if one.variable.axes) or 8
    cache = host.l2_bytes or _USUAL_L2
    if depth == 2:
        return [(64, _fitting(host.l1_bytes or _USUAL_L1, per_point))]
    if depth == 3:
        return [(16, 32, _fitting(cache, 2 * (32 + 2 * 16) * per_point)), (16, 64)]
    return [(8, 16, 16), (4, 8)] if depth > 3 else []


def _fitting(cache: int, each: int) -> int:
    """How many fit, as a power of two, and 64 at least."""
    return 1 << max(64, cache // each).bit_length() - 1


def _size(model: Model) -> int:
    written = (a.variable.type.size for one in model.actions for a in one.accesses if a.writes)
    return max(written, default=8)


def register_blocks(model: Model, host: Host) -> list[tuple[int, int]]:
    """Shapes that fill up to three quarters of the vector registers with running sums.

    Rows of three vectors come first: where the width is a power of two, gcc may leave some scalar.
    """
    lanes = max(1, host.vector_bytes // _size(model))
    if host.vector_registers > 16 and host.vector_bytes > 32:
        # The first fits even if the compiler uses only half the width of the registers.
        return [(4, 3 * lanes), (8, 3 * lanes), (6, 3 * lanes), (6, 2 * lanes)]
    return [(4, 3 * lanes), (6, 2 * lanes), (4, 2 * lanes)]
