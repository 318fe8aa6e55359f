"""Lower and upper bounds of one key over a union of sets, in terms of the other parameters."""

from collections.abc import Sequence
from dataclasses import dataclass

import islpy as isl

from hotloop.analysis.sets import holds, implies, not_implied, pieces
from hotloop.ir.index import Condition, Index, NonNegative, Zero, extreme


@dataclass(frozen=True)
class Bounds:
    """The key is at least each of `lower` and at most each of `upper`. Either may be empty."""

    lower: tuple[Index, ...]
    upper: tuple[Index, ...]

    @property
    def least(self) -> Index:
        return extreme("max", self.lower)

    @property
    def greatest(self) -> Index:
        return extreme("min", self.upper)

    def conditions(self, key: str) -> tuple[Condition, ...]:
        value = Index.of(key)
        return (
            *(NonNegative(value - bound) for bound in self.lower),
            *(NonNegative(bound - value) for bound in self.upper),
        )

    def pruned(self, key: str, context: isl.Set) -> "Bounds":
        """Without the bounds that another one on the same side always beats."""

        def needed(side: "Bounds") -> list[Index]:
            by_condition = dict(zip(side.conditions(key), side.lower + side.upper, strict=True))
            plain_first = sorted(by_condition, key=lambda c: len(str(c)))
            return [by_condition[condition] for condition in not_implied(context, plain_first)]

        return Bounds(tuple(needed(Bounds(self.lower, ()))), tuple(needed(Bounds((), self.upper))))


def solve(key: str, constraints: Sequence[Condition]) -> Bounds:
    """The bounds that affine constraints put on the key; other conditions are passed over."""
    lower, upper = [], []
    for constraint in constraints:
        if not isinstance(constraint, NonNegative | Zero):
            continue
        signs = (1, -1) if isinstance(constraint, Zero) else (1,)
        for value in (constraint.value * sign for sign in signs):
            factor = value.factor(key)
            rest = value - Index.of(key) * factor
            if factor > 0:
                lower.append((-rest + factor - 1) // factor)
            elif factor < 0:
                upper.append(rest // -factor)
    return Bounds(tuple(dict.fromkeys(lower)), tuple(dict.fromkeys(upper)))


def bounds(key: str, sets: Sequence[isl.Set], context: isl.Set) -> Bounds:
    """Bounds that hold all the sets, though perhaps not tightly."""
    convex = [
        piece
        for piece in dict.fromkeys(p for one in sets for p in pieces(one.remove_divs()))
        if not (context & holds(*piece)).is_empty()
    ]
    solved = [solve(key, piece) for piece in convex]
    if len(solved) == 1:
        return solved[0].pruned(key, context)
    regions = [context & holds(*piece) for piece in convex]

    def side(choices: list[tuple[Index, ...]], sign: int) -> tuple[Index, ...]:
        shared = tuple(
            bound
            for bound in dict.fromkeys(bound for own in choices for bound in own)
            if all(implies(r, NonNegative((Index.of(key) - bound) * sign)) for r in regions)
        )
        if shared or not choices or not all(choices):
            return shared
        if sign > 0:
            return (extreme("min", (extreme("max", own) for own in choices)),)
        return (extreme("max", (extreme("min", own) for own in choices)),)

    lower = side([one.lower for one in solved], 1)
    upper = side([one.upper for one in solved], -1)
    return Bounds(lower, upper).pruned(key, context)
