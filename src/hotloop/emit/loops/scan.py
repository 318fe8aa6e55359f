"""Walks a schedule and makes its loops.

A loop's bounds may be loose. Each statement is put under a test of whatever the loops around it
do not ensure, so the instances that run are exactly the original ones.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

from hotloop.analysis.bounds import Bounds
from hotloop.analysis.limits import within_limit
from hotloop.analysis.model import Model
from hotloop.analysis.rebuilding import keeping
from hotloop.analysis.scatters import address_slice
from hotloop.analysis.scope import Scope
from hotloop.emit.loops import registers
from hotloop.emit.loops.copies import around_copies
from hotloop.emit.loops.folds import Fold, clauses, find_folds
from hotloop.emit.loops.hoisting import guarded, hoisted, merged, tests_around
from hotloop.emit.loops.leaves import leaf_code
from hotloop.emit.loops.packed_tiles import with_packed_tiles
from hotloop.emit.loops.packing import packed
from hotloop.emit.loops.ranges import Entry, enter, enter_block, named_tile
from hotloop.emit.loops.state import Panel, Pending, State, UnprintableError
from hotloop.emit.loops.steady import Stretch, stretches
from hotloop.emit.loops.storage import declare_contracted, declare_privates
from hotloop.emit.loops.threads import collapsed, threads_for
from hotloop.ir.code import (
    STACK_BYTES,
    Advance,
    Buffer,
    Code,
    Counter,
    Declare,
    For,
    If,
    InOrder,
    Let,
    walk_code,
)
from hotloop.ir.index import Index
from hotloop.ir.schedule import (
    Item,
    Leaf,
    Sweep,
    actions_in,
    is_innermost,
    ordered_tail,
    unrolled_block,
)
from hotloop.ir.source import Refusal
from hotloop.ir.variables import Variable


def make_loops(
    model: Model, order: Sequence[Item], reassociate: bool
) -> tuple[Code, ...] | Refusal:
    """Checks the whole schedule once more, so that no code rests on a single rewrite's word."""
    line = model.nest.span.line

    def task() -> tuple[Code, ...] | Refusal:
        if sorted(actions_in(order)) != [action.number for action in model.actions]:
            raise ValueError("a schedule must run each action once")
        if refusal := Scope.of(model).violation(order, reassociate):
            return refusal
        pending = {action.number: Pending.of(action) for action in model.actions}
        code = _Scanner(model, reassociate).items(order, State(pending, model.context))
        if local_bytes(model, code) > STACK_BYTES:
            return Refusal("its local copies would not fit on a thread's stack", line)
        if not _suits_threads(code, model.nest.team is not None):
            return Refusal("its loops would not suit the threads around them", line)
        return around_copies(model, code) if code else code

    try:
        return within_limit(task, line)
    except UnprintableError as error:
        return Refusal(str(error), line)


def make_observer(model: Model, variable: Variable, output: int) -> tuple[Code, ...]:
    """Loops that show the check each element that a scatter writes, and change nothing."""
    actions = address_slice(model.actions, variable)
    assert actions is not None
    kept = {action.number for action in actions}
    pending = {}
    for action in actions:
        accesses = tuple(
            replace(a, private=a.private and replace(a.private, actions=a.private.actions & kept))
            for a in action.accesses
        )
        pending[action.number] = Pending.of(replace(action, accesses=accesses))
    state = State(pending, model.context, output=output)
    return _Scanner(model, False).items(keeping(model.order, kept), state)


def _suits_threads(codes: Sequence[Code], has_team: bool) -> bool:
    """Outside threaded loops, no part may wait for its turn, and a team may do no work."""
    for code in codes:
        if isinstance(code, For) and code.threads:
            continue
        if isinstance(code, For | Let | If):
            body = code.then + code.otherwise if isinstance(code, If) else code.body
            if not _suits_threads(body, has_team):
                return False
        elif isinstance(code, InOrder) or (has_team and not isinstance(code, Advance)):
            return False
    return True


