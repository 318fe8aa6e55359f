"""Skewing: new loop directions, along none of which a dependence points backwards."""

from dataclasses import replace

import islpy as isl

from hotloop.analysis import sets
from hotloop.analysis.scope import Scope
from hotloop.ir.index import Index
from hotloop.ir.schedule import Leaf, Sweep, actions_in, nested, perfect_chain
from hotloop.ir.source import Refusal


def skew(scope: Scope, sweep: Sweep, factor: int) -> Sweep | Refusal:
    """Shifts the inner of two loops by a multiple of the outer. This changes no order.

    for i:                        for i:
        for j:              ->        for j from 2 * i:
            f(i, j)                       f(i, j - 2 * i)
    """
    chain = perfect_chain(sweep)
    if len(chain) < 2:
        return Refusal("statements stand between the loops to be skewed", scope.line(sweep))
    values = {n: chain[1].values[n] + sweep.values[n] * factor for n in actions_in([sweep])}
    return nested([sweep, replace(chain[1], values=values)], chain[1].body)


def permutable_band(scope: Scope, sweep: Sweep) -> list[Sweep] | Refusal:
    """Loops around the unchanged sweep that may be put in any order, and so may be tiled.

    for t:                                      for t, 2 * t + i:
        for i: b[i] = a[i - 1] + a[i + 1]  ->       b[i] = a[i - 1] + a[i + 1]
        for i: a[i] = b[i]                          a[i - 1] = b[i - 1]

    isl's scheduler proposes the directions, and each is checked against the dependences.
    """
    band = [Sweep(values, (sweep,)) for values in _directions(scope, sweep)]
    if len(band) < 2 or any(scope.reversed_by(loop) for loop in band):
        carried = scope.carried_by(sweep)
        if carried:
            return carried[0].refusal("no skewing lets these loops be tiled")
        return Refusal("no skewing lets these loops be tiled", scope.line(sweep))
    return band


def _directions(scope: Scope, sweep: Sweep) -> list[dict[int, Index]]:
    actions = [scope.model.actions[number] for number in actions_in([sweep])]
    domain = isl.UnionSet("{}")
    for action in actions:
        instances = sets.points(action.at.keys, action.at.domain, name=action.name)
        domain = domain.union(isl.UnionSet.from_set(instances.remove_divs()))
    validity = proximity = isl.UnionMap("{}")
    for dependence in scope.among([sweep]):
        validity = validity.union(isl.UnionMap.from_map(dependence.instances))
        proximity = proximity.union(isl.UnionMap.from_map(dependence.instances.lexmin()))
    context = domain.get_ctx()
    context.set_schedule_maximize_band_depth(1)
    context.set_schedule_max_coefficient(4)
    context.set_schedule_max_constant_term(16)
    context.set_schedule_whole_component(1)
    problem = isl.ScheduleConstraints.on_domain(domain).set_validity(validity)
    node = problem.set_proximity(proximity).compute_schedule().get_root().child(0)
    if node.get_type() != isl.schedule_node_type.band or not node.band_get_permutable():
        return []
    partial = node.band_get_partial_schedule()
    rows: list[dict[int, Index]] = [{} for _ in range(node.band_n_member())]
    for level, row in enumerate(rows):
        for function in sets.maps_of(isl.UnionMap.from_union_pw_aff(partial.get_at(level))):
            action = scope.model.actions[sets.action_number(function, isl.dim_type.in_)]
            (_, value), *_ = function.as_pw_multi_aff().get_at(0).get_pieces()
            row[action.number] = sets.index_of(value, action.at.keys)
    fixed = [{n: outer.values[n] for n in row} for outer in scope.outer for row in rows[:1]]
    usable = (r for r in rows if len(r) == len(actions) and all(v.is_affine for v in r.values()))
    return [row for row in usable if row not in fixed]


def as_perfect_nest(scope: Scope, band: list[Sweep]) -> Sweep | Refusal:
    """The band with its statements directly inside, if it has a loop for each of their counters."""
    leaves = tuple(Leaf(number) for number in actions_in(band[0].body))
    perfect = nested(band, leaves)
    depth = max(scope.model.actions[leaf.action].depth for leaf in leaves)
    if len(band) + sum(not outer.is_tiles for outer in scope.outer) < depth:
        return Refusal("an inner loop cannot join the others", scope.line(perfect))
    return scope.violation([perfect]) or perfect
