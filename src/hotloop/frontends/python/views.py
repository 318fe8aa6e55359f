"""Subscripts, transposes and stores. A view costs nothing: it only changes the subscripts."""

from collections.abc import Sequence
from dataclasses import dataclass

from hotloop.frontends.python.builder import Builder, dtype_of, kind_of
from hotloop.frontends.python.program import (
    BOOL,
    ONE,
    ZERO,
    Apply,
    Assign,
    Element,
    Load,
    all_axes,
    axis,
    axis_key,
    moved,
)
from hotloop.frontends.python.values import Host, UnsupportedError, Value, View, is_none
from hotloop.ir.index import Index


@dataclass(frozen=True)
class Slice:
    start: Value | None = None
    stop: Value | None = None
    step: Value | None = None


Key = Sequence[Value | Slice]


def subscript(build: Builder, view: View, key: Key) -> View | Load:
    """Basic indexing. Bounds that NumPy would clip, and indices that it would refuse, are
    left to NumPy when they occur."""
    places: list[Index] = []
    shape: list[Index] = []
    for part in _spelt_out(key, len(view.shape)):
        if not isinstance(part, Slice) and is_none(part):
            shape.append(ONE)
            continue
        extent = view.shape[len(places)]
        if isinstance(part, Slice):
            first, step, length = _slice(build, part, extent)
            places.append(first if length == ONE else first + axis(len(shape)) * step)
            shape.append(length)
        else:
            place = _from_start(build, part, extent)
            build.require_ordered(ZERO, place, extent - 1)
            places.append(place)
    load = moved(view.load, places)
    return View(load, tuple(shape)) if shape else load


def transposed(view: View, order: Sequence[int]) -> View:
    places = [axis(order.index(n)) for n in range(len(order))]
    return View(moved(view.load, places), tuple(view.shape[n] for n in order))


def store(build: Builder, target: View | Load, value: Value) -> None:
    load, shape = (target.load, target.shape) if isinstance(target, View) else (target, ())
    if isinstance(value, View):
        if len(value.shape) > len(shape):
            raise UnsupportedError("the value has more axes than its target")
        for extent, room in zip(reversed(value.shape), reversed(shape), strict=False):
            if extent != ONE:
                build.require_equal(room, extent)
        # NumPy copies such a source element by element, so the result depends on its order.
        is_within = len(shape) == 1 and value.load.storage is load.storage
        if is_within and _steps(value.load) != _steps(load):
            raise UnsupportedError("a vector is copied within its array, with another stride")
    build.steps.append(Assign(load, shape, converted(build, value, load, len(shape))))


def store_where(build: Builder, target: View, mask: View, value: Value) -> None:
    """`target[mask] = value`, for a scalar value."""
    if isinstance(value, View) or len(mask.shape) != len(target.shape):
        raise UnsupportedError("a mask selects elements for an array of values, or whole rows")
    if mask.load.storage is target.load.storage:
        raise UnsupportedError("an array is masked by itself")
    for one, other in zip(mask.shape, target.shape, strict=True):
        build.require_equal(one, other)
    operands = (mask.load, converted(build, value, target.load, 0), target.load)
    element = Apply("where", operands, target.load.dtype)
    build.steps.append(Assign(target.load, target.shape, element))


def is_mask(part: Value | Slice) -> bool:
    return isinstance(part, View) and part.load.dtype == BOOL


def converted(build: Builder, value: Value, target: Load, rank: int) -> Element:
    source, wanted = dtype_of(value), target.dtype
    if wanted.kind in "iu" and kind_of(value) is not int:
        narrows = source.kind in "iu" and source != wanted and not isinstance(value, View)
        is_safe = source.itemsize < wanted.itemsize and (source.kind, wanted.kind) != ("i", "u")
        if source.kind == "f" or (narrows and not is_safe):
            raise UnsupportedError(f"a conversion from {source} to {wanted} may be out of range")
    return build.element(value, wanted, rank)


def reshaped(build: Builder, view: View, shape: Sequence[Index]) -> View:
    """Only adds and drops axes of length 1. NumPy makes other reshapes, between two kernels."""
    old = [n for n, extent in enumerate(view.shape) if extent != ONE]
    new = [n for n, extent in enumerate(shape) if extent != ONE]
    if len(old) != len(new) or not shape:
        raise UnsupportedError("a reshape splits or joins axes")
    extents = list(shape)
    if extents.count(-ONE) == 1:
        at = extents.index(-ONE)
        extents[at] = view.shape[old[new.index(at)]]
        for extent in extents:
            build.require_ordered(ONE, extent)
    places = list(all_axes(view.shape))
    for before, after in zip(old, new, strict=True):
        build.require_equal(view.shape[before], extents[after])
        places[before] = axis(after)
    return View(moved(view.load, places), tuple(extents))


def _steps(load: Load) -> list[int]:
    return [index.factor(axis_key(0)) for index in load.subscripts]


def _spelt_out(key: Key, rank: int) -> list[Value | Slice]:
    dots = [n for n, part in enumerate(key) if isinstance(part, Host) and part.example is ...]
    named = sum(isinstance(part, Slice) or not is_none(part) for part in key) - len(dots)
    if named > rank or len(dots) > 1:
        raise UnsupportedError("there are too many indices")
    if dots and named == rank and not any(isinstance(part, Slice) for part in key):
        raise UnsupportedError("a view has no axes")
    at = dots[0] if dots else len(key)
    return [*key[:at], *[Slice()] * (rank - named), *key[at + 1 :]]


def _from_start(build: Builder, value: Value, extent: Index) -> Index:
    """Counts from the end where the index is negative now, and requires that it stays so."""
    index = build.index(value)
    is_known = build.prologue.knows(index)
    if not (is_known and build.prologue.example(index) < 0):
        return index
    build.require_ordered(index, -ONE)
    return index + extent


def _slice(build: Builder, part: Slice, extent: Index) -> tuple[Index, int, Index]:
    """The first place, the step and the length."""
    start, stop, stride = (
        None if bound is None or is_none(bound) else bound
        for bound in (part.start, part.stop, part.step)
    )
    step = 1 if stride is None else build.prologue.pin(build.index(stride))
    if not 0 < abs(step) <= 256:
        raise UnsupportedError(f"a slice has the step {step}")
    first, end = (ZERO, extent) if step > 0 else (extent - 1, -ONE)
    if start is not None:
        first = _from_start(build, start, extent)
        build.require_ordered(ZERO, first)
    if stop is not None:
        end = _from_start(build, stop, extent)
        build.require_ordered(ZERO, end)
    low, high = (first, end) if step > 0 else (end + 1, first + 1)
    if start is not None or stop is not None:
        build.require_ordered(low, high, extent)
    return first, step, (high - low + (abs(step) - 1)) // abs(step)