def local_bytes(model: Model, code: Sequence[Code]) -> int:
    """Of the arrays that the code adds."""
    buffers = (one.buffer for one in walk_code(code) if isinstance(one, Declare))
    return sum(prod(one.shape) * _cell_bytes(model, one) for one in buffers if one.shape)


def _cell_bytes(model: Model, buffer: Buffer) -> int:
    values = {key: one.value or STACK_BYTES for key, one in model.nest.variables.items()}
    axes = buffer.variable.axes if buffer.whole else ()
    counts = (axis.extent.substitute(values).constant for axis in axes if axis.extent)
    return buffer.variable.type.size * prod(counts)


class _Scanner:
    def __init__(self, model: Model, reassociate: bool) -> None:
        self._model, self._reassociate = model, reassociate

    def items(self, items: Sequence[Item], state: State) -> tuple[Code, ...]:
        declarations, state = declare_privates(items, state)
        codes: list[Code] = []
        for item in items:
            own = state.only(actions_in([item]))
            if own.pending:
                new = leaf_code(item, own) if isinstance(item, Leaf) else self._sweep(item, own)
                codes += [InOrder(new)] if isinstance(item, Sweep) and item.in_order else new
        conditions, body = tests_around(merged(codes))
        return guarded(conditions, (*declarations, *body)) if body else ()

    def _sweep(self, sweep: Sweep, state: State) -> tuple[Code, ...]:
        may_reorder = self._reassociate or self._model.nest.shared_sums
        may_fold = may_reorder and (sweep.threaded or sweep.vector) and not ordered_tail(sweep)
        folds = find_folds(self._model, sweep, state) if may_fold else []
        state = replace(state, outer=(*state.outer, sweep))
        if state.is_steady and sweep.most_trips:
            counter, inside = enter_block(sweep, state)
            return (registers.unrolled(counter, sweep.most_trips, self.items(sweep.body, inside)),)
        entry = enter(sweep, state)
        if entry is None:
            return self._fixed(sweep, state)
        in_memory = not all(fold.named_place(state) for fold in folds)
        if in_memory and not is_innermost(sweep):
            raise UnprintableError("a sum held in an array cannot be shared among threads")
        if abs(entry.step) == 1 and (unrolled_block(sweep) or in_memory):
            return self._split(sweep, entry, folds)
        return self._loop(sweep, entry, folds)

    def _fixed(self, sweep: Sweep, state: State) -> tuple[Code, ...]:
        """A sweep with one pass needs no loop. The tile that a wavefront leaves gets a name."""
        tiled = {n: one.with_tiles_of(sweep.values[n]) for n, one in state.pending.items()}
        state = replace(state, pending=tiled)
        if named := named_tile(sweep, state):
            counter, value, inside = named
            body = self.items(sweep.body, inside)
            return (Let(counter, value, body),) if body else ()
        return self.items(sweep.body, state)

    def _loop(
        self,
        sweep: Sweep,
        entry: Entry,
        folds: Sequence[Fold] = (),
        extra: Bounds | None = None,
    ) -> tuple[Code, ...]:
        key, passes = entry.counter.key, entry.range(extra)
        if passes is None:
            return ()
        if passes.least == passes.greatest and abs(entry.step) == 1 and not extra:
            fixed = {n: one.given({key: passes.least}) for n, one in entry.inside.pending.items()}
            return self.items(sweep.body, replace(entry.inside, pending=fixed))
        if not is_innermost(sweep) and not unrolled_block(sweep) and not extra:
            passes = entry.plainer(passes)
        inside = entry.inside.assuming((*passes.conditions(key), *entry.stride))
        panel = Panel(inside) if sweep.packs else inside.panel
        scalars, contracted = declare_contracted(sweep, replace(inside, panel=panel))
        conditions, body = tests_around(self.items(sweep.body, contracted))
        body = guarded(conditions, (*scalars, *body)) if body else ()
        body = with_packed_tiles(sweep, body, inside)
        if sweep.packs and panel:
            body = (*panel.code, *body)
        first, last = (passes.least, passes.greatest)[:: 1 if entry.step > 0 else -1]
        loop = For(entry.counter, first, last, entry.step, body)
        return hoisted(_with_pragmas(loop, sweep, folds, entry, inside))

    def _split(self, sweep: Sweep, entry: Entry, folds: Sequence[Fold]) -> tuple[Code, ...]:
        """Runs the full blocks in a loop without tests, and the passes before and after apart."""
        key, sign = entry.counter.key, entry.step
        block: dict[Counter, int] = {}
        innermost = entry.inside
        for inner in unrolled_block(sweep):
            counter, innermost = enter_block(inner, innermost)
            block[counter] = inner.most_trips or 1
        sizes = {counter.key: size for counter, size in block.items()}
        plain = replace(sweep, vector=False, threaded=sweep.threaded and not folds)
        whole = entry.range()
        if whole is None:
            return ()
        resume = Counter(f"{key}_next", f"{entry.counter.name}_next")
        branches, has_tail = [], False
        for stretch in stretches(key, sizes, innermost, entry.inside.context)[:2]:
            within = entry.with_state(entry.inside.assuming(stretch.when))
            first, last = (stretch.passes.least, stretch.passes.greatest)[::sign]
            head = self._loop(plain, within, extra=_beyond(first, -sign))
            steady = self._steady(sweep, within, stretch, block, innermost, folds)
            has_tail |= within.range(_beyond(last, sign)) is not None
            branches.append((stretch.when, (*head, *steady), last + sign))
        start = whole.least if sign > 0 else whole.greatest
        if not has_tail:
            code = self._loop(plain, entry) if all(when for when, _, _ in branches) else ()
            for when, body, _ in reversed(branches):
                code = (If(when, body, code),)
            return code
        code = ()
        for when, body, after in reversed(branches):
            code = (If(when, (*body, Advance(resume.key, after)), code),)
        tests, loops = tests_around(self._loop(plain, entry, extra=Bounds((), ())))
        if not loops or not isinstance(rest := loops[0], For):
            raise UnprintableError("the passes after the full blocks form no loop")
        tail = guarded(tests, [replace(rest, first=Index.of(resume.key))])
        return (Let(resume, start, (*code, *tail)),)

    def _steady(
        self,
        sweep: Sweep,
        entry: Entry,
        stretch: Stretch,
        block: dict[Counter, int],
        innermost: State,
        folds: Sequence[Fold],
    ) -> list[Code]:
        key = entry.counter.key
        passes = stretch.passes.conditions(key)
        innermost = innermost.only(stretch.actions).assuming((*stretch.when, *passes))
        held = registers.find_held(key, {c.key: size for c, size in block.items()}, innermost)
        inside = registers.using(held, entry.inside.only(stretch.actions).assuming(passes))
        if block:
            lanes, width = list(block.items())[-1]
            inside = packed(entry.counter, lanes, width, innermost, inside)
        body = self.items(sweep.body, replace(inside, is_steady=True))
        first, last = (stretch.passes.least, stretch.passes.greatest)[:: entry.step]
        loop = For(entry.counter, first, last, entry.step, body, vector_body=len(block) > 1)
        loop = _with_pragmas(loop, sweep, folds, entry, inside)
        return registers.around(held, block, [loop], sweep.loads_singly)


def _beyond(bound: Index, sign: int) -> Bounds:
    return Bounds((bound + 1,), ()) if sign > 0 else Bounds((), (bound - 1,))


def _with_pragmas(
    loop: For, sweep: Sweep, folds: Sequence[Fold], entry: Entry, inside: State
) -> For:
    threads = threads_for(sweep, entry.outside) if sweep.threaded else None
    loop = replace(loop, threads=threads, vector=sweep.vector, reductions=clauses(folds, inside))
    return collapsed(loop) if ordered_tail(sweep) and len(sweep.body) == 1 else loop
