"""The dependences that are still to be respected at one place in a schedule."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import islpy as isl

from hotloop.analysis.dependences import Dependence
from hotloop.analysis.model import Model
from hotloop.ir.index import NonNegative, Zero
from hotloop.ir.schedule import Item, Leaf, Sweep, actions_in, ordered_tail
from hotloop.ir.source import Refusal


@dataclass(frozen=True)
class Scope:
    model: Model
    open: tuple[Dependence, ...]
    """Cut down to the pairs of instances that lie in the same pass of every sweep around."""
    outer: tuple[Sweep, ...] = ()

    @staticmethod
    def of(model: Model) -> "Scope":
        return Scope(model, model.dependences)

    def among(self, items: Iterable[Item]) -> list[Dependence]:
        inside = set(actions_in(items))
        return [d for d in self.open if d.source.number in inside and d.target.number in inside]

    def inside(self, *chain: Sweep) -> "Scope":
        scope = self
        for sweep in chain:
            kept = (
                replace(dependence, instances=same)
                for dependence in scope.among([sweep])
                if not (same := _compare(dependence, sweep, Zero)).is_empty()
            )
            scope = Scope(self.model, tuple(kept), (*scope.outer, sweep))
        return scope

    def carried_by(self, sweep: Sweep) -> list[Dependence]:
        """The dependences between different passes of the sweep."""
        return [
            dependence
            for dependence in self.among([sweep])
            if not dependence.instances.is_subset(_compare(dependence, sweep, Zero))
        ]

    def conflicts(self, sweep: Sweep, reassociate: bool) -> list[Dependence]:
        """The dependences that the sweep's threads or vectors would break."""
        if not (sweep.threaded or sweep.vector):
            return []
        tail = None if sweep.vector else ordered_tail(sweep)
        if tail:
            waiting = actions_in([tail])
            return [one for one in self.carried_by(sweep) if one.target.number not in waiting]
        allowed = frozenset() if sweep.vector else self.model.nest.shared_sums
        return [
            one
            for one in self.carried_by(sweep)
            if not (one.reduction and (reassociate or one.variable.key in allowed))
        ]

    def reversed_by(self, sweep: Sweep) -> Dependence | None:
        """A dependence whose target the sweep would run in an earlier pass than its source."""
        for dependence in self.among([sweep]):
            if not dependence.instances.is_subset(_compare(dependence, sweep, NonNegative)):
                return dependence
        return None

    def reversed_within(self, chain: Sequence[Sweep]) -> Dependence | None:
        """Likewise for any of several sweeps, each inside the one before."""
        if not chain:
            return None
        return self.reversed_by(chain[0]) or self.inside(chain[0]).reversed_within(chain[1:])

    def violation(self, items: Sequence[Item], reassociate: bool = False) -> Refusal | None:
        """Why running the items here would change a result, if it would."""
        place = {number: at for at, item in enumerate(items) for number in actions_in([item])}
        for dependence in self.among(items):
            first, second = place[dependence.source.number], place[dependence.target.number]
            if first > second or (first == second and isinstance(items[first], Leaf)):
                return dependence.refusal("the statements cannot run in that order")
        for sweep in items:
            if not isinstance(sweep, Sweep):
                continue
            if backwards := self.reversed_by(sweep):
                return backwards.refusal("the loops cannot run in that order")
            if conflicts := self.conflicts(sweep, reassociate):
                return conflicts[0].refusal("the iterations cannot run at the same time")
            if refusal := self.inside(sweep).violation(sweep.body, reassociate):
                return refusal
        return None

    def line(self, item: Item) -> int:
        return self.model.actions[actions_in([item])[0]].node.span.line


def _compare(dependence: Dependence, sweep: Sweep, kind: type[NonNegative | Zero]) -> isl.Map:
    source, target = dependence.source.number, dependence.target.number
    return dependence.where(kind, sweep.values[source], sweep.values[target])
