"""Shapes a perfect nest for the cache and the registers, going by its strides."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

from hotloop.analysis.scope import Scope
from hotloop.analysis.strides import Stride, hot_accesses, loop_name, reuse, stride, traffic
from hotloop.ir.index import NonNegative
from hotloop.ir.schedule import Sweep, actions_in, is_skewed, nested, perfect_chain
from hotloop.ir.source import Refusal
from hotloop.schedule.notes import Notes, Rewrite
from hotloop.schedule.recipe import Recipe
from hotloop.transforms.interchange import interchange
from hotloop.transforms.skew import skew
from hotloop.transforms.tile import tile
from hotloop.transforms.unroll_and_jam import unroll_and_jam

SHORT = 16
"""A loop of at most so many passes is better unrolled than innermost."""


def reordered(scope: Scope, sweep: Sweep, notes: Notes) -> Sweep:
    """The legal order whose inner loops bring in the fewest cache lines."""
    chain = perfect_chain(sweep)
    if is_skewed(chain[-1]):
        return sweep
    costs = [_innermost_cost(scope, loop) for loop in chain]
    fixed = max(0, len(chain) - 4)
    orders = [(*range(fixed), *rest) for rest in permutations(range(fixed, len(chain)))]
    for order in sorted(orders, key=lambda order: [costs[level] for level in reversed(order)]):
        if list(order) == sorted(order):
            break
        if changed := notes.unless_refused(interchange(scope, sweep, order)):
            names = ", ".join(loop_name(scope.model, chain[level]) for level in order)
            notes.did(
                Rewrite.INTERCHANGE, f"put the loops in the order {names}, for shorter strides"
            )
            return changed
    return sweep


def _innermost_cost(scope: Scope, loop: Sweep) -> float:
    is_short = loop.most_trips is not None and loop.most_trips <= SHORT
    return traffic(scope.model, loop) + 0.2 * _keeps_updating(scope, loop) + 100 * is_short


def _keeps_updating(scope: Scope, loop: Sweep) -> bool:
    """Whether the loop writes one element again and again, which makes each pass wait."""
    writes = (pair for pair in hot_accesses(scope.model, loop) if pair[1].writes)
    return any(stride(action, access, loop) is Stride.NONE for action, access in writes)


def tiled(scope: Scope, sweep: Sweep, size: int, notes: Notes) -> Sweep:
    """Tiles only where no order avoids long strides, or where an outer loop comes back to data."""
    chain = perfect_chain(sweep)
    strides = (stride(*pair, chain[-1]) for pair in hot_accesses(scope.model, sweep))
    is_strided = Stride.LONG in strides
    if len(chain) < 2 or not (is_strided or any(reuse(scope.model, loop) for loop in chain[:-1])):
        return sweep
    wishes = [size] * (len(chain) - 1) + [size if is_strided else 16 * size]
    sizes = [None if level < len(chain) - 3 else one for level, one in enumerate(wishes)]
    kept = sizes.count(None)
    inner = notes.unless_refused(tile(scope.inside(*chain[:kept]), chain[kept], sizes[kept:]))
    if inner is None:
        return sweep
    note_tiles(scope, chain, sizes, notes)
    return _under(chain[:kept], inner)


def jammed(scope: Scope, sweep: Sweep, factor: int, notes: Notes) -> Sweep:
    """Unrolls the outer loop along which most is reused, or whose passes can overlap."""
    chain = perfect_chain(sweep)

    def promise(level: int) -> tuple[bool, int, int]:
        # The strides of one counter say little about a skewed loop, which moves several.
        reused = 0 if is_skewed(chain[-1]) else reuse(scope.model, chain[level])
        return chain[level].most_trips == factor, reused, level

    for level in sorted(range(len(chain) - 1), key=promise, reverse=True):
        loop, inner = chain[level], scope.inside(*chain[:level])
        result = _jammed_with_lag(inner, loop, factor, notes)
        if result:
            name = loop_name(scope.model, loop)
            notes.did(
                Rewrite.UNROLL_AND_JAM,
                f"did {factor} iterations of {name} at once in the inner loop",
            )
            return _under(chain[:level], result)
    return sweep


def _jammed_with_lag(scope: Scope, loop: Sweep, factor: int, notes: Notes) -> Sweep | None:
    start = 0 if loop.most_trips else first_value(scope, loop)
    plain = unroll_and_jam(scope, loop, {0: factor}, start)
    chain = perfect_chain(loop)
    is_recurrence = (
        len(chain) == 2
        and not _keeps_updating(scope, chain[1])
        and scope.inside(loop).carried_by(chain[1])
    )
    # Rows of a recurrence overlap only if each lags behind the one that it depends on.
    for lag in (0, 1, 2) if is_recurrence else ():
        skewed = skew(scope, loop, lag)
        result = (
            skewed
            if isinstance(skewed, Refusal)
            else unroll_and_jam(scope, skewed, {0: factor}, start)
        )
        if isinstance(result, Refusal):
            continue
        *outer, rows = perfect_chain(result)
        if not any(
            one.flows and not one.reduction for one in scope.inside(*outer).carried_by(rows)
        ):
            if lag:
                notes.did(
                    Rewrite.SKEW, "let each row lag behind the one before, so that they overlap"
                )
            return result
    return notes.unless_refused(plain)


def first_value(scope: Scope, loop: Sweep) -> int:
    """Where the loop starts, if that is a constant: strips that start there are all full."""
    action = scope.model.actions[actions_in([loop])[0]]
    value = loop.values[action.number]
    for condition in action.at.domain:
        if isinstance(condition, NonNegative) and condition.value.terms == value.terms:
            return value.constant - condition.value.constant
    return 0


def blocked(scope: Scope, sweep: Sweep, recipe: Recipe, notes: Notes) -> Sweep | None:
    """Keeps a block of results in registers while the loop that sums into them runs."""
    rows, columns, tile_rows, depth = recipe.sizes
    model, chain = scope.model, perfect_chain(sweep)
    summing = [level for level, loop in enumerate(chain) if _keeps_updating(scope, loop)]
    moving = [level for level in range(len(chain)) if level not in summing]
    if not summing or len(moving) < 2:
        return None
    lanes = min(reversed(moving), key=lambda level: _lane_cost(scope, chain[level]))
    moving.remove(lanes)
    row = max(reversed(moving), key=lambda level: reuse(model, chain[level]))
    moving.remove(row)
    order = [*moving, row, lanes, *summing]
    ordered = notes.unless_refused(interchange(scope, sweep, order))
    if ordered is None:
        return None
    chain = perfect_chain(ordered)
    outer, band = chain[: len(moving)], chain[len(moving) :]
    scope = scope.inside(*outer)
    # Tiles of columns give the threads something to share when the rows depend on each other.
    wishes = [tile_rows, tile_rows if scope.carried_by(band[0]) else None, depth]
    wishes[2] = depth if len(summing) == 1 else None
    cuts = [None if loop.most_trips else size for loop, size in zip(band, wishes, strict=False)]
    result = notes.unless_refused(tile(scope, band[0], cuts))
    if result is None:
        return None
    tiles = perfect_chain(result)[: len(cuts) - cuts.count(None)]
    scope, points = scope.inside(*tiles), perfect_chain(result)[len(tiles)]
    swapped = notes.unless_refused(interchange(scope, points, (1, 0)))
    block = swapped and notes.unless_refused(unroll_and_jam(scope, swapped, {1: rows, 0: columns}))
    if block is None:
        return None
    if order != sorted(order):
        notes.did(Rewrite.INTERCHANGE, f"moved {loop_name(model, band[-1])} inside the others")
    note_tiles(scope, band, cuts, notes)
    names = " by ".join(loop_name(model, loop) for loop in band[:2])
    notes.did(
        Rewrite.UNROLL_AND_JAM, f"kept a block of {rows} x {columns} results ({names}) in registers"
    )
    *strips, sums, block_rows, _ = perfect_chain(block)
    block = nested([*strips, replace(sums, loads_singly=recipe.loads_singly)], (block_rows,))
    return _under([*outer, *tiles], replace(block, packs=True))


def _lane_cost(scope: Scope, loop: Sweep) -> tuple[float, float]:
    """Reads can be packed to suit the lanes, so the stride of the writes counts first."""
    writes = (pair for pair in hot_accesses(scope.model, loop) if pair[1].writes)
    return sum(stride(*pair, loop).value for pair in writes), traffic(scope.model, loop)


def note_tiles(scope: Scope, chain: list[Sweep], sizes: Sequence[int | None], notes: Notes) -> None:
    cut = [(loop, size) for loop, size in zip(chain, sizes, strict=False) if size]
    if cut:
        what = ", ".join(f"{loop_name(scope.model, loop)} by {size}" for loop, size in cut)
        notes.did(Rewrite.TILE, f"tiled {what}, so that data is used again while it is in cache")


def _under(outer: list[Sweep], inner: Sweep) -> Sweep:
    return nested(outer, (inner,)) if outer else inner
