"""Follows a recipe. The order of the rewrites is written here and nowhere else."""

from dataclasses import replace
from functools import partial

from hotloop.analysis.model import Model
from hotloop.analysis.outputs import temporary_arrays
from hotloop.analysis.scope import Scope
from hotloop.analysis.strides import deepest, loop_name
from hotloop.ir.layout import HeapCopy
from hotloop.ir.schedule import (
    Item,
    Leaf,
    Sweep,
    actions_in,
    is_innermost,
    is_skewed,
    nested,
    perfect_chain,
)
from hotloop.ir.source import Refusal
from hotloop.schedule import kernels
from hotloop.schedule.concurrency import with_outer_vectors, with_threads, with_vectors
from hotloop.schedule.layouts import with_tiles_packed
from hotloop.schedule.notes import Notes, Rewrite
from hotloop.schedule.recipe import Recipe
from hotloop.schedule.tails import TailSplitter, with_terms_apart
from hotloop.transforms.contract import contract
from hotloop.transforms.copy_in import copy_in
from hotloop.transforms.distribute import distribute
from hotloop.transforms.fuse import fuse
from hotloop.transforms.hoist import hoist
from hotloop.transforms.privatize import privatize
from hotloop.transforms.skew import as_perfect_nest, permutable_band
from hotloop.transforms.split import split_at_pivots
from hotloop.transforms.straight_runs import straight_runs
from hotloop.transforms.tabulate import tabulate
from hotloop.transforms.tile import strips, tile

_PURPOSE = {
    "tile": Rewrite.TILE,
    "strip": Rewrite.INTERCHANGE,
    "jam": Rewrite.UNROLL_AND_JAM,
    "block": Rewrite.UNROLL_AND_JAM,
}
_WIDEST_STRIP = 96
"""More rows use each packed panel more often. More columns would only fill the stack."""


def arrange(model: Model, recipe: Recipe, notes: Notes) -> tuple[Model, tuple[Item, ...]] | None:
    """None if what the recipe is for cannot be done to this nest."""
    if recipe.copies:
        copied = notes.unless_refused(copy_in(model, recipe.copies))
        if copied is None:
            return None
        model = copied
        for copy in model.guard.copies:
            _note_copy(copy, notes)
    if recipe.privatize:
        # That many copies do not fit is no obstacle, as long as a single one does.
        heard = notes if recipe.rows_at_once == 1 else Notes()
        copied = heard.unless_refused(privatize(model, recipe.rows_at_once))
        if copied is None:
            return None
        model = copied
        _note_work_arrays(model, notes)
    if recipe.split:
        split = split_at_pivots(model)
        if isinstance(split, Refusal):
            return None
        model = split
        notes.did(
            Rewrite.SPLIT_INDEX_SET,
            "split loops around the one iteration that all the others depend on",
        )
    if recipe.hoist:
        hoisted = hoist(model)
        if isinstance(hoisted, Refusal):
            return None
        model = hoisted
        notes.did(Rewrite.HOIST, "worked out values that several iterations share only once")
    if recipe.tail:
        model = with_terms_apart(model)
    scope, arranger, order = Scope.of(model), _Arranger(recipe, notes), model.order
    if recipe.fuse:
        order = arranger.fused(scope, order)
        if not notes.has(Rewrite.FUSE):
            return None
    order = (
        arranger.band_tiled(scope, order) if recipe.band_tiles else arranger.shaped(scope, order)
    )
    if recipe.band_tiles and not notes.has(Rewrite.TILE):
        return None
    if recipe.shape in _PURPOSE and not notes.has(_PURPOSE[recipe.shape]):
        return None
    if recipe.tail:
        splitter = TailSplitter(model, recipe.tail, recipe.threads, notes)
        order, model = splitter.split(scope, order), splitter.model
        if not notes.has(Rewrite.SPLIT_SERIAL_PART):
            return None
    if recipe.straight:
        parted = _straightened(scope, order, recipe.straight)
        if parted == order:
            return None
        order = parted
        notes.did(Rewrite.DISTRIBUTE, "parted arithmetic from the branches that kept it scalar")
    if recipe.pack:
        order = with_tiles_packed(model, order)
    if recipe.threads:
        order = with_threads(scope, order, recipe.reassociate, notes)
    if recipe.tabulate:
        tabulated = tabulate(model, order)
        if isinstance(tabulated, Refusal):
            return None
        model, order = tabulated
        scope = Scope.of(model)
        notes.did(Rewrite.HOIST, "worked out what the blocks of a row share once for each tile")
    if recipe.outer_vectors:
        order = with_outer_vectors(scope, order, notes)
        if not notes.has(Rewrite.VECTORIZE):
            return None
    if recipe.vector:
        order = with_vectors(scope, order, recipe.reassociate, notes)
    if recipe.shape in ("keep", "reorder") and not recipe.tail:
        order = _contracted(scope, order, notes)
    return (model, order) if notes.steps else None


