"""Holds the elements that a loop keeps updating in local variables, which become registers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from hotloop.analysis import sets
from hotloop.analysis.accesses import Access
from hotloop.analysis.bounds import Bounds
from hotloop.emit.loops.state import Pending, State
from hotloop.ir.code import Buffer, Code, Copy, Counter, Declare, For, Place
from hotloop.ir.index import Index, Zero
from hotloop.ir.variables import Storage


@dataclass(frozen=True)
class Held:
    memory: Place
    register: Place
    accesses: tuple[Access, ...]


def find_held(key: str, block: Mapping[str, int], state: State) -> list[Held]:
    """`state` is the one inside the loop over `key` and its full block."""
    uses = [(one, access) for one in state.pending.values() for access in one.action.accesses]
    places = [state.place_of(one, access) for one, access in uses]
    held = []
    for memory in dict.fromkeys(p for p, (_, a) in zip(places, uses, strict=True) if a.writes):
        if memory is None:
            continue
        same = [access for p, (_, access) in zip(places, uses, strict=True) if p == memory]
        others = [use for p, use in zip(places, uses, strict=True) if p != memory]
        points = _points(memory, key, block)
        if points is None or not _can_move(memory, same):
            continue
        rivals = (use for use in others if use[1].storage == same[0].storage)
        if not any(_may_touch(memory, *rival, block, state) for rival in rivals):
            buffer = Buffer(same[0].variable, "_reg", tuple(block[point] for point in points))
            held.append(Held(memory, Place(buffer, tuple(map(Index.of, points))), tuple(same)))
    return held


def _points(memory: Place, key: str, block: Mapping[str, int]) -> list[str] | None:
    """The unrolled keys that tell the elements apart, if the loop itself does not move them."""
    used = [index.keys & {key, *block} for index in memory.subscripts]
    if any(key in keys or len(keys) > 1 for keys in used):
        return None
    if not all(index.is_affine for index in memory.subscripts):
        return None
    return [point for point in block if {point} in used]


def _can_move(memory: Place, accesses: Sequence[Access]) -> bool:
    variable = accesses[0].variable
    if any(access.is_hidden for access in accesses) or not variable.is_addressable:
        return False
    if not memory.subscripts and variable.storage is Storage.PRIVATE:
        return False
    if variable.axes and any(
        not access.reference or not access.reference.span for access in accesses
    ):
        return False
    inner = {key for access in accesses for key in access.situation.inner_counters}
    fixed = not any(index.keys & inner for index in memory.subscripts)
    return fixed and any(access.is_exact for access in accesses)


def _may_touch(
    memory: Place, pending: Pending, access: Access, block: Mapping[str, int], state: State
) -> bool:
    other = state.place_of(pending, access)
    if other is None:
        return True
    elsewhere = {point: Index.of(f"{point}_other") for point in block}
    in_block = (
        condition
        for point, size in block.items()
        for condition in Bounds((Index(),), (Index.of(size - 1),)).conditions(f"{point}_other")
    )
    equal = (
        Zero(ours.substitute(elsewhere) - theirs)
        for ours, theirs in zip(memory.subscripts, other.subscripts, strict=True)
    )
    return sets.overlap(state.context, sets.holds(*in_block, *equal))


def using(held: Sequence[Held], state: State) -> State:
    places, elements = dict(state.places), list(state.elements)
    for one in held:
        for access in one.accesses:
            if not access.variable.axes:
                places[access.storage] = one.register
            elif access.reference:
                elements.append((access.reference, one.register))
    return replace(state, places=places, elements=tuple(elements))


def around(
    held: Sequence[Held], block: Mapping[Counter, int], loop: Sequence[Code], singly: bool
) -> list[Code]:
    """The loop, between the loads and the stores."""

    def copies(loading: bool) -> list[Code]:
        by_points: dict[tuple[Index, ...], list[Code]] = {}
        for one in held:
            ends = (one.register, one.memory) if loading else (one.memory, one.register)
            by_points.setdefault(one.register.subscripts, []).append(Copy(*ends))
        codes: list[Code] = []
        for points, body in by_points.items():
            for counter, size in reversed(list(block.items())):
                if Index.of(counter.key) not in points:
                    continue
                copy = unrolled(counter, size, body)
                # From single loads, gcc 12 mostly leaves some of a block's sums scalar.
                is_row = loading and len(points) > 1 and Index.of(counter.key) == points[-1]
                body = [
                    replace(copy, unrolled=False, vector=True) if is_row and not singly else copy
                ]
            codes += body
        return codes

    buffers = (one.register.storage for one in held)
    declarations = [Declare(buffer) for buffer in buffers if isinstance(buffer, Buffer)]
    return [*declarations, *copies(loading=True), *loop, *copies(loading=False)]


def unrolled(counter: Counter, size: int, body: Sequence[Code]) -> For:
    return For(counter, Index(), Index.of(size - 1), 1, tuple(body), unrolled=True)
