"""Which variables might share memory, and so have to be told apart at run time."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import islpy as isl

from hotloop.analysis import sets
from hotloop.analysis.bounds import Bounds
from hotloop.analysis.footprints import Footprint
from hotloop.ir.index import ALWAYS, NEVER
from hotloop.ir.nest import Nest
from hotloop.ir.source import MAY_OVERLAP, Refusal
from hotloop.ir.variables import Role, ScalarType, Storage

_POINTER = ScalarType("pointer", 0, "")
_APART = (
    {Storage.OWN},
    {Storage.RESTRICT},
    {Storage.RESTRICT, Storage.OWN},
    {Storage.RESTRICT, Storage.PARAMETER},
)


@dataclass(frozen=True)
class Region:
    """The memory that a nest may touch through one variable: a box, or a box for each row."""

    footprint: Footprint
    box: tuple[Bounds, ...]


@dataclass(frozen=True)
class Overlaps:
    pairs: tuple[tuple[Region, Region], ...] = ()
    """Blocks of memory to be compared two by two."""
    with_rows: tuple[Region, ...] = ()
    """Pointer tables, and the blocks that might share memory with one of their rows."""
    with_pointers: bool = False
    """Whether a write might also land in a table itself."""
    may_be_same: frozenset[tuple[str, str]] = frozenset()
    """The keys of the pairs that do no harm if they start at the same address."""

    @property
    def regions(self) -> list[Region]:
        return [*(region for pair in self.pairs for region in pair), *self.with_rows]


def suspects(nest: Nest, footprints: Sequence[Footprint]) -> list[tuple[Footprint, Footprint]]:
    """A written table is paired with itself, since two of its rows may be the same."""
    everywhere, nowhere = sets.holds(ALWAYS), sets.holds(NEVER)
    named = {footprint.variable.text for footprint in footprints if not footprint.variable.axes}
    loaded = [
        Footprint(variable, everywhere, nowhere, everywhere, everywhere, nest.span.line)
        for variable in nest.invariants
        if variable.text not in named
    ]
    # A pointer may lead to a global counter, which the new loops no longer keep up to date.
    counters = [
        Footprint(variable, everywhere, everywhere, everywhere, everywhere, nest.span.line)
        for variable in nest.variables.values()
        if variable.role is Role.COUNTER and variable.text not in named
    ]
    pairs = [
        (first, second)
        for first, second in combinations([*footprints, *loaded, *counters], 2)
        if (first.is_written or second.is_written) and _may_overlap(first, second, nest)
    ]
    tables = (one for one in footprints if one.table_depth and not one.variable.has_own_rows)
    return pairs + [(one, one) for one in tables if one.is_written]


def _may_overwrite_pointers(nest: Nest, footprints: Sequence[Footprint]) -> bool:
    return any(
        one.is_written and _compatible(one.variable.type, _POINTER, nest) for one in footprints
    )


def overlaps(
    nest: Nest, pairs: Sequence[tuple[Footprint, Footprint]], context: isl.Set
) -> Overlaps | Refusal:
    regions: dict[str, Region] = {}
    for footprint, other in (*pairs, *((second, first) for first, second in pairs)):
        if footprint.variable.key in regions or not sets.overlap(footprint.touched, context):
            continue
        region = _region(footprint, other, context)
        if isinstance(region, Refusal):
            return region
        regions[footprint.variable.key] = region
    blocks, with_rows = [], {}
    for first, second in pairs:
        keys = first.variable.key, second.variable.key
        if not all(key in regions for key in keys):
            continue
        if first.table_depth or second.table_depth:
            with_rows.update({key: regions[key] for key in keys})
        else:
            blocks.append((regions[keys[0]], regions[keys[1]]))
    with_pointers = _may_overwrite_pointers(nest, [one.footprint for one in with_rows.values()])
    return Overlaps(tuple(blocks), tuple(with_rows.values()), with_pointers)


def _region(footprint: Footprint, other: Footprint, context: isl.Set) -> Region | Refusal:
    name, other_name = footprint.variable.text, other.variable.text
    if not footprint.variable.is_addressable:
        reason = f"`{name}` may overlap `{other_name}`, and its address cannot be taken for a test"
        return Refusal(reason, footprint.line, "let the accessor return a reference", MAY_OVERLAP)
    box = footprint.box(context)
    if box is None:
        reason = (
            f"`{name}` may overlap `{other_name}`, and no test can rule that out, "
            f"because the subscript of `{name}` is not known before the loop runs"
        )
        return Refusal(reason, footprint.line, "declare the pointers `restrict`", MAY_OVERLAP)
    in_row = footprint.keys[footprint.table_depth :]
    rows = sets.without(footprint.touched, in_row) & context
    if footprint.table_depth and not rows.is_subset(sets.without(footprint.certain, in_row)):
        reason = (
            f"the rows of `{name}` may overlap other data, and which of them exist "
            "depends on the data, so they cannot be tested beforehand"
        )
        return Refusal(reason, footprint.line, "keep the array in one block of memory", MAY_OVERLAP)
    return Region(footprint, tuple(box))


def _may_overlap(first: Footprint, second: Footprint, nest: Nest) -> bool:
    one, other = first.variable, second.variable
    if any(f.variable.storage is Storage.PRIVATE and not f.table_depth for f in (first, second)):
        return False
    if one.origins and other.origins and one.origins.isdisjoint(other.origins):
        return _may_overwrite_pointers(nest, [first, second]) and _has_loose_rows(first, second)
    if _has_loose_rows(first, second):
        return _compatible(one.type, other.type, nest) or _may_overwrite_pointers(
            nest, [first, second]
        )
    if one.family and one.family == other.family:
        return False
    return {one.storage, other.storage} not in _APART and _compatible(one.type, other.type, nest)


def _has_loose_rows(*footprints: Footprint) -> bool:
    return any(one.table_depth and not one.variable.has_own_rows for one in footprints)


def _compatible(first: ScalarType, second: ScalarType, nest: Nest) -> bool:
    """C lets bytes alias anything, and an integer its counterpart of the other sign."""

    def basic(kind: ScalarType) -> tuple[str, int]:
        if kind.kind == "complex":
            return "float", kind.size // 2
        return (
            ("pointer", 0) if kind.kind == "pointer" else (kind.kind.removeprefix("un"), kind.size)
        )

    return (
        not nest.typed_aliasing or 1 in (first.size, second.size) or basic(first) == basic(second)
    )
