"""The steps that change a schedule tree, and those that a tree leaves open."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise, permutations

from hotloop.analysis.limits import within_limit
from hotloop.analysis.model import Model
from hotloop.analysis.scope import Scope
from hotloop.analysis.strides import loop_name
from hotloop.ir.schedule import Item, Sweep, perfect_chain
from hotloop.ir.source import Refusal
from hotloop.transforms.distribute import distribute
from hotloop.transforms.fuse import fuse
from hotloop.transforms.interchange import interchange
from hotloop.transforms.tile import tile
from hotloop.workflows.what_if.messages import Choice, LoopStep, Offer

Items = tuple[Item, ...]
Changed = tuple[Items, str]
"""With what was done, in the user's names."""

_USUAL_TILE = 32
_MOST_REORDERED = 4
"""Loops. One more would give 119 orders to choose from."""


def scheduled(model: Model, steps: Sequence[LoopStep]) -> tuple[Items, list[str]] | Refusal:
    scope, order, done = Scope.of(model), model.order, []
    for step in steps:
        if isinstance(found := taken(scope, order, step), Refusal):
            return found
        order = found[0]
        done.append(found[1])
    return order, done


def taken(scope: Scope, items: Items, step: LoopStep) -> Changed | Refusal:
    line = scope.model.nest.span.line
    return within_limit(lambda: _taken(scope, items, step, step.at), line)


def _taken(scope: Scope, items: Items, step: LoopStep, at: Sequence[int]) -> Changed | Refusal:
    here, count = at[0], 2 if step.kind == "fuse" and len(at) == 1 else 1
    loops = [one for one in items[here : here + count] if isinstance(one, Sweep)]
    if len(loops) < count:
        return Refusal("no counted loop stands there", scope.model.nest.span.line)
    if len(at) == 1:
        found = _changed(scope, loops, step)
    else:
        found = _taken(scope.inside(loops[0]), loops[0].body, step, at[1:])
    if isinstance(found, Refusal):
        return found
    new = found[0] if len(at) == 1 else (replace(loops[0], body=found[0]),)
    return (*items[:here], *new, *items[here + count :]), found[1]


def _changed(scope: Scope, loops: Sequence[Sweep], step: LoopStep) -> Changed | Refusal:
    loop, numbers, line = loops[0], step.numbers, scope.line(loops[0])
    chain = perfect_chain(loop)[: len(numbers)]
    match step.kind:
        case "reorder" if chain and sorted(numbers) == list(range(len(chain))):
            new = interchange(scope, loop, numbers)
            done = f"put the loops in the order {_names(scope, [chain[at] for at in numbers])}"
        case "tile" if len(numbers) == len(chain) and max(numbers, default=0) > 1:
            new = tile(scope, loop, [size if size > 1 else None for size in numbers])
            cut = [(one, size) for one, size in zip(chain, numbers, strict=True) if size > 1]
            sizes = " × ".join(str(size) for _, size in cut)
            done = f"cut {_names(scope, [one for one, _ in cut])} into tiles of {sizes}"
        case "fuse":
            new = fuse(scope, *loops)
            done = f"fused the loops over {' and '.join(_placed(scope, one) for one in loops)}"
        case "distribute":
            if len(parts := distribute(scope, loop)) == 1:
                return Refusal("the parts of its body depend on each other", line)
            return tuple(parts), f"gave each part of {_placed(scope, loop)} a loop of its own"
        case "tile":
            return Refusal("a tile needs a size above 1 along some loop", line)
        case _:
            return Refusal("the loops have no such order", line)
    return new if isinstance(new, Refusal) else ((new,), done)


def offers(scope: Scope, items: Items) -> Iterator[Offer]:
    """Each choice has been tried, and says what is in its way."""
    for subject, steps in _possible(scope, items, ()):
        yield Offer(
            subject=subject,
            choices=[choice(label, step, taken(scope, items, step)) for label, step in steps],
        )


def choice(label: str, step: LoopStep, outcome: object) -> Choice:
    refusal = outcome.reason if isinstance(outcome, Refusal) else None
    return Choice(label=label, step=step, refusal=refusal)


def _possible(
    scope: Scope, items: Items, way: tuple[int, ...]
) -> Iterator[tuple[str, list[tuple[str, LoopStep]]]]:
    for here, (first, second) in enumerate(pairwise(items)):
        if isinstance(first, Sweep) and isinstance(second, Sweep):
            step = LoopStep(kind="fuse", at=(*way, here))
            yield f"{_placed(scope, first)} and {_placed(scope, second)}", [("", step)]
    for here, item in enumerate(items):
        if not isinstance(item, Sweep):
            continue
        chain, depth = perfect_chain(item), 0
        # A loop inside a tile takes its bounds from the loop over the tiles, and must stay in it.
        for _, run in groupby(chain, lambda one: one.is_tiles):
            loops = list(run)
            depth, loops = depth + len(loops), loops[-_MOST_REORDERED:]
            yield from _within_chain(scope, loops, (*way, here, *[0] * (depth - len(loops))))
        last, inner = chain[-1], (*way, here, *[0] * (len(chain) - 1))
        if any(isinstance(one, Sweep) for one in last.body):
            yield _placed(scope, last), [("", LoopStep(kind="distribute", at=inner))]
            yield from _possible(scope, last.body, inner)


def _within_chain(
    scope: Scope, loops: Sequence[Sweep], at: tuple[int, ...]
) -> Iterator[tuple[str, list[tuple[str, LoopStep]]]]:
    if len(loops) < 2:
        return
    subject = f"{_names(scope, loops)} on line {min(_line(scope, one) for one in loops)}"
    orders = list(permutations(range(len(loops))))[1:]
    labels = (_names(scope, [loops[level] for level in order]) for order in orders)
    steps = (LoopStep(kind="reorder", at=at, numbers=order) for order in orders)
    yield subject, list(zip(labels, steps, strict=True))
    if any(one.is_tiles or one.most_trips for one in loops):
        return
    # Where a time loop forbids tiles, the loops inside it may still allow them.
    tiles = []
    for skipped in range(len(loops) - 1):
        sizes = [_USUAL_TILE] * (len(loops) - skipped)
        step = LoopStep(kind="tile", at=(*at, *[0] * skipped), numbers=sizes)
        tiles.append((_names(scope, loops[skipped:]), step))
    yield subject, tiles


def _names(scope: Scope, loops: Sequence[Sweep]) -> str:
    return ", ".join("tiles of " * one.is_tiles + loop_name(scope.model, one) for one in loops)


def _placed(scope: Scope, loop: Sweep) -> str:
    return f"{_names(scope, [loop])} on line {_line(scope, loop)}"


def _line(scope: Scope, loop: Sweep) -> int:
    return loop.loop.span.line if loop.loop else scope.line(loop)
