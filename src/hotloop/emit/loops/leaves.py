"""The code for one instance of an action, once the loops around have fixed its counters."""

from dataclasses import replace

from hotloop.analysis import sets
from hotloop.analysis.accesses import Access
from hotloop.analysis.actions import Action
from hotloop.emit.loops.hoisting import guarded
from hotloop.emit.loops.state import Pending, State, UnprintableError
from hotloop.ir.code import Code, Copy, Counter, Evaluate, Let, Observe, Place, Run
from hotloop.ir.index import Index
from hotloop.ir.schedule import Leaf


def leaf_code(leaf: Leaf, state: State) -> tuple[Code, ...]:
    pending = state.pending[leaf.action]
    if pending.unknown:
        raise UnprintableError("the loops do not fix all the counters of a statement")
    if not sets.overlap(state.context, sets.holds(*pending.conditions)):
        return ()
    action = pending.action
    variables = {
        access.variable.key: Place(
            home.storage, tuple(index.substitute(pending.known) for index in home.subscripts)
        )
        for access in action.accesses
        if (home := state.places.get(access.storage)) and not access.is_copied_by_element
    }
    references = {access.reference for access in action.accesses}
    own = {
        access.reference: _place(access, pending, state)
        for access in action.accesses
        if access.reference and access.is_copied_by_element
    }
    moved = {reference: place for reference, place in state.elements if reference in references}
    counters = {key: pending.known[key] for key in action.at.keys}
    values = tuple((part, variables[variable.key]) for part, variable in action.values)
    run = Run(action.node, counters, variables, tuple((own | moved).items()), values)
    return guarded(sets.not_implied(state.context, pending.conditions), _code(pending, run, state))


def _place(access: Access, pending: Pending, state: State) -> Place:
    place = state.place_of(pending, access)
    assert place is not None
    return place


def _code(pending: Pending, run: Run, state: State) -> list[Code]:
    action = pending.action
    if action.part:
        return [Evaluate(run.values[0][1], action.part, replace(run, values=()))]
    if action.hands_back:
        read, write = action.accesses
        if read.is_copied_by_element:
            return [Copy(_place(write, pending, state), _place(read, pending, state))]
        return [Copy(Place(read.variable), run.variables[read.variable.key])]
    if action.observes:
        return [Observe(state.output, element, run) for element in action.observes]
    return [_with_short_subscripts(run, action)]


def _with_short_subscripts(run: Run, action: Action) -> Code:
    """Names each long sum that would otherwise be repeated in many subscripts."""
    subscripts = [index for access in action.accesses for index in access.subscripts if index]
    named = {
        counter: Counter(f"{counter.key}_now", counter.text)
        for counter in action.at.counters
        if len(run.counters[counter.key].terms) > 2
        and sum(counter.key in index.keys for index in subscripts) > 2
    }
    short = {counter.key: Index.of(name.key) for counter, name in named.items()}
    code: Code = replace(run, counters={**run.counters, **short})
    for counter, name in reversed(named.items()):
        code = Let(name, run.counters[counter.key], (code,))
    return code
