"""A program reduced to its accesses, with numbers for all symbols and loops that count up by 1."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from hotloop.ir.index import Condition, Index, negation
from hotloop.ir.variables import Variable


@dataclass(frozen=True, eq=False)
class Touch:
    variable: Variable
    """Its text identifies the array. An extent that still names a symbol is unknown."""
    subscripts: tuple[Index, ...]
    writes: bool
    text: str
    line: int


@dataclass(frozen=True, eq=False)
class Repeat:
    """Its counter is `counter(depth)`, where the depth is the number of loops around it."""

    first: Index
    last: Index
    body: tuple["Step", ...]


@dataclass(frozen=True, eq=False)
class When:
    condition: Condition
    then: tuple["Step", ...]
    otherwise: tuple["Step", ...] = ()


Step: TypeAlias = Touch | Repeat | When


@dataclass(frozen=True)
class Around:
    """The loops and tests around a step."""

    loops: tuple[Repeat, ...] = ()
    conditions: tuple[Condition, ...] = ()


def counter(depth: int) -> str:
    return f"x{depth}"


def depth_of(key: str) -> int:
    return int(key[1:])


def touches(steps: Iterable[Step], around: Around | None = None) -> Iterator[tuple[Touch, Around]]:
    around = around or Around()
    for step in steps:
        match step:
            case Touch():
                yield step, around
            case Repeat():
                yield from touches(step.body, Around((*around.loops, step), around.conditions))
            case When(condition):
                for arm, test in (step.then, condition), (step.otherwise, negation(condition)):
                    yield from touches(arm, Around(around.loops, (*around.conditions, test)))
