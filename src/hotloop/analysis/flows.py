"""Where the values of one variable come from: which writes each read may see."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import islpy as isl

from hotloop.analysis import sets
from hotloop.analysis.actions import Action
from hotloop.analysis.limits import TooIntricateError
from hotloop.ir.index import Index, Zero
from hotloop.ir.variables import Variable


@dataclass(frozen=True)
class Flow:
    source: Action
    target: Action
    instances: isl.Map

    def stays_in_iteration(self, depth: int) -> bool:
        """Of the first `depth` loops, which must lie around both ends."""
        source, target = self.source, self.target
        later = tuple(f"{key}_later" for key in target.at.keys)
        equal = tuple(
            Zero(Index.of(source.at.keys[level]) - Index.of(later[level])) for level in range(depth)
        )
        same = sets.relation((source.name, source.at.keys), (target.name, later), equal)
        return self.instances.is_subset(same)


def users_of(variable: Variable, actions: Iterable[Action]) -> list[Action]:
    return [one for one in actions if any(use.variable == variable for use in one.accesses)]


def value_flows(
    variable: Variable, users: Sequence[Action], context: isl.Set, declared: int = 0
) -> tuple[list[Flow], set[int]]:
    """Also the actions that may read a value from before the nest, or before its declaration
    inside the first `declared` loops."""
    reads = sure_writes = writes = times = isl.UnionMap("{}")
    for action in users:
        times = times.union(isl.UnionMap.from_map(action.times))
        copy = tuple(map(Index.of, action.at.keys[:declared]))
        for access in action.accesses:
            if access.variable != variable:
                continue
            cell = (*copy, *access.subscripts)
            cells = action.mapped_to("cell", cell, access.situation).intersect_params(context)
            touched = isl.UnionMap.from_map(cells)
            if not access.writes:
                reads = reads.union(touched)
            elif access.situation.certain and None not in cell:
                sure_writes = sure_writes.union(touched)
            else:
                writes = writes.union(touched)
    question = isl.UnionAccessInfo.from_sink(reads).set_schedule_map(times)
    try:
        answer = question.set_must_source(sure_writes).set_may_source(writes).compute_flow()
    except isl.Error as error:  # It fails on some remainders of strided counters.
        raise TooIntricateError from error
    by_name = {action.name: action for action in users}

    def end(instances: isl.Map, side: isl.dim_type) -> Action:
        return by_name[str(instances.get_tuple_name(side))]

    flows = [
        Flow(end(one, isl.dim_type.in_), end(one, isl.dim_type.out), one)
        for one in sets.maps_of(answer.get_may_dependence())
    ]
    outside = sets.maps_of(answer.get_may_no_source())
    return flows, {end(read, isl.dim_type.in_).number for read in outside}
