"""The reductions of which a loop's threads or lanes must each do a part."""

from collections.abc import Sequence
from dataclasses import dataclass

from hotloop.analysis.accesses import Access
from hotloop.analysis.model import Model
from hotloop.analysis.scope import Scope
from hotloop.emit.loops.state import State, UnprintableError
from hotloop.ir.code import Buffer, Place
from hotloop.ir.schedule import Sweep


@dataclass(frozen=True)
class Fold:
    operator: str
    access: Access

    def named_place(self, state: State) -> Place | None:
        """Where the running value is now, if a `reduction` clause can name that."""
        access = self.access
        moved = (place for reference, place in state.elements if reference == access.reference)
        home = next(moved, None) or state.places.get(access.storage, Place(access.variable))
        if isinstance(home.storage, Buffer):
            return None if home.subscripts or (home.storage.whole and access.subscripts) else home
        return home if access.variable.text.isidentifier() and not access.subscripts else None


def find_folds(model: Model, sweep: Sweep, state: State) -> list[Fold]:
    """For a sweep that is known to carry no other dependences."""
    folds: dict[Fold, None] = {}
    for dependence in Scope.of(model).inside(*state.outer).carried_by(sweep):
        for action in dependence.source, dependence.target:
            reduction = action.reduction
            assert reduction is not None
            access = next(one for one in action.accesses if one.reference == reduction.target)
            folds[Fold(reduction.operator, access)] = None
    for fold in (fold for fold in folds if not fold.access.subscripts):
        for pending in state.pending.values():
            own = pending.action.reduction
            allowed = (None, *own.references) if own and own.operator == fold.operator else ()
            uses = (one for one in pending.action.accesses if one.storage == fold.access.storage)
            if any(use.reference not in allowed for use in uses):
                raise UnprintableError(f"`{fold.access.variable.text}` is read while it is summed")
    return list(folds)


def clauses(folds: Sequence[Fold], state: State) -> tuple[tuple[str, Place], ...]:
    operators: dict[Place, str] = {}
    for fold in folds:
        place = fold.named_place(state)
        if place is None or operators.setdefault(place, fold.operator) != fold.operator:
            raise UnprintableError("a sum cannot be held in one variable while the loop runs")
    return tuple((operator, place) for place, operator in operators.items())
