"""Chooses a sweep's loop variable, and finds the values that it must take."""

from dataclasses import dataclass, replace
from math import gcd

from hotloop.analysis import sets
from hotloop.analysis.bounds import Bounds, bounds
from hotloop.analysis.strides import moving_counter
from hotloop.emit.loops.state import Pending, State, UnprintableError
from hotloop.ir.code import Counter
from hotloop.ir.index import Condition, Extreme, Floor, Index, Zero, extreme
from hotloop.ir.schedule import Sweep, is_strip


@dataclass(frozen=True)
class Entry:
    """A sweep's loop variable, and the state inside the loop before its bounds are known."""

    counter: Counter
    step: int
    phase: Index
    """The variable differs from this by a multiple of the step."""
    outside: State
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

    def plainer(self, passes: Bounds) -> Bounds:
        """Drops the divisions from a loop within a tile, where a few idle passes cost little."""
        if abs(self.step) > 1:
            return passes
        lower, upper = (
            tuple(b for b in side if b.is_affine) for side in (passes.lower, passes.upper)
        )
        is_short = any(not (high - low).terms for low in lower for high in upper)
        return Bounds(lower, upper) if is_short else passes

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
    counter, target, step = Counter(key, _name(sweep, first)), Index.of(key), 1
    own = next((c for c in first.action.at.counters if [c.key] == unknown), None)
    if sweep.is_tiles:
        counter = Counter(key, _tile_name(sweep, first))
    elif own and abs(step := value.factor(own.key)) == 1:
        # Undoing the skew and the shift lets the statement keep its subscripts as written.
        counter, target = Counter(key, own.text, own), value.substitute({own.key: Index.of(key)})
    else:
        step = 1
    pending = {n: one.equated(sweep.values[n], target) for n, one in pending.items()}
    size, phase = _stride(sweep, key, list(pending.values()))
    strides = {**state.strides, **({} if phase.terms else {key: (size, phase.constant)})}
    inside = replace(state, pending=pending, keys=(*state.keys, key), strides=strides)
    return Entry(counter, step * size, phase, state, inside)


def named_tile(sweep: Sweep, state: State) -> tuple[Counter, Index, State] | None:
    """A variable for a tile that is fixed by a wavefront, and a state that uses it."""
    first = lead(state)
    own = sweep.values[first.action.number]
    value, key = first.value(own), state.next_key
    wave = next((name for name in state.keys if value.factor(name) == 1), None)
    if not sweep.is_tiles or len(value.terms) < 2 or wave is None:
        return None
    renamed = {wave: Index.of(key) - value + Index.of(wave)}
    inside = replace(
        state,
        pending={number: one.given(renamed) for number, one in state.pending.items()},
        keys=(*state.keys, key),
        strides={**state.strides, key: (own.terms[0][1], own.constant)},
    )
    counter = Counter(key, _tile_name(sweep, first))
    return counter, value, inside.assuming([Zero(Index.of(key) - value)])


def _name(sweep: Sweep, first: Pending) -> str:
    moving = moving_counter(first.action, sweep)
    return moving.text if moving else "pass"


def _tile_name(sweep: Sweep, first: Pending) -> str:
    if len(sweep.values[first.action.number].terms) > 1:
        return "wave"
    return _name(sweep, first) + ("_block" if is_strip(sweep) else "_tile")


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
    within = Bounds((Index(),), (Index.of(sweep.most_trips - 1),)).conditions(key)
    inside = replace(state, pending=pending, keys=(*state.keys, key)).assuming(within)
    return Counter(key, f"d{_name(sweep, lead(state))}"), inside
