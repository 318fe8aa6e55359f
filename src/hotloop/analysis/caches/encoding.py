"""Hands steps, with their addresses and domains, to the native core."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from hotloop import _core
from hotloop.analysis.caches.domains import Domain
from hotloop.analysis.caches.layout import Layout
from hotloop.analysis.caches.steps import Repeat, Step, Touch, When, depth_of
from hotloop.ir.index import (
    AllOf,
    AnyOf,
    Choice,
    Condition,
    Extreme,
    Floor,
    Index,
    NonNegative,
    Zero,
)


@dataclass(frozen=True)
class Origin:
    """Where one of the core's references comes from."""

    nest: int
    array: int
    touch: Touch


class Encoder:
    def __init__(self, layout: Layout, domains: Mapping[Touch, Domain]) -> None:
        self.origins: list[Origin] = []
        self._layout, self._domains = layout, domains
        self._references: list[_core.Reference] = []
        self._domain_numbers: dict[Domain, int] = {}
        self._loop_numbers: dict[Repeat, int] = {}

    def program(self, nests: Sequence[Sequence[Step]]) -> _core.Program:
        steps = [step for number, nest in enumerate(nests) for step in self._steps(nest, number)]
        domains = [self._domain(domain) for domain in self._domain_numbers]
        arrays = [(array.start, array.end) for array in self._layout.arrays]
        return _core.Program(steps, self._references, domains, arrays)

    def _steps(self, steps: Iterable[Step], nest: int) -> list[_core.Step]:
        encoded = []
        for step in steps:
            match step:
                case Touch():
                    encoded += self._touch(step, nest)
                case Repeat(first, last, body):
                    inner = self._steps(body, nest)
                    encoded.append(_core.Step.repeat(_form(first), _form(last), inner))
                case When(condition, then, otherwise):
                    arms = self._steps(then, nest), self._steps(otherwise, nest)
                    encoded.append(_core.Step.when(_test(condition), *arms))
        return encoded

    def _touch(self, touch: Touch, nest: int) -> list[_core.Step]:
        numbers, array = self._domain_numbers, self._layout.number(touch)
        domain = numbers.setdefault(self._domains[touch], len(numbers))
        addresses, steps = self._layout.addresses(touch), []
        for number, address in enumerate(addresses, 1):
            writes = touch.writes and number == len(addresses)
            steps.append(_core.Step.touch(len(self._references)))
            self._references.append(_core.Reference(_form(address), domain, array, writes))
            self.origins.append(Origin(nest, array, touch))
        return steps

    def _domain(self, domain: Domain) -> _core.Domain:
        numbers = self._loop_numbers
        loops = [
            _core.Loop(numbers.setdefault(loop, len(numbers)), _form(first), _form(last))
            for loop, (first, last) in zip(domain.loops, domain.bounds, strict=True)
        ]
        return _core.Domain(loops, _test(AllOf(domain.guards)))


def _form(index: Index) -> _core.Form:
    atoms = []
    while remainder := _remainder_in(index):
        floor, factor = remainder
        index -= (floor.dividend - Index.of(floor) * floor.divisor) * factor
        atoms.append(
            _core.Atom(_core.Kind.REMAINDER, factor, [_form(floor.dividend)], floor.divisor)
        )
    terms = []
    for atom, factor in index.terms:
        match atom:
            case str():
                terms.append((depth_of(atom), factor))
            case Floor(dividend, divisor):
                atoms.append(_core.Atom(_core.Kind.FLOOR, factor, [_form(dividend)], divisor))
            case Extreme(kind, choices):
                which = _core.Kind.LEAST if kind == "min" else _core.Kind.GREATEST
                atoms.append(_core.Atom(which, factor, [_form(choice) for choice in choices]))
            case Choice(test, then, otherwise):
                parts = [_test(test), _form(then), _form(otherwise)]
                atoms.append(_core.Atom(_core.Kind.CHOICE, factor, parts))
    return _core.Form(index.constant, terms, atoms)


def _remainder_in(index: Index) -> tuple[Floor, int] | None:
    """Finds a multiple of `t - 2 * (t // 2)`: its terms grow without end, but it does not."""
    factors = dict(index.terms)
    for atom, factor in index.terms:
        if isinstance(atom, Floor) and factor % atom.divisor == 0:
            scale = -factor // atom.divisor
            if all(factors.get(part) == own * scale for part, own in atom.dividend.terms):
                return atom, scale
    return None


def _test(condition: Condition) -> _core.Form:
    """A value that is negative where the condition fails."""
    match condition:
        case NonNegative(value):
            return _form(value)
        case Zero(value):
            return _test(AllOf((NonNegative(value), NonNegative(-value))))
        case AllOf(()) | AnyOf(()):
            return _form(Index.of(0 if isinstance(condition, AllOf) else -1))
        case _:
            kind = _core.Kind.LEAST if isinstance(condition, AllOf) else _core.Kind.GREATEST
            return _core.Form(0, [], [_core.Atom(kind, 1, list(map(_test, condition.parts)))])