def _note_copy(copy: HeapCopy, notes: Notes) -> None:
    name = copy.original.text
    if member := "".join(axis.member for axis in copy.original.axes):
        notes.did(Rewrite.SPLIT_STRUCT, f"worked on a copy of `{name}{member}` without the rest")
    elif list(copy.order) != sorted(copy.order):
        notes.did(Rewrite.TRANSPOSE_ARRAY, f"worked on a transposed copy of `{name}`")
    else:
        notes.did(Rewrite.PAD_ARRAY, f"worked on a copy of `{name}` with padded rows")


def _note_work_arrays(model: Model, notes: Notes) -> None:
    for private in (access.private for one in model.actions for access in one.accesses):
        if private and private.extents:
            loop = model.nest.variables[private.keys[-1]].text
            most = " x ".join(str(extent.length) for extent in private.extents)
            notes.did(
                Rewrite.PRIVATIZE,
                f"gave each iteration of `{loop}` its own copy of `{private.variable.text}`, "
                f"of up to {most} elements",
            )


def _straightened(scope: Scope, items: tuple[Item, ...], size: int) -> tuple[Item, ...]:
    result: list[Item] = []
    for item in items:
        if isinstance(item, Leaf) or item.in_order:
            result.append(item)
        elif is_innermost(item):
            parts = straight_runs(scope, item, size)
            result += [item] if isinstance(parts, Refusal) else parts
        else:
            result.append(replace(item, body=_straightened(scope.inside(item), item.body, size)))
    return tuple(result)


def _contracted(scope: Scope, items: tuple[Item, ...], notes: Notes) -> tuple[Item, ...]:
    result: list[Item] = []
    for item in items if temporary_arrays(scope.model) else ():
        if isinstance(item, Leaf):
            result.append(item)
        elif is_innermost(item):
            result.append(sweep := contract(scope, item))
            for array in sweep.contracted:
                notes.did(Rewrite.CONTRACT, f"kept `{array.text}` in a scalar instead of an array")
        else:
            result.append(replace(item, body=_contracted(scope.inside(item), item.body, notes)))
    return tuple(result) or items


