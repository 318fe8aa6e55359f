"""Chooses a sweep's loop variable, and finds the values that it must take."""

from dataclasses import dataclass, replace
from math import gcd

from hotloop.analysis import sets
from hotloop.analysis.bounds import Bounds, bounds
from hotloop.analysis.strides import moving_counter
from hotloop.emit.loops.state import Pending, State, UnprintableError
from hotloop.ir.code import Counter
from hotloop.ir.index import Condition, Extreme, Floor, Index, extreme
from hotloop.ir.schedule import Sweep, walk_items


@dataclass(frozen=True)
class Entry:
    """A sweep's loop variable, and the state inside the loop before its bounds are known."""

    counter: Counter
    step: int
    phase: Index
    """The variable differs from this by a multiple of the step."""
    inside: State

    @property
    def stride(self) -> tuple[Condition, ...]:
        moved = Index.of(self.counter.key) - self.phase
        return (sets.multiple(moved, abs(self.step)),) if abs(self.step) > 1 else ()

    def with_state(self, inside: State) -> "Entry":
        return replace(self, inside=inside)

    def range(self, extra: Bounds | None = None) -> Bounds | None:
        """The bounds, with the one that the loop starts from on its stride; None if it is idle."""
        key, context = self.counter.key, self.inside.assuming(self.stride).context
        shadows = [pending.shadow for pending in self.inside.pending.values()]
        if extra:
            shadows = [
                shadow
                for shadow in shadows
                if sets.overlap(shadow, sets.holds(*extra.conditions(key)) & context)
            ]
        if not any(sets.overlap(shadow, context) for shadow in shadows):
            return None
        found = bounds(key, shadows, context)
        if extra:
            found = Bounds(found.lower + extra.lower, found.upper + extra.upper).pruned(
                key, context
            )
        if not found.lower or not found.upper:
            raise UnprintableError("a loop would have no end")
        if self.step > 1:
            return replace(found, lower=tuple(self._rounded(bound, 1) for bound in found.lower))
        if self.step < -1:
            return replace(found, upper=tuple(self._rounded(bound, -1) for bound in found.upper))
        return found

    def _rounded(self, bound: Index, sign: int) -> Index:
        """The nearest value on the stride, upwards or downwards."""
        match bound:
            case Index(((Extreme(kind, choices), 1),), 0):
                return extreme(kind, (self._rounded(choice, sign) for choice in choices))
        step, distance = abs(self.step), (bound - self.phase) * sign
        remainder = distance.constant
        for atom, factor in distance.terms:
            own_step, own_remainder = self.inside.strides.get(str(atom), (1, 0))
            if own_step * factor % step:
                return self.phase + (distance + step - 1) // step * (step * sign)
            remainder += own_remainder * factor
        return bound + -remainder % step * sign


def lead(state: State) -> Pending:
    """The action whose counters give the new loops their names."""
    return max(state.pending.values(), key=lambda pending: pending.action.depth)


def enter(sweep: Sweep, state: State) -> Entry | None:
    """None if the loops around have already fixed the sweep's value."""
    pending = {n: one.with_tiles_of(sweep.values[n]) for n, one in state.pending.items()}
    values = {n: one.value(sweep.values[n]) for n, one in pending.items()}
    first = lead(replace(state, pending=pending))
    value, key = values[first.action.number], state.next_key
    unknown = [name for name in first.unknown if name in value.keys]
    if not unknown and set(values.values()) == {value}:
        return None
    moving = moving_counter(first.action, sweep)
    counter, target, step = Counter(key, moving.text if moving else "pass"), Index.of(key), 1
    own = next((c for c in first.action.at.counters if [c.key] == unknown), None)
    if sweep.is_tiles:
        counter = Counter(key, _tile_name(sweep, first, counter.name))
    elif own and abs(step := value.factor(own.key)) == 1:
        # Undoing the skew and the shift lets the statement keep its subscripts as written.
        counter, target = Counter(key, own.text, own), value.substitute({own.key: Index.of(key)})
    else:
        step = 1
    pending = {n: one.equated(sweep.values[n], target) for n, one in pending.items()}
    size, phase = _stride(sweep, key, list(pending.values()))
    strides = {**state.strides, **({} if phase.terms else {key: (size, phase.constant)})}
    inside = replace(state, pending=pending, keys=(*state.keys, key), strides=strides)
    return Entry(counter, step * size, phase, inside)


def _tile_name(sweep: Sweep, first: Pending, name: str) -> str:
    if len(sweep.values[first.action.number].terms) > 1:
        return "wave"
    size = sweep.values[first.action.number].terms[0][1]
    return f"{name}_block" if size <= 12 or _is_unrolled_below(sweep) else f"{name}_tile"


def _is_unrolled_below(sweep: Sweep) -> bool:
    below = (item for item in walk_items(sweep.body) if isinstance(item, Sweep))
    return any(item.unrolled_from == sweep.values for item in below)


def _stride(sweep: Sweep, key: str, pending: list[Pending]) -> tuple[int, Index]:
    """The step and phase that all the actions share, or a step of 1."""
    found = {_own_stride(sweep, key, one) for one in pending}
    return found.pop() if len(found) == 1 else (1, Index())


def _own_stride(sweep: Sweep, key: str, pending: Pending) -> tuple[int, Index]:
    value = sweep.values[pending.action.number]
    if value.terms and all(isinstance(atom, Floor) for atom, _ in value.terms):
        return gcd(*(factor for _, factor in value.terms)), Index.of(value.constant)
    for condition in pending.conditions:
        moved, step = sets.as_multiple(condition) or (Index(), 1)
        if abs(sign := moved.factor(key)) == 1 and not moved.keys & set(pending.unknown):
            phase = Index.of(key) - moved * sign
            if key not in phase.keys:
                return step, phase
    return 1, Index()


def enter_block(sweep: Sweep, state: State) -> tuple[Counter, State]:
    """Counts an unrolled sweep from 0, so that the compiler sees a constant number of passes."""
    assert sweep.unrolled_from
    assert sweep.most_trips
    key = state.next_key
    pending = {}
    for number, one in state.pending.items():
        strip = one.value(sweep.unrolled_from[number])
        pending[number] = one.equated(sweep.values[number], strip + Index.of(key))
    moving = moving_counter(lead(state).action, sweep)
    within = Bounds((Index(),), (Index.of(sweep.most_trips - 1),)).conditions(key)
    inside = replace(state, pending=pending, keys=(*state.keys, key)).assuming(within)
    return Counter(key, f"d{moving.text if moving else ''}"), inside
