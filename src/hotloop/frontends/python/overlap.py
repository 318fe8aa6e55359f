"""Makes each assignment safe to run element by element, though it reads the array it writes.

    a[1:-1] = a[:-2] + a[2:]        for r in range(n + 1):
                                        if r < n:  rows[r % 2] = a[r] + a[r + 2]
                                        if r >= 1: a[r] = rows[(r - 1) % 2]

Where the rows that are read do not keep a fixed distance, the whole result is buffered.
"""

from hotloop.frontends.python.builder import Builder
from hotloop.frontends.python.program import (
    ONE,
    ZERO,
    Assign,
    Branch,
    Load,
    Repeat,
    Shape,
    Step,
    all_axes,
    axis_key,
    element_at,
    loads,
    map_blocks,
    moved,
    named_axes,
)
from hotloop.ir.index import Index, NonNegative

_MOST_ROWS = 16


def without_overlap(build: Builder, block: tuple[Step, ...]) -> tuple[Step, ...]:
    with build.block() as steps:
        for step in block:
            if isinstance(step, Assign) and (conflicts := _conflicts(step)):
                _buffer(build, step, conflicts)
            else:
                steps.append(map_blocks(step, lambda inner: without_overlap(build, inner)))
    return tuple(steps)


def _conflicts(step: Assign) -> list[Load]:
    if all(extent == ONE for extent in step.extents):
        return []
    same = [load for load in loads(step.value) if load.storage is step.target.storage]
    return [load for load in same if load != step.target and not _is_apart(load, step)]


def _is_apart(load: Load, step: Assign) -> bool:
    for read, written in zip(load.subscripts, step.target.subscripts, strict=True):
        one, other = _range(read, step.extents), _range(written, step.extents)
        if any(
            not gap.terms and gap.constant > 0 for gap in (one[0] - other[1], other[0] - one[1])
        ):
            return True
    return False


def _range(index: Index, extents: Shape) -> tuple[Index, Index]:
    lows, highs = {}, {}
    for n, extent in enumerate(extents):
        key, ends = axis_key(n), (ZERO, extent - 1)
        lows[key], highs[key] = ends if index.factor(key) > 0 else ends[::-1]
    return index.substitute(lows), index.substitute(highs)


def _lag(target: Load, conflicts: list[Load], outer: int) -> int | None:
    """How many rows later a row is read for the last time."""
    key = axis_key(outer)
    place = next(n for n, index in enumerate(target.subscripts) if index.factor(key))
    direction = target.subscripts[place].factor(key)
    distances = [target.subscripts[place] - load.subscripts[place] for load in conflicts]
    if abs(direction) != 1 or any(distance.terms for distance in distances):
        return None
    return max(0, *(distance.constant * direction for distance in distances))


def _buffer(build: Builder, step: Assign, conflicts: list[Load]) -> None:
    extents, dtype = step.extents, step.target.dtype
    moving = named_axes(step.target, len(extents))
    order = [*(n for n in range(len(extents)) if n not in moving), *moving]
    outer = moving[0]
    lag = _lag(step.target, conflicts, outer) if len(moving) > 1 else None
    if lag is None or lag >= _MOST_ROWS:
        whole = build.allocate(extents, dtype, order).load
        build.steps += [Assign(whole, extents, step.value), Assign(step.target, extents, whole)]
        return

    def with_outer(items: Shape, item: Index) -> Shape:
        return (*items[:outer], item, *items[outer + 1 :])

    def ring_row(number: Index) -> Load:
        return moved(ring, with_outer(axes, number - number // (lag + 1) * (lag + 1)))

    ring = build.allocate(with_outer(extents, Index.of(lag + 1)), dtype, order).load
    axes, one_row, counter = all_axes(extents), with_outer(extents, ONE), build.name("i")
    row = Index.of(counter)
    compute = Assign(ring_row(row), one_row, element_at(step.value, with_outer(axes, row)))
    write = Assign(moved(step.target, with_outer(axes, row - lag)), one_row, ring_row(row - lag))
    body = (
        Branch(NonNegative(extents[outer] - 1 - row), (compute,)),
        Branch(NonNegative(row - lag), (write,)),
    )
    build.steps.append(Repeat(counter, ZERO, extents[outer] + lag, 1, body))
