"""What is known at one place while the loops around it are being made."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import islpy as isl

from hotloop.analysis import sets
from hotloop.analysis.accesses import Access, Private
from hotloop.analysis.actions import Action
from hotloop.analysis.footprints import element_key
from hotloop.ir.code import Code, Place
from hotloop.ir.expressions import Reference
from hotloop.ir.index import (
    Condition,
    Floor,
    Index,
    NonNegative,
    Zero,
    condition_keys,
    substitute_condition,
)
from hotloop.ir.schedule import Sweep


class UnprintableError(Exception):
    """A legal schedule for which no sound code can be written. It ends as a refusal."""


@dataclass(frozen=True)
class Pending:
    """An action whose counters are being worked out from the new loops' variables.

    The start of each tile that the action lies in is one more unknown, which keeps all affine.
    """

    action: Action
    conditions: tuple[Condition, ...]
    unknown: tuple[str, ...]
    known: Mapping[str, Index] = field(default_factory=dict)
    tiles: Mapping[Floor, str] = field(default_factory=dict)

    @staticmethod
    def of(action: Action) -> "Pending":
        return Pending(action, action.at.domain, action.at.keys)

    def with_tiles_of(self, value: Index) -> "Pending":
        pending = self
        for atom, _ in value.terms:
            if isinstance(atom, Floor) and atom not in pending.tiles:
                key = f"tile{len(pending.tiles)}"
                offset = atom.dividend.substitute(pending.known) - Index.of(key)
                inside = (
                    NonNegative(offset),
                    NonNegative(-offset + (atom.divisor - 1)),
                    sets.multiple(Index.of(key), atom.divisor),
                )
                pending = replace(
                    pending,
                    conditions=pending.conditions + inside,
                    unknown=(*pending.unknown, key),
                    tiles={**pending.tiles, atom: key},
                )
        return pending

    def value(self, value: Index) -> Index:
        """A sweep's value, over the new loops' variables and what is still unknown."""
        total = Index.of(value.constant)
        for atom, factor in value.terms:
            if isinstance(atom, Floor):
                total += Index.of(self.tiles[atom]) * (factor // atom.divisor)
            else:
                total += Index.of(atom) * factor
        return total.substitute(self.known)

    def equated(self, value: Index, target: Index) -> "Pending":
        difference = self.value(value) - target
        for key in reversed(self.unknown):
            if abs(factor := difference.factor(key)) == 1:
                solved = self.given({key: Index.of(key) - difference * factor})
                return replace(solved, unknown=tuple(k for k in self.unknown if k != key))
        return replace(self, conditions=(*self.conditions, Zero(difference)))

    def given(self, values: Mapping[str, Index]) -> "Pending":
        known = {key: value.substitute(values) for key, value in self.known.items()}
        conditions = tuple(substitute_condition(part, values) for part in self.conditions)
        solved = {key: value for key, value in values.items() if key in self.unknown}
        return replace(self, conditions=conditions, known=known | solved)

    @property
    def shadow(self) -> isl.Set:
        """Where, at most, it still has an instance to run."""
        plain = [part for part in self.conditions if not _is_stride(part) or self._is_open(part)]
        return sets.somewhere(plain, self.unknown)

    def _is_open(self, condition: Condition) -> bool:
        return not condition_keys(condition).isdisjoint(self.unknown)

    def tile_offsets(self) -> list[tuple[Index, int]]:
        """Its place in each tile around it, and that tile's size, smallest first."""
        offsets = (
            ((atom.dividend - Index.of(key)).substitute(self.known), atom.divisor)
            for atom, key in self.tiles.items()
        )
        return sorted(offsets, key=lambda offset: offset[1])

    def subscripts(self, access: Access) -> tuple[Index | None, ...]:
        return tuple(index and index.substitute(self.known) for index in access.subscripts)


def _is_stride(condition: Condition) -> bool:
    return isinstance(condition, Zero) and not condition.value.is_affine


@dataclass(frozen=True)
class Panel:
    """The place where unrolled blocks further in may have their shared reads copied."""

    at: "State"
    code: list[Code] = field(default_factory=list)


@dataclass(frozen=True)
class State:
    pending: Mapping[int, Pending]
    context: isl.Set
    """Exactly what the guard, and the loops and tests printed so far, ensure."""
    keys: tuple[str, ...] = ()
    outer: tuple[Sweep, ...] = ()
    strides: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """The step and the remainder of each loop variable that skips values."""
    places: Mapping[Private | str, Place] = field(default_factory=dict)
    """Variables that live elsewhere now. Subscripts may name the user's counters, and `e0`, ..."""
    elements: tuple[tuple[Reference, Place], ...] = ()
    is_steady: bool = False
    """Whether the unrolled blocks below are known to be full."""
    panel: Panel | None = None
    output: int = 0
    """The number under which the check knows what is observed."""

    @property
    def next_key(self) -> str:
        return f"v{len(self.keys)}"

    def assuming(self, conditions: Iterable[Condition]) -> "State":
        return replace(self, context=self.context & sets.holds(*conditions))

    def only(self, actions: Iterable[int]) -> "State":
        return replace(self, pending={n: self.pending[n] for n in actions if n in self.pending})

    def place_of(self, pending: Pending, access: Access) -> Place | None:
        """Where an access with affine subscripts lands, if its variable has a place by now."""
        subscripts = tuple(index for index in pending.subscripts(access) if index is not None)
        home = self.places.get(access.storage)
        if len(subscripts) < len(access.subscripts) or (access.private and home is None):
            return None
        if home is None:
            return Place(access.variable, subscripts)
        copy = tuple(index.substitute(pending.known) for index in home.subscripts)
        if access.is_copied_by_element:
            element = {element_key(axis): index for axis, index in enumerate(subscripts)}
            return Place(home.storage, tuple(index.substitute(element) for index in copy))
        return Place(home.storage, copy + subscripts)
