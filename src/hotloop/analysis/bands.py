"""Searches for loop directions along none of which a dependence points backwards.

A direction gives each action one of its own counters, or a fixed place if it has none to spare,
plus a skew by the directions before it and a constant shift. A general integer program finds more
of them, but it took seconds on a 3-D stencil and its odd choices made unreadable loops.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from weakref import WeakKeyDictionary

from hotloop.analysis.actions import Action
from hotloop.analysis.bounds import solve
from hotloop.analysis.dependences import Dependence
from hotloop.analysis.model import Model
from hotloop.analysis.scope import Scope
from hotloop.ir.index import Index
from hotloop.ir.schedule import Leaf, Sweep, actions_in

Direction = Mapping[int, Index]

_MOST_SKEW = (8, 2, 1)
"""By each of the first directions."""
_MOST_STEPS = 3000
_FOUND: WeakKeyDictionary[Model, dict[str, list[Direction]]] = WeakKeyDictionary()
"""Many recipes ask about the same loops."""


def find_directions(scope: Scope, sweep: Sweep) -> list[Direction]:
    """The sweep's own direction, and as many further ones as can be found."""
    known = _FOUND.setdefault(scope.model, {})
    place = repr(([outer.values for outer in scope.outer], sweep))
    if place not in known:
        known[place] = _find(scope, sweep)
    return known[place]


def _find(scope: Scope, sweep: Sweep) -> list[Direction]:
    search = _Search(scope.among([sweep]))
    below = {scope.model.actions[n]: _values_below(sweep, n) for n in actions_in([sweep])}
    directions: list[Direction] = [{action.number: own[0] for action, own in below.items()}]
    used = {action: own[:1] for action, own in below.items()}
    for left in range(max(map(len, below.values())) - 1, 0, -1):
        spare = {action: [v for v in own if v not in used[action]] for action, own in below.items()}
        lead = max(spare, key=lambda action: len(spare[action]))
        if not spare[lead]:  # The loops that are left repeat a direction, as after a skew.
            break
        options = {
            action: list(_options(action, spare[action], used[action], lead, spare[lead][0], left))
            for action in sorted(spare, key=lambda action: -len(spare[action]))
        }
        found = search.direction(options, directions)
        if found is None:
            break
        bases, direction = found
        directions.append(direction)
        for action, base in bases.items():
            used[action] = used[action] + [base] * (base in spare[action])
    return directions


def _values_below(sweep: Sweep, number: int) -> list[Index]:
    inner = next(item for item in sweep.body if number in actions_in([item]))
    return [
        sweep.values[number],
        *([] if isinstance(inner, Leaf) else _values_below(inner, number)),
    ]


def _options(
    action: Action, spare: list[Index], used: list[Index], lead: Action, leading: Index, left: int
) -> Iterator[Index]:
    """The likeliest first. An action that needs every direction left must use a counter."""
    # Neighbouring loops may each declare a `j` of their own.
    own = {counter.text: Index.of(counter.key) for counter in action.at.counters}
    namesakes = {one.key: own[one.text] for one in lead.at.counters if one.text in own}
    alike = [value for value in spare if value == leading.substitute(namesakes)]
    if len(spare) == left:
        yield from dict.fromkeys(alike + spare)
        return
    places = []
    if len(leading.terms) == 1 and isinstance(key := leading.terms[0][0], str):
        sign, range_ = leading.terms[0][1], solve(key, lead.at.domain)
        starts, ends = (range_.lower, range_.upper)[::sign]
        before, after = [b * sign for b in starts], [b * sign + 1 for b in ends]
        places = before + after if action.number < lead.number else after + before
    foreign = set(lead.at.keys) - set(action.at.keys)
    places = [place.substitute(namesakes) for place in places]
    places = [place for place in places if place.is_affine and not place.keys & foreign]
    yield from dict.fromkeys([*alike, *places, *reversed(used), *spare])


class _Search:
    def __init__(self, dependences: Sequence[Dependence]) -> None:
        self._dependences = dependences
        self._least: dict[tuple[Dependence, Index, Index], int | None] = {}
        self._steps = 0

    def direction(
        self, options: Mapping[Action, list[Index]], earlier: Sequence[Direction]
    ) -> tuple[dict[Action, Index], Direction] | None:
        limits = [range(most + 1) for most in _MOST_SKEW[: len(earlier)]]
        # Skewing by the outermost loop alone keeps the tiles' inner loops rectangular.
        for factors in sorted(product(*limits), key=lambda factors: (sum(factors[1:]), factors)):
            skews = {
                action: sum(
                    (
                        row[action.number] * factor
                        for row, factor in zip(earlier, factors, strict=False)
                    ),
                    Index(),
                )
                for action in options
            }
            skewed = {
                action: [base + skews[action] for base in own] for action, own in options.items()
            }
            if found := self._extend({}, skewed):
                values, shifts = found
                bases = {action: value - skews[action] for action, value in values.items()}
                return bases, {a.number: value + shifts[a] for a, value in values.items()}
        return None

    def _extend(
        self, values: dict[Action, Index], options: Mapping[Action, list[Index]]
    ) -> tuple[dict[Action, Index], dict[Action, int]] | None:
        self._steps += 1
        shifts = self._shifts(values) if self._steps < _MOST_STEPS else None
        action = next((action for action in options if action not in values), None)
        if shifts is None or action is None:
            return None if shifts is None else (values, shifts)
        attempts = (self._extend({**values, action: value}, options) for value in options[action])
        return next(filter(None, attempts), None)

    def _shifts(self, values: Mapping[Action, Index]) -> dict[Action, int] | None:
        """The least delays that make every distance non-negative, by Bellman and Ford's method."""
        edges = []
        for dependence in self._dependences:
            if dependence.source in values and dependence.target in values:
                key = (dependence, values[dependence.source], values[dependence.target])
                if key not in self._least:
                    self._least[key] = dependence.least_distance(*key[1:])
                if (least := self._least[key]) is None:
                    return None
                edges.append((dependence.source, dependence.target, least))
        shifts = dict.fromkeys(values, 0)
        for _ in range(len(values) + 1):
            late = [(s, t, least) for s, t, least in edges if shifts[t] < shifts[s] - least]
            if not late:
                return shifts
            for source, target, least in late:
                shifts[target] = max(shifts[target], shifts[source] - least)
        return None
