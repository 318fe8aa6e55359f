"""The elements of each variable that a nest may touch, as sets over the keys `e0`, `e1`, ..."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_

import islpy as isl

from hotloop.analysis import sets
from hotloop.analysis.accesses import Access
from hotloop.analysis.actions import Action
from hotloop.analysis.bounds import Bounds, bounds
from hotloop.ir.index import Condition, Index, NonNegative, Zero
from hotloop.ir.variables import Step, Variable


def element_key(axis: int) -> str:
    return f"e{axis}"


@dataclass(frozen=True)
class Footprint:
    variable: Variable
    touched: isl.Set
    written: isl.Set
    certain: isl.Set
    """The part that is touched whatever the data."""
    placed: isl.Set
    """What is touched, without the opaque accesses to a flat array, which could be anywhere."""
    line: int
    opaque_axes: frozenset[int] = frozenset()

    @cached_property
    def is_written(self) -> bool:
        return not self.written.is_empty()

    @cached_property
    def is_scattered(self) -> bool:
        """Whether only the data can tell which elements are written."""
        if not (self.is_written and self.opaque_axes):
            return False
        is_row_opaque = any(axis < self.table_depth for axis in self.opaque_axes)
        return is_row_opaque or self.box(sets.holds()) is None

    @property
    def keys(self) -> list[str]:
        return [element_key(axis) for axis in range(len(self.variable.axes))]

    @property
    def table_depth(self) -> int:
        """How many subscripts it takes to reach a row, which is one block of memory."""
        steps = [axis.step for axis in self.variable.axes]
        return max((n + 1 for n, step in enumerate(steps) if step is Step.TABLE), default=0)

    def along(self, axis: int, fixed: int = 0) -> isl.Set:
        """The subscripts of one axis, given those of the first `fixed` axes."""
        return sets.without(self.touched, (k for k in self.keys[fixed:] if k != self.keys[axis]))

    def hull(self, context: isl.Set) -> list[Bounds]:
        """Bounds for each axis, whatever the subscripts of the others."""
        return [bounds(key, [self.along(axis)], context) for axis, key in enumerate(self.keys)]

    def box(self, context: isl.Set) -> list[Bounds] | None:
        """Bounds for each axis within a row; None if an opaque subscript could be anything."""
        depth = self.table_depth
        rows = context & sets.without(self.touched, self.keys[depth:]) if depth else context
        found = [
            bounds(self.keys[axis], [self.along(axis, depth)], rows)
            for axis in range(depth, len(self.keys))
        ]
        return found if all(side.lower and side.upper for side in found) else None


def footprints(actions: Sequence[Action]) -> list[Footprint]:
    uses: dict[Variable, list[tuple[Action, Access]]] = defaultdict(list)
    for action in actions:
        for access in action.accesses:
            if access.private is None:
                uses[access.variable].append((action, access))
    found = []
    for variable, pairs in uses.items():
        cells = [(access, cells_of(action, access)) for action, access in pairs]
        opaque = (action for action, access in pairs if None in access.subscripts)
        found.append(
            Footprint(
                variable,
                _union([part for _, part in cells]),
                _union([part for access, part in cells if access.writes]),
                _union([part for access, part in cells if _is_certain(access)]),
                _union([part for access, part in cells if _is_placed(access)]),
                next(opaque, pairs[0][0]).node.span.line,
                frozenset(n for _, a in pairs for n, s in enumerate(a.subscripts) if s is None),
            )
        )
    return found


def _is_certain(access: Access) -> bool:
    tables = (n for n, axis in enumerate(access.variable.axes) if axis.step is Step.TABLE)
    return access.situation.certain and None not in access.subscripts[: max(tables, default=-1) + 1]


def _is_placed(access: Access) -> bool:
    is_flat = any(axis.step is Step.FLAT for axis in access.variable.axes)
    return not (is_flat and None in access.subscripts)


def _union(parts: Sequence[isl.Set]) -> isl.Set:
    return reduce(or_, parts, isl.Set("{ : false }")).coalesce()


def cells_of(action: Action, access: Access) -> isl.Set:
    conditions: list[Condition] = [*action.at.domain, *access.situation.when]
    axes = access.variable.axes
    for position, (axis, subscript) in enumerate(zip(axes, access.subscripts, strict=True)):
        element = Index.of(element_key(position))
        if subscript is not None:
            conditions.append(Zero(element - subscript))
        elif axis.extent is not None and all(other.step is not Step.FLAT for other in axes):
            offset = element - axis.lower
            conditions += [NonNegative(offset), NonNegative(axis.extent - offset - 1)]
    return sets.somewhere(conditions, action.at.keys + access.situation.inner_counters)
