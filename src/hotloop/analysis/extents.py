"""How many values a counter takes, and a guard that keeps them few enough for a local array."""

from collections.abc import Sequence
from dataclasses import replace

import islpy as isl

from hotloop.analysis import sets
from hotloop.analysis.actions import Action
from hotloop.analysis.bounds import bounds
from hotloop.analysis.model import Model
from hotloop.ir.index import Condition, Index, NonNegative, Zero
from hotloop.ir.schedule import Sweep, actions_in, walk_items
from hotloop.ir.variables import values_as_built

_FEW_PASSES = 8


def counter_range(
    actions: Sequence[Action], key: str, context: isl.Set
) -> tuple[Index, Index] | None:
    """The least and the greatest value, at most, in terms of the symbols."""
    values = [sets.somewhere(one.at.domain, sorted(set(one.at.keys) - {key})) for one in actions]
    found = bounds(key, values, context)
    return (found.least, found.greatest) if found.lower and found.upper else None


def greatest(value: Index, context: isl.Set) -> int | None:
    values = sets.points(["value"], [Zero(Index.of("value") - value)]).intersect_params(context)
    most = values.project_out_all_params().dim_max_val(0)
    return most.to_python() if most.is_int() else None


def with_short_range(model: Model, actions: Sequence[Action], key: str, count: int) -> Model | None:
    """Longer loops are left to the original code. None if this very build has a longer one."""
    ends = counter_range(actions, key, model.context)
    return ends and with_test(model, NonNegative(ends[0] + (count - 1) - ends[1]))


def as_built(model: Model, value: Index) -> Index:
    """With this build's values in place of its macros."""
    return value.substitute(values_as_built(model.nest.variables[key] for key in value.keys))


def with_test(model: Model, test: Condition) -> Model | None:
    """Leaves the sizes that fail the test to the original code. None if this very build's do."""
    if sets.implies(model.context, test):
        return model
    if isinstance(test, NonNegative):
        known = as_built(model, test.value)
        if not known.terms and known.constant < 0:
            return None
    guard = replace(model.guard, tests=(*model.guard.tests, test))
    return replace(model, guard=guard, context=model.context & sets.holds(test))


def has_few_passes(model: Model, loop: Sweep) -> bool:
    """A fixed number in this build, which a compiler would unroll whole."""
    for number in actions_in([loop]):
        keys = loop.values[number].keys
        is_plain = len(keys) == 1 and not (loop.is_tiles or loop.most_trips)
        ends = is_plain and counter_range([model.actions[number]], min(keys), model.context)
        if not ends:
            return False
        count = as_built(model, ends[1] - ends[0] + 1)
        if count.terms or count.constant >= _FEW_PASSES:
            return False
    return True


def holds_only_short_loops(model: Model, sweep: Sweep) -> bool:
    """Whether it is the innermost loop only once those in it are unrolled."""
    inner = [item for item in walk_items(sweep.body) if isinstance(item, Sweep)]
    if not inner or has_few_passes(model, sweep):
        return False
    return all(has_few_passes(model, loop) for loop in inner)
