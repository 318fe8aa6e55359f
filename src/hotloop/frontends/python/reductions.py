"""Sums, extremes, means and short products. On floats, all of them need `reassociate`."""

import operator
from collections.abc import Sequence

import numpy as np

from hotloop.frontends.python.arithmetic import apply_ufunc, operate
from hotloop.frontends.python.builder import Builder, order_like
from hotloop.frontends.python.program import (
    BOOL,
    FLOAT,
    ONE,
    Assign,
    DType,
    Load,
    Storage,
    axis,
    cast,
    moved,
)
from hotloop.frontends.python.values import Scalar, UnsupportedError, Value, View


def reduce(build: Builder, name: str, view: View, axes: Sequence[int], keepdims: bool) -> Value:
    """`name` is that of the NumPy function."""
    source = view.load.dtype
    match name:
        case "sum" | "prod":
            dtype = np.add.resolve_dtypes((None, source, None), reduction=True)[-1]
            return _fold(build, "add" if name == "sum" else "multiply", view, axes, keepdims, dtype)
        case "any" | "all":
            fold = "logical_or" if name == "any" else "logical_and"
            return _fold(build, fold, view, axes, keepdims, BOOL)
    for n in axes:
        build.require_ordered(ONE, view.shape[n])
    if name in ("max", "min"):
        return _fold(build, f"{name}imum", view, axes, keepdims, source)
    if name == "mean":
        count: Value = ONE
        for n in axes:
            count = operate(build, operator.mul, [count, view.shape[n]])
        total = _fold(build, "add", view, axes, keepdims, source if source.kind == "f" else FLOAT)
        return apply_ufunc(build, np.divide, [total, count])
    mean = reduce(build, "mean", view, axes, keepdims=len(axes) < len(view.shape))
    squares = apply_ufunc(build, np.square, [apply_ufunc(build, np.subtract, [view, mean])])
    variance = reduce(build, "mean", as_view(squares), axes, keepdims)
    return variance if name == "var" else apply_ufunc(build, np.sqrt, [variance])


def dot(build: Builder, left: Value, right: Value) -> Value:
    """Inside a loop, a call to BLAS for two vectors costs more than their product."""
    vectors = [value for value in (left, right) if isinstance(value, View)]
    if [len(vector.shape) for vector in vectors] != [1, 1] or not build.loop_depth:
        raise UnsupportedError("a matrix product stays a call")
    build.require_equal(vectors[0].shape[0], vectors[1].shape[0])
    products = as_view(apply_ufunc(build, np.multiply, vectors))
    return _fold(build, "add", products, [0], False, products.load.dtype)


def as_view(value: object) -> View:
    if not isinstance(value, View):
        raise UnsupportedError("an array is expected")
    return value


def _fold(
    build: Builder, fold: str, view: View, axes: Sequence[int], keepdims: bool, dtype: DType
) -> Value:
    # Even a maximum depends on the order, in the sign of a zero.
    if dtype.kind == "f" and not build.reassociate:
        raise UnsupportedError("reordering a reduction of floats needs reassociate=True")
    if dtype == BOOL:
        fold = "logical_or" if fold in ("add", "maximum", "logical_or") else "logical_and"
    kept = [n for n in range(len(view.shape)) if keepdims or n not in axes]
    value = cast(view.load, dtype)
    if not kept:
        total = Load(Storage(build.name("v"), dtype))
        build.steps.append(Assign(total, view.shape, value, fold))
        return Scalar(total)
    shape = tuple(ONE if n in axes else view.shape[n] for n in kept)
    order = [kept.index(n) for n in order_like([view], view.shape) if n in kept]
    result = build.allocate(shape, dtype, order)
    target = moved(result.load, [axis(n) for n in kept])
    build.steps.append(Assign(target, view.shape, value, fold))
    return result
