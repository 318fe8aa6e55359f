"""Collects the steps of an array program. Each operation gets a temporary, as in NumPy."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np

from hotloop.frontends.python.program import (
    BOOL,
    FLOAT,
    INT,
    LARGEST_SYMBOL,
    ONE,
    Allocate,
    Assign,
    DType,
    Element,
    Integer,
    Load,
    Require,
    Shape,
    Step,
    Storage,
    axis,
    cast,
    literal,
    moved,
    named_axes,
)
from hotloop.frontends.python.prologue import Prologue
from hotloop.frontends.python.values import (
    Host,
    Scalar,
    UnsupportedError,
    Value,
    View,
    is_number,
    is_supported,
)
from hotloop.ir.index import Index, NonNegative, Zero

Kind = DType | type[int] | type[float]
"""A type as `ufunc.resolve_dtypes` takes it."""


class Builder:
    def __init__(self, prologue: Prologue, reassociate: bool) -> None:
        self.prologue = prologue
        self.reassociate = reassociate
        self.steps: list[Step] = []
        self.loop_depth = 0
        self.names_made = 0

    def name(self, prefix: str) -> str:
        self.names_made += 1
        return f"{prefix}{self.names_made}"

    @contextmanager
    def block(self, steps: list[Step] | None = None) -> Iterator[list[Step]]:
        """Steps go to this list, or to a new one, for a while."""
        outer, self.steps = self.steps, [] if steps is None else steps
        try:
            yield self.steps
        finally:
            self.steps = outer

    def require_ordered(self, *indices: Index) -> None:
        for low, high in pairwise(indices):
            gap = high - low
            if gap.terms:
                self.steps.append(Require(NonNegative(gap)))
            elif gap.constant < 0:
                raise UnsupportedError("an index or a number is out of range")

    def require_equal(self, one: Index, other: Index) -> None:
        if (one - other).terms:
            self.steps.append(Require(Zero(one - other)))
        elif one != other:
            raise UnsupportedError("the shapes do not match")

    def allocate(self, shape: Shape, dtype: DType, order: Sequence[int] | None = None) -> View:
        if not is_supported(dtype) or not shape:
            raise UnsupportedError(f"a result has {len(shape)} axes and the type {dtype}")
        axes = range(len(shape)) if order is None else order
        units_first = tuple(sorted(axes, key=lambda n: shape[n] != ONE))
        storage = Storage(self.name("t"), dtype, shape, units_first)
        self.steps.append(Allocate(storage))
        return View.of(storage)

    def variable(self, element: Element) -> Load:
        variable = Load(Storage(self.name("v"), element.dtype))
        self.steps.append(Assign(variable, (), element))
        return variable

    def result(self, element: Element, shape: Shape, like: Sequence[Value]) -> View | Scalar:
        """A new array, laid out as NumPy would for these operands, or a scalar."""
        if not shape:
            return Scalar(self.variable(element))
        view = self.allocate(shape, element.dtype, order_like(like, shape))
        self.steps.append(Assign(view.load, shape, element))
        return view

    def broadcast(self, values: Sequence[Value]) -> Shape:
        shapes = [value.shape for value in values if isinstance(value, View)]
        shape = [ONE] * max(map(len, shapes), default=0)
        for other in shapes:
            for n, extent in enumerate(other, len(shape) - len(other)):
                if shape[n] == ONE:
                    shape[n] = extent
                elif extent != ONE:
                    self.require_equal(shape[n], extent)
        return tuple(shape)

    def element(self, value: Value, dtype: DType, rank: int = 0) -> Element:
        """The value as an operand of that type, in an assignment with `rank` axes."""
        match value:
            case View(load, shape):
                return cast(moved(load, [axis(n) for n in range(rank - len(shape), rank)]), dtype)
            case Scalar(element):
                return cast(element, dtype)
            case Index():
                return self._integer(value, dtype)
            case Host(example) if is_number(example):
                if value.is_constant:
                    return cast(literal(example, np.dtype(type(example))), dtype)
                return cast(self.prologue.scalar(value), dtype)
        raise UnsupportedError(_not_a_number(value))

    def index(self, value: Value) -> Index:
        if isinstance(value, Host) and isinstance(value.example, np.integer):
            value = self.prologue.call(int, [value])
        if not isinstance(value, Index):
            raise UnsupportedError("an index or a bound depends on array elements, or is no int")
        if abs(value.constant) > LARGEST_SYMBOL:
            raise UnsupportedError("an index or a bound is too large")
        return value

    def _integer(self, index: Index, dtype: DType) -> Element:
        if dtype.kind in "iu":
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
            if index.terms:
                low, high = max(low, -(2**62)), min(high, 2**62)
            self.require_ordered(Index.of(low), index, Index.of(high))
            if not index.terms:
                return literal(index.constant, dtype)
        element = Integer(self.index(index))
        return cast(cast(element, FLOAT) if dtype.kind == "f" else element, dtype)


def kind_of(value: Value) -> Kind:
    match value:
        case View(load):
            return load.dtype
        case Scalar(element, is_python):
            is_weak = is_python and element.dtype != BOOL
            return (float if element.dtype == FLOAT else int) if is_weak else element.dtype
        case Index():
            return int
        case Host(example) if is_number(example):
            return float if type(example) is float else np.dtype(type(example))
    raise UnsupportedError(_not_a_number(value))


def dtype_of(value: Value) -> DType:
    kind = kind_of(value)
    return INT if kind is int else np.dtype(kind)


def is_python(value: Value) -> bool:
    if isinstance(value, Host):
        return type(value.example) in (bool, float)
    return isinstance(value, Index) or (isinstance(value, Scalar) and value.is_python)


def order_like(values: Sequence[Value], shape: Shape) -> list[int]:
    """The order of a result's axes in memory. NumPy is asked, with small arrays."""
    views = [value for value in values if isinstance(value, View)]
    orders = [named_axes(view.load, len(view.shape)) for view in views]
    if all(order == sorted(order) for order in orders):
        return list(range(len(shape)))
    operands: list[Any] = [*map(_sample, views, orders), None]
    strides = np.nditer(operands).operands[-1].strides
    return sorted(range(len(shape)), key=lambda n: -strides[n])


def _sample(view: View, order: list[int]) -> np.ndarray[Any, Any]:
    axes = range(len(view.shape))
    shape = [2 if n in order else 1 for n in axes]
    strides = [2 ** order[::-1].index(n) if n in order else 0 for n in axes]
    return np.ndarray(shape, BOOL, bytes(2 ** len(order)), 0, strides)


def _not_a_number(value: Value) -> str:
    name = type(value.example if isinstance(value, Host) else value).__name__
    return f"an operand has the type {name}"
