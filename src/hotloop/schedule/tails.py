"""Finds the nests that a sum or a scatter keeps serial, and frees the rest of their work."""

from collections.abc import Sequence
from dataclasses import replace

from hotloop.analysis.accesses import Access
from hotloop.analysis.actions import Action
from hotloop.analysis.costs import expression_cost
from hotloop.analysis.extents import with_short_range
from hotloop.analysis.model import Model
from hotloop.analysis.scope import Scope
from hotloop.analysis.strides import loop_name, moving_counter
from hotloop.ir.expressions import Expression
from hotloop.ir.schedule import Item, Leaf, Sweep, actions_in, perfect_chain
from hotloop.ir.source import Refusal
from hotloop.schedule.notes import Notes, Rewrite
from hotloop.schedule.recipe import Tail
from hotloop.transforms.extract import extract
from hotloop.transforms.serial_tail import serial_items, split_tail

_WORTH_A_STATEMENT = 3


def with_terms_apart(model: Model) -> Model:
    """Takes the costly terms out of the statements that wait for their own earlier instances."""
    waiting = {d.source.number for d in model.dependences if d.source is d.target}
    changed = {a.storage for number in waiting for a in model.actions[number].accesses if a.writes}

    def is_wanted(action: Action, part: Expression, reads: Sequence[Access]) -> bool:
        is_free = not any(access.storage in changed for access in reads)
        return action.number in waiting and is_free and expression_cost(part) >= _WORTH_A_STATEMENT

    return extract(model, is_wanted)


class TailSplitter:
    def __init__(self, model: Model, tail: Tail, threads: bool, notes: Notes) -> None:
        self.model = model
        """Its guard grows by the limits that the strips' local arrays put on a row."""
        self._tail, self._threads, self._notes = tail, threads, notes

    def split(self, scope: Scope, items: Sequence[Item]) -> tuple[Item, ...]:
        return tuple(item if isinstance(item, Leaf) else self._loop(scope, item) for item in items)

    def _loop(self, scope: Scope, sweep: Sweep) -> Sweep:
        if not scope.carried_by(sweep):
            return sweep
        return self._nest(scope, sweep) or replace(
            sweep, body=self.split(scope.inside(sweep), sweep.body)
        )

    def _nest(self, scope: Scope, sweep: Sweep) -> Sweep | None:
        chain, (rows, width) = perfect_chain(sweep), self._tail
        level, size = (len(chain) - 2, rows) if rows > 1 else (len(chain) - 1, width)
        result = None if level < 0 else split_tail(scope, sweep, level, size, self._threads)
        if result is None or isinstance(result, Refusal):
            return None
        if rows > 1:
            actions = [scope.model.actions[number] for number in actions_in([sweep])]
            counter = moving_counter(actions[0], chain[-1])
            assert counter is not None
            limited = with_short_range(self.model, actions, counter.key, width)
            if limited is None:
                return None
            self.model = limited
        serial = (scope.model.actions[n] for n in actions_in(serial_items(scope, sweep)))
        names = dict.fromkeys(
            f"`{access.variable.text}`"
            for action in serial
            for access in action.accesses
            if access.writes and not access.private
        )
        self._notes.did(
            Rewrite.SPLIT_SERIAL_PART,
            f"parted the updates of {', '.join(names)}, which keep their order, from the work "
            f"before them, in strips of {size} of {loop_name(scope.model, chain[level])}",
        )
        if self._threads:
            self._notes.did(Rewrite.PARALLELIZE, "let threads take the strips by turns")
        return result
