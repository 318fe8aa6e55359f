"""Exact dependences: the pairs of instances that touch one cell, at least one of them to write."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product, zip_longest

import islpy as isl

from hotloop.analysis import sets
from hotloop.analysis.accesses import Private, Situation
from hotloop.analysis.actions import Action
from hotloop.analysis.limits import TooIntricateError
from hotloop.ir.index import AllOf, AnyOf, Condition, Index, NonNegative, Zero
from hotloop.ir.source import Refusal
from hotloop.ir.variables import Variable

MOST_PAIRS = 15_000
"""A model of so many takes seconds, and so does each candidate."""
_FARTHEST = 10_000
"""Further back, only the range of a type ends the distances. A loop shifted so would idle."""


@dataclass(frozen=True, eq=False)
class Dependence:
    source: Action
    target: Action
    variable: Variable
    instances: isl.Map
    flows: bool
    """Whether the source writes and the target reads."""
    reduction: str
    """The operator, if both ends only fold a value into the cell."""

    def where(self, kind: type[NonNegative | Zero], source: Index, target: Index) -> isl.Map:
        """The pairs for which `target - source`, each over its own counters, is of that kind."""
        later = {key: f"{key}_later" for key in self.target.at.keys}
        moved = target.substitute({key: Index.of(name) for key, name in later.items()})
        condition: Condition = kind(moved - source)
        ends = (self.source.name, self.source.at.keys), (self.target.name, tuple(later.values()))
        return self.instances & sets.relation(*ends, (condition,))

    def least_distance(self, source: Index, target: Index) -> int | None:
        """The least `target - source` for any values of the symbols; None if there is no least."""
        starts = self.source.mapped_to("", (source,), Situation())
        ends = self.target.mapped_to("", (target,), Situation())
        distances = self.instances.apply_domain(starts).apply_range(ends).deltas()
        least = distances.project_out_all_params().dim_min_val(0)
        return least.to_python() if least.is_int() and least.to_python() > -_FARTHEST else None

    def refusal(self, consequence: str, remedy: str = "") -> Refusal:
        first, second = self.source.node.span.line, self.target.node.span.line
        name = f"`{self.variable.text}`"
        uses = (a for end in (self.source, self.target) for a in end.accesses)
        vague = [use for use in uses if use.variable == self.variable and None in use.subscripts]
        if vague:
            cause = f"a subscript of {name} depends on the data"
            if all(use.is_hidden for use in vague):
                cause = f"a call may use any element of {name}"
            reason = f"{cause}, so iterations may meet in one element"
        elif self.flows:
            reason = f"line {second} reads a value of {name} that line {first} wrote earlier"
        else:
            reason = f"line {second} overwrites a value of {name} that line {first} used earlier"
        return Refusal(f"{consequence}: {reason}", second, remedy, cause=reason)


def find_dependences(actions: Sequence[Action], context: isl.Set) -> list[Dependence]:
    """These hold for distinct variables that do not overlap, which the guard sees to."""
    uses: dict[str | Private, dict[tuple[Action, bool, str], isl.Map]] = defaultdict(dict)
    variables = {}
    for action in actions:
        reduction = action.reduction
        for access in action.accesses:
            # An access without a reference only repeats the writes of its statement.
            folds = reduction and (
                access.reference in reduction.references
                or (access.reference is None and access.variable == reduction.target.variable)
            )
            use = (action, access.writes, reduction.operator if reduction and folds else "")
            cells, known = action.touches(access), uses[access.storage]
            known[use] = known[use] | cells if use in known else cells
            variables[access.storage] = access.variable

    sizes = ((len(known), sum(not writes for _, writes, _ in known)) for known in uses.values())
    if sum(count**2 - reads**2 for count, reads in sizes) > MOST_PAIRS:
        raise TooIntricateError(
            f"more than {MOST_PAIRS:,} pairs of its reads and writes share a variable"
        )
    earlier, found = cache(_earlier), []
    for storage, known in uses.items():
        merged: dict[tuple[Action, Action, bool, str], isl.Map] = {}
        for (first, first_cells), (second, second_cells) in product(known.items(), repeat=2):
            if not (first[1] or second[1]):
                continue
            meeting = first_cells.apply_range(second_cells.reverse())
            if meeting.plain_is_empty():
                continue
            pairs = meeting & earlier(first[0], second[0])
            operator = first[2] if first[2] == second[2] else ""
            kind = (first[0], second[0], first[1] and not second[1], operator)
            merged[kind] = merged[kind] | pairs if kind in merged else pairs
        for (source, target, flows, operator), pairs in merged.items():
            pairs = pairs.intersect_params(context).coalesce()
            if not pairs.is_empty():
                found.append(Dependence(source, target, variables[storage], pairs, flows, operator))
    return sorted(found, key=lambda dependence: not dependence.flows)


def _earlier(source: Action, target: Action) -> isl.Map:
    """The pairs of instances in the order of their times."""
    later = {key: f"{key}_later" for key in target.at.keys}
    renamed = {key: Index.of(name) for key, name in later.items()}
    cases: list[Condition] = []
    equal: tuple[Condition, ...] = ()
    for before, after in zip_longest(source.at.time, target.at.time, fillvalue=Index()):
        gap = after.substitute(renamed) - before
        if gap.terms:
            cases.append(AllOf((*equal, NonNegative(gap - 1))))
            equal += (Zero(gap),)
        elif gap.constant:
            cases += [AllOf(equal)] * (gap.constant > 0)
            break
    # Without their names, all the statements of one loop share a few maps.
    order = sets.relation(("", source.at.keys), ("", tuple(later.values())), (AnyOf(tuple(cases)),))
    named = order.set_tuple_name(isl.dim_type.in_, source.name)
    return named.set_tuple_name(isl.dim_type.out, target.name)
