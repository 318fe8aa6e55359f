"""Everything that is known about a nest, gathered once for all the rewrites to use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import islpy as isl

from hotloop.analysis.accesses import Effects, Situation
from hotloop.analysis.actions import Action, Parts, Position, cut
from hotloop.analysis.aliasing import Overlaps, overlaps, suspects
from hotloop.analysis.clamping import clamped
from hotloop.analysis.dependences import Dependence, find_dependences
from hotloop.analysis.exit_values import ExitValue, exit_values
from hotloop.analysis.footprints import Footprint, footprints
from hotloop.analysis.last_values import with_last_values
from hotloop.analysis.limits import within_limit
from hotloop.analysis.preconditions import Preconditions
from hotloop.analysis.private_variables import with_private_variables
from hotloop.analysis.rebuilding import settled
from hotloop.analysis.scatters import address_slice
from hotloop.ir.index import Condition
from hotloop.ir.layout import HeapCopy
from hotloop.ir.nest import Nest
from hotloop.ir.schedule import Item
from hotloop.ir.source import Refusal
from hotloop.ir.variables import Variable


@dataclass(frozen=True)
class Guard:
    """What is tested at run time. If it fails, the original loop runs."""

    tests: tuple[Condition, ...]
    overlaps: Overlaps
    wants_threads: bool = False
    """For new loops that are slower than the original when they have one thread."""
    copies: tuple[HeapCopy, ...] = ()
    """The new loops work on these, so they need the memory for them."""

    @property
    def is_needed(self) -> bool:
        return bool(self.tests or self.overlaps.regions or self.wants_threads or self.copies)


@dataclass(frozen=True, eq=False)
class Model:
    nest: Nest
    actions: tuple[Action, ...]
    order: tuple[Item, ...]
    """The schedule that the user wrote."""
    dependences: tuple[Dependence, ...]
    footprints: tuple[Footprint, ...]
    guard: Guard
    context: isl.Set
    """What is known of the symbols once the guard has passed."""
    exit_values: tuple[ExitValue, ...]

    @property
    def relies_on_callers(self) -> bool:
        """Whether the whole program's text, rather than a test, rules out an overlap."""

        def task() -> bool:
            known = self.footprints
            blind = [replace(one, variable=replace(one.variable, origins=None)) for one in known]
            return len(suspects(self.nest, blind)) > len(suspects(self.nest, known))

        return within_limit(task, 0) is not False

    @property
    def writes_depend_on_data(self) -> bool:
        def task() -> bool:
            return any(
                not one.written.is_subset(one.certain) or (one.is_written and one.opaque_axes)
                for one in self.footprints
            )

        return within_limit(task, 0) is not False


def build_model(nest: Nest, is_vouched_for: bool = False) -> Model | Refusal:
    """If the user vouches for its outermost loop, an array whose subscripts are data is taken to
    overlap no other. The model then tells the truth about that loop alone."""
    return within_limit(lambda: _build(nest, is_vouched_for), nest.span.line)


def with_actions(model: Model, actions: Sequence[Action], order: Sequence[Item]) -> Model:
    """The order must mean the same as the model's own."""
    new, order = settled(actions, order)
    dependences = tuple(find_dependences(new, model.context))
    return replace(model, actions=new, order=order, dependences=dependences)


def with_nest(model: Model, nest: Nest) -> Model | Refusal:
    """For the same statements with elements in other places. The guard must hold for both."""
    parts = cut(nest)
    if isinstance(parts, Refusal):
        return parts
    private, _ = with_private_variables(parts.actions, parts.declared_depth, nest.variables)
    actions, order = with_last_values(private, parts.order)
    touched = {one.variable: one for one in (*footprints(actions), *model.footprints)}
    return replace(
        model,
        nest=nest,
        actions=actions,
        order=order,
        dependences=tuple(find_dependences(actions, model.context)),
        footprints=tuple(touched.values()),
    )


def _build(nest: Nest, is_vouched_for: bool) -> Model | Refusal:
    parts = cut(nest)
    if isinstance(parts, Refusal):
        return parts
    private, assumed = with_private_variables(parts.actions, parts.declared_depth, nest.variables)
    parts.effects.append((Position(), Effects(facts=[(Situation(), one) for one in assumed])))
    actions, order = with_last_values(private, parts.order)
    touched = footprints(actions)
    counters = {header.counting.counter for header in parts.headers}
    for footprint in touched:
        name = footprint.variable.text
        if footprint.variable in counters:
            reason = f"`{name}` counts both fixed and data-dependent loops, and is read afterwards"
            return Refusal(reason, footprint.line, "give each loop a counter of its own")
        if footprint.variable.declared_inside:
            reason = f"`{name}` is declared in the loop, and may be read before it is assigned"
            return Refusal(reason, footprint.line, "give it a value where it is declared")
        if nest.team and footprint.is_written and not _is_shared_out(footprint.variable, nest):
            return Refusal(f"the threads that share it may each write `{name}`", footprint.line)
        if footprint.is_scattered and address_slice(actions, footprint.variable) is None:
            reason = f"which elements of `{name}` it writes is not known before the loop runs"
            return Refusal(reason, footprint.line)
    guarded = _guard(nest, parts, touched, is_vouched_for)
    if isinstance(guarded, Refusal):
        return guarded
    guard, context = guarded
    return Model(
        nest,
        actions,
        order,
        tuple(find_dependences(actions, context)),
        tuple(touched),
        guard,
        context,
        tuple(exit_values(parts.headers, context)),
    )


def _is_shared_out(variable: Variable, nest: Nest) -> bool:
    return bool(variable.axes) or variable.key in nest.shared_sums


def _guard(
    nest: Nest, parts: Parts, touched: list[Footprint], is_vouched_for: bool
) -> tuple[Guard, isl.Set] | Refusal:
    pairs = suspects(nest, touched)
    if is_vouched_for:
        pairs = [pair for pair in pairs if not any(one.opaque_axes for one in pair)]
    if not pairs:
        bare = Preconditions(nest, parts)
        bare.require_exactness(touched)
        if not bare.tests and not bare.refusal:
            return Guard((), Overlaps()), bare.context
    needed = Preconditions(nest, parts)
    needed.require_running_loops()
    needed.require_exactness(touched)
    for pair in pairs:
        for footprint in pair:
            needed.require_safe(footprint.variable)
    if needed.refusal:
        return needed.refusal
    shared = overlaps(nest, pairs, needed.context)
    if isinstance(shared, Refusal):
        return shared
    narrowed = clamped(shared, needed.context, needed.as_built())
    if isinstance(narrowed, Refusal):
        return narrowed
    shared, in_bounds = narrowed
    return Guard(needed.tests + in_bounds, shared), needed.context
