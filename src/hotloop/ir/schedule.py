"""Schedule trees: the order in which the instances of a nest's actions run.

Items run one after another. A sweep runs its body once for each value, in rising order, and an
instance belongs to the pass whose value its own counters give. So a downward loop has the value
`-i`, a skewed one `i + 2 * t`, and a loop over tiles `32 * (i // 32)`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from hotloop.ir.index import Floor, Index
from hotloop.ir.nest import Loop
from hotloop.ir.variables import Variable


@dataclass(frozen=True)
class Leaf:
    action: int


@dataclass(frozen=True)
class Sweep:
    values: Mapping[int, Index]
    """By action. It may hold more actions than the body does."""
    body: tuple["Item", ...]
    most_trips: int | None = None
    """Set where the sweep stays inside a tile."""
    threaded: bool = False
    vector: bool = False
    unrolled_from: Mapping[int, Index] | None = None
    """For a sweep to unroll: the values of the strip whose `most_trips` points it visits."""
    packs: bool = False
    """Whether each pass may copy what its unrolled blocks share into a contiguous panel."""
    loads_singly: bool = False
    """Whether the block that it keeps in registers is loaded by single elements, not by rows."""
    packed: tuple[tuple[Variable, tuple[int, ...]], ...] = ()
    """Arrays of which each pass may work on a local copy, with the axes in that order."""
    in_order: bool = False
    """Whether it ends a pass of the threaded sweeps around it, and waits for the pass before."""
    contracted: tuple[Variable, ...] = ()
    """Arrays that a scalar in its body stands for."""
    loop: Loop | None = field(default=None, compare=False, repr=False)
    """The user's loop that it came from."""

    @property
    def is_tiles(self) -> bool:
        value = next(iter(self.values.values()))
        return any(isinstance(atom, Floor) for atom, _ in value.terms)


Item: TypeAlias = Leaf | Sweep


def actions_in(items: Iterable[Item]) -> list[int]:
    return [item.action for item in walk_items(items) if isinstance(item, Leaf)]


def walk_items(items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        yield item
        if isinstance(item, Sweep):
            yield from walk_items(item.body)


def perfect_chain(sweep: Sweep) -> list[Sweep]:
    """The sweep, and those below it for as long as each is the whole body of the one before."""
    chain = [sweep]
    while len(chain[-1].body) == 1 and isinstance(inner := chain[-1].body[0], Sweep):
        chain.append(inner)
    return chain


def nested(chain: Sequence[Sweep], body: tuple[Item, ...]) -> Sweep:
    """The sweeps inside each other, outermost first, around a new body."""
    inner = (nested(chain[1:], body),) if len(chain) > 1 else body
    return replace(chain[0], body=inner)


def is_innermost(sweep: Sweep) -> bool:
    return all(isinstance(item, Leaf) for item in sweep.body)


def unrolled_block(sweep: Sweep) -> list[Sweep]:
    """The unrolled sweeps that make up the whole body of this one, if they do."""
    block = perfect_chain(sweep)[1:]
    is_block = block and all(inner.unrolled_from for inner in block) and is_innermost(block[-1])
    return block if is_block and not sweep.unrolled_from else []


def is_strip(sweep: Sweep) -> bool:
    """Whether it steps from one unrolled block to the next."""
    below = (item for item in walk_items(sweep.body) if isinstance(item, Sweep))
    return any(item.unrolled_from == sweep.values for item in below)


def is_skewed(sweep: Sweep) -> bool:
    return any(len(value.terms) > 1 for value in sweep.values.values())


def ordered_tail(sweep: Sweep) -> Sweep | None:
    """The part that runs in order, if the sweep is one of the threaded ones around it."""
    chain = perfect_chain(sweep)
    last = chain[-1].body[-1]
    is_tail = isinstance(last, Sweep) and last.in_order and all(loop.threaded for loop in chain)
    return last if is_tail and isinstance(last, Sweep) else None