class _Arranger:
    def __init__(self, recipe: Recipe, notes: Notes) -> None:
        self._recipe, self._notes = recipe, notes

    def fused(self, scope: Scope, items: tuple[Item, ...]) -> tuple[Item, ...]:
        """Fuses the outermost neighbours that share an array, once each walks memory in order."""
        result: list[Item] = []
        for item in items:
            if isinstance(item, Leaf):
                result.append(item)
                continue
            is_perfect = is_innermost(perfect_chain(item)[-1])
            loop = kernels.reordered(scope, item, self._notes) if is_perfect else item
            last = result[-1] if result else None
            joined = None
            if isinstance(last, Sweep) and _are_alike(scope.model, last, loop):
                joined = self._notes.unless_refused(fuse(scope, last, loop))
            if joined:
                self._notes.did(
                    Rewrite.FUSE,
                    "fused neighbouring loops, so that they share one pass over memory",
                )
                result[-1] = self._fused_inside(scope, joined)
            else:
                result.append(loop)
        if self._notes.has(Rewrite.FUSE):
            return tuple(result)
        return tuple(
            item
            if isinstance(item, Leaf)
            else replace(item, body=self.fused(scope.inside(item), item.body))
            for item in result
        )

    def _fused_inside(self, scope: Scope, sweep: Sweep) -> Sweep:
        """A temporary array becomes a scalar only if the inner loops are fused as well."""
        if not temporary_arrays(scope.model) or len(sweep.body) != 2:
            return sweep
        first, second = sweep.body
        if not (isinstance(first, Sweep) and isinstance(second, Sweep)):
            return sweep
        inside = scope.inside(sweep)
        joined = fuse(inside, first, second)
        if isinstance(joined, Refusal) or inside.carried_by(joined):
            return sweep
        return replace(sweep, body=(self._fused_inside(inside, joined),))

    def band_tiled(self, scope: Scope, items: tuple[Item, ...]) -> tuple[Item, ...]:
        return tuple(
            item if isinstance(item, Leaf) else self._band_tiled(scope, item) for item in items
        )

    def _band_tiled(self, scope: Scope, sweep: Sweep) -> Sweep:
        if is_innermost(sweep):
            return sweep
        band = self._notes.unless_refused(permutable_band(scope, sweep))
        if band is None:
            return replace(sweep, body=self.band_tiled(scope.inside(sweep), sweep.body))
        has_skew = any(map(is_skewed, band))
        sizes = self._recipe.band_tiles[: len(band)]
        tiles = [strips(loop, size) for loop, size in zip(band, sizes, strict=False)]
        inside = scope.inside(*tiles)
        body = sweep
        if has_skew and self._recipe.shape == "jam" and is_innermost(perfect_chain(sweep)[-1]):
            # Strips that follow the slant of the tiles are all full.
            slanted = as_perfect_nest(
                inside,
                [replace(b, most_trips=s) for b, s in zip(band, sizes, strict=False)]
                + band[len(sizes) :],
            )
            body = sweep if isinstance(slanted, Refusal) else slanted
        if has_skew:
            self._notes.did(
                Rewrite.SKEW, "skewed the loops, so that tiles can span several time steps"
            )
        kernels.note_tiles(scope, band, sizes, self._notes)
        return nested(tiles, self.shaped(inside, (body,)))

    def shaped(self, scope: Scope, items: tuple[Item, ...]) -> tuple[Item, ...]:
        if self._recipe.shape == "keep":
            return items
        spreads = not self._recipe.strip_first and not self._recipe.fuse
        parts = self._spread(scope, items) if spreads else items
        return tuple(self._shaped(scope, part) for part in parts)

    def _spread(self, scope: Scope, items: tuple[Item, ...]) -> tuple[Item, ...]:
        """Distributes from the inside out, to leave as many perfect nests as there can be."""
        parts: list[Item] = []
        for item in items:
            if isinstance(item, Leaf):
                parts.append(item)
                continue
            loop = replace(item, body=self._spread(scope.inside(item), item.body))
            pieces = distribute(scope, loop, self._recipe.spread == "statements")
            if len(pieces) > 1:
                name = loop_name(scope.model, loop)
                self._notes.did(
                    Rewrite.DISTRIBUTE, f"gave each part of the body of {name} a loop of its own"
                )
            parts += pieces
        return tuple(parts)

    def _shaped(self, scope: Scope, item: Item) -> Item:
        if isinstance(item, Leaf):
            return item
        chain = perfect_chain(item)
        is_perfect = is_innermost(chain[-1])
        splits = (
            self._recipe.strip_first
            and self._recipe.spread == "statements"
            and len(chain[-1].body) > 1
        )
        if not is_perfect or (splits and len(chain) > 1 and not chain[-2].most_trips):
            chain = chain[:-1] if is_perfect else chain
            for change in (
                partial(self._within_strips, scope, chain),
                partial(self._sunk, scope, item),
            ):
                if changed := self._notes.attempt(change):
                    return changed
        if is_perfect:
            return self._kernel(scope, item)
        inside = scope.inside(*chain)
        return nested(chain, tuple(self._shaped(inside, inner) for inner in chain[-1].body))

    def _within_strips(self, scope: Scope, chain: list[Sweep]) -> Sweep | None:
        """Cuts the loops around a mixed body into strips, inside which the body can be parted."""
        recipe = self._recipe
        if recipe.shape in ("jam", "strip"):
            sizes = [recipe.sizes[0]]
        elif recipe.shape == "block" and _has_private_rows(scope.model, chain[-1]):
            sizes = [recipe.sizes[2]]
        elif recipe.shape == "block" and len(chain) >= 2:
            sizes = [recipe.sizes[2], min(recipe.sizes[2], _WIDEST_STRIP)]
        else:
            return None
        count = len(sizes)
        outer, cut = chain[:-count], chain[-count:]
        if any(loop.most_trips for loop in cut):
            return None
        scope = scope.inside(*outer)
        tiled = tile(scope, cut[0], sizes)
        if isinstance(tiled, Refusal):
            return None
        *tiles, points = perfect_chain(tiled)[: count + 1]
        inside = scope.inside(*tiles)
        parts = self._spread(inside, (points,))
        nests = (perfect_chain(part) for part in parts if isinstance(part, Sweep))
        if not any(len(nest) > count and is_innermost(nest[-1]) for nest in nests):
            return None
        names = " and ".join(loop_name(scope.model, loop) for loop in cut)
        shape = " by ".join(map(str, dict.fromkeys(sizes)))
        self._notes.did(Rewrite.STRIP_MINE, f"cut {names} into strips of {shape}")
        return nested([*outer, *tiles], tuple(self._shaped(inside, part) for part in parts))

    def _sunk(self, scope: Scope, sweep: Sweep) -> Sweep | None:
        """Makes a perfect nest by running outer statements in one pass of the inner loops."""
        if self._recipe.shape not in ("jam", "block") or self._recipe.band_tiles:
            return None
        band = permutable_band(scope, sweep)
        if isinstance(band, Refusal) or any(map(is_skewed, band)):
            return None
        perfect = as_perfect_nest(scope, band)
        if isinstance(perfect, Refusal):
            return None
        shaped = self._kernel(scope, perfect)
        return shaped if len(perfect_chain(shaped)) > len(band) else None

    def _kernel(self, scope: Scope, sweep: Sweep) -> Sweep:
        recipe, notes = self._recipe, self._notes
        if recipe.shape == "block" and (block := kernels.blocked(scope, sweep, recipe, notes)):
            return block
        sweep = kernels.reordered(scope, sweep, notes)
        is_hot = deepest(scope.model, sweep)[0].depth == max(a.depth for a in scope.model.actions)
        if recipe.shape == "tile" and is_hot:
            return kernels.tiled(scope, sweep, recipe.sizes[0], notes)
        if recipe.shape == "jam" and is_hot:
            return kernels.jammed(scope, sweep, recipe.sizes[0], notes)
        return sweep


def _has_private_rows(model: Model, loop: Sweep) -> bool:
    """Whether each pass has its own copy of an array, which then stands for a row of results."""
    return any(
        access.subscripts and loop.values[number].keys == {access.private.keys[-1]}
        for number in actions_in([loop])
        for access in model.actions[number].accesses
        if access.private and access.private.keys
    )


def _are_alike(model: Model, first: Sweep, second: Sweep) -> bool:
    """Whether the two are as deep as each other and walk a common array."""
    ours, theirs = deepest(model, first), deepest(model, second)
    arrays = [
        {access.variable for action in side for access in action.accesses if access.subscripts}
        for side in (ours, theirs)
    ]
    return ours[0].depth == theirs[0].depth and bool(arrays[0] & arrays[1])
