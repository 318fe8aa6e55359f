"""Plain loops over the memory of a nest, which its guard and the check need in every language."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import islpy as isl

from hotloop.analysis import sets
from hotloop.analysis.bounds import Bounds, bounds
from hotloop.analysis.footprints import Footprint
from hotloop.emit.loops.state import UnprintableError
from hotloop.ir.index import Condition, Index


@dataclass(frozen=True)
class Walk:
    """Nested loops, and a test inside them, that reach exactly the points of a set."""

    counters: tuple[tuple[str, Bounds], ...]
    """By key, the outermost first."""
    tests: tuple[Condition, ...] | None
    known: isl.Set
    """What holds at each point."""


@dataclass(frozen=True)
class Run:
    """Adjacent elements, from the subscripts `first` to `last`, at each point of the walk."""

    walk: Walk
    first: tuple[Index, ...]
    last: tuple[Index, ...]
    length: Index


def walk_over(points: isl.Set, keys: Sequence[str], context: isl.Set) -> Walk | None:
    """None if there is no point."""
    if not sets.overlap(points, context):
        return None
    counters = []
    for depth, key in enumerate(keys, 1):
        span = bounds(key, [sets.without(points, keys[depth:])], context)
        if not span.lower or not span.upper:
            raise UnprintableError("the rows that it uses have no bounds")
        counters.append((key, span))
        context &= sets.holds(*span.conditions(key))
    tests = None if context.is_subset(points) else sets.conditions_of(points, context)
    return Walk(tuple(counters), tests, context & points)


def written_runs(footprint: Footprint, context: isl.Set, are_adjacent: bool) -> Iterator[Run]:
    """All that the nest may write. `are_adjacent` is said of the elements along the last axis."""
    keys = footprint.keys
    element = tuple(map(Index.of, keys))
    for basic in (footprint.written & context).gist(context).coalesce().get_basic_sets():
        piece = isl.Set.from_basic_set(basic)
        has_gaps = not are_adjacent or basic.dim(isl.dim_type.div)
        outer = keys if has_gaps else keys[:-1]
        if (walk := walk_over(sets.without(piece, keys[len(outer) :]), outer, context)) is None:
            continue
        if outer == keys:
            yield Run(walk, element, element, Index.of(1))
            continue
        span = bounds(keys[-1], [piece], walk.known)
        if not span.lower or not span.upper:
            raise UnprintableError(f"what it writes of `{footprint.variable.text}` has no bounds")
        first, last = (*element[:-1], span.least), (*element[:-1], span.greatest)
        yield Run(walk, first, last, span.greatest - span.least + 1)
