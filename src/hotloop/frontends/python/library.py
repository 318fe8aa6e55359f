"""The functions of NumPy and of Python that are lowered. All others stay calls.

Each has the signature of its original, less the arguments that are not supported.
"""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from hotloop.frontends.python.arithmetic import (
    apply_ufunc,
    are_host_numbers,
    operate,
    store_result,
)
from hotloop.frontends.python.builder import Builder, dtype_of, is_python, kind_of, order_like
from hotloop.frontends.python.program import BOOL, FLOAT, ONE, ZERO, Apply, DType
from hotloop.frontends.python.reductions import as_view, dot, reduce
from hotloop.frontends.python.values import Scalar, UnsupportedError, Value, View, is_none
from hotloop.frontends.python.views import Slice, converted, reshaped, store, subscript, transposed
from hotloop.ir.index import Index, extreme

Lowering = Callable[..., Value]


def call_library(
    build: Builder, function: Any, operands: Sequence[Value], keywords: Mapping[str, Value]
) -> Value:
    name = getattr(function, "__name__", type(function).__name__)
    if _is_scalar_function(function) and are_host_numbers(build, operands) and not keywords:
        return build.prologue.call(function, operands)
    lowering = next((found for known, found in _FUNCTIONS.items() if known is function), None)
    if lowering is None and isinstance(function, np.ufunc):
        lowering = partial(_ufunc, function)
    return _call(build, name, lowering, operands, keywords)


def call_method(
    build: Builder, name: str, operands: Sequence[Value], keywords: Mapping[str, Value]
) -> Value:
    """The first operand is the array."""
    if name in ("reshape", "transpose") and len(operands) > 2:
        operands = [operands[0], tuple(operands[1:])]
    return _call(build, name, _METHODS.get(name), operands, keywords)


def _call(
    build: Builder,
    name: str,
    lowering: Lowering | None,
    operands: Sequence[Value],
    keywords: Mapping[str, Value],
) -> Value:
    if lowering is None:
        raise UnsupportedError(f"`{name}` stays a call")
    try:
        inspect.signature(lowering).bind(build, *operands, **keywords)
    except TypeError as error:
        raise UnsupportedError(f"`{name}` stays a call with these arguments") from error
    return lowering(build, *operands, **keywords)


def _is_scalar_function(function: object) -> bool:
    if any(function is known for known in (int, float, bool, min, max, round, pow)):
        return True
    if isinstance(function, type):
        return function.__module__ == "numpy" and issubclass(function, np.number)
    return getattr(function, "__self__", None) is math


def _ufunc(ufunc: np.ufunc, build: Builder, *operands: Value, out: Value | None = None) -> Value:
    if out is None and len(operands) == ufunc.nin + 1:
        operands, out = operands[:-1], operands[-1]
    if len(operands) != ufunc.nin:
        raise UnsupportedError(f"`{ufunc.__name__}` has the wrong number of operands")
    result = apply_ufunc(build, ufunc, operands)
    if out is None:
        return result
    store_result(build, as_view(out), result)
    return out


def _where(build: Builder, condition: Value, x: Value, y: Value, /) -> Value:
    kinds = [kind_of(x), kind_of(y)]
    dtype = np.result_type(*(kind() if isinstance(kind, type) else kind for kind in kinds))
    shape = build.broadcast([condition, x, y])
    test = build.element(condition, BOOL, len(shape))
    arms = (build.element(arm, dtype, len(shape)) for arm in (x, y))
    return as_view(build.result(Apply("where", (test, *arms), dtype), shape, [condition, x, y]))


def _clip(build: Builder, a: Value, low: Value, high: Value, /) -> Value:
    if is_none(low) or is_none(high):
        ufunc, bound = (np.minimum, high) if is_none(low) else (np.maximum, low)
        return apply_ufunc(build, ufunc, [as_view(a), bound])
    if dtype_of(a).kind == "f":
        clip = np._core.umath.clip  # type: ignore[attr-defined]
        return apply_ufunc(build, clip, [as_view(a), low, high])
    if any(kind_of(bound) is not int and kind_of(bound) != kind_of(a) for bound in (low, high)):
        raise UnsupportedError("the bounds of `clip` have other types than the array")
    return apply_ufunc(build, np.minimum, [apply_ufunc(build, np.maximum, [as_view(a), low]), high])


def _axes(build: Builder, value: Value | None, rank: int) -> list[int]:
    if value is None or is_none(value):
        return list(range(rank))
    axes = [build.prologue.pin(build.index(item)) for item in _items(value)]
    if not all(-rank <= n < rank for n in axes) or len({n % rank for n in axes}) < len(axes):
        raise UnsupportedError("an axis is out of range, or repeated")
    return [n % rank for n in axes]


def _items(value: Value) -> tuple[Value, ...]:
    return value if isinstance(value, tuple) else (value,)


def _reduction(
    name: str, build: Builder, a: Value, axis: Value | None = None, *, keepdims: Value = ZERO
) -> Value:
    view = as_view(a)
    axes = _axes(build, axis, len(view.shape))
    return reduce(build, name, view, axes, bool(build.prologue.pin(keepdims)))


def _transpose(build: Builder, a: Value, axes: Value | None = None) -> Value:
    view = as_view(a)
    order = _axes(build, axes, len(view.shape))
    if len(order) != len(view.shape):
        raise UnsupportedError("a transpose leaves out an axis")
    return transposed(view, order[::-1] if axes is None or is_none(axes) else order)


def _swapaxes(build: Builder, a: Value, axis1: Value, axis2: Value) -> Value:
    order = list(range(len(as_view(a).shape)))
    one, other = _axes(build, (axis1, axis2), len(order))
    order[one], order[other] = other, one
    return transposed(as_view(a), order)


def _flip(build: Builder, m: Value, axis: Value | None = None) -> Value:
    rank = len(as_view(m).shape)
    axes = _axes(build, axis, rank)
    key = [Slice(step=-ONE if n in axes else None) for n in range(rank)]
    return as_view(subscript(build, as_view(m), key))


def _reshape(build: Builder, a: Value, shape: Value, /) -> Value:
    return reshaped(build, as_view(a), [build.index(item) for item in _items(shape)])


def _outer(build: Builder, a: Value, b: Value) -> Value:
    if len(as_view(a).shape) != 1 or len(as_view(b).shape) != 1:
        raise UnsupportedError("`outer` would flatten its operands")
    column = reshaped(build, as_view(a), [as_view(a).shape[0], ONE])
    return apply_ufunc(build, np.multiply, [column, b])


def _dtype(build: Builder, value: Value | None, default: DType) -> DType:
    if value is None or is_none(value):
        return default
    try:
        dtype: DType = np.dtype(build.prologue.pin(value))
    except TypeError as error:
        raise UnsupportedError("a type is not understood") from error
    return dtype


def _filled(fill: Index | None, build: Builder, shape: Value, dtype: Value | None = None) -> Value:
    if fill == ZERO and not build.loop_depth:
        raise UnsupportedError("`zeros` stays a call, because it touches no memory")
    extents = tuple(build.index(item) for item in _items(shape))
    for extent in extents:
        build.require_ordered(ZERO, extent)
    view = build.allocate(extents, _dtype(build, dtype, FLOAT))
    if fill is not None:
        store(build, view, fill)
    return view


def _like(fill: Value | None, build: Builder, a: Value, /, dtype: Value | None = None) -> View:
    shape = as_view(a).shape
    view = build.allocate(shape, _dtype(build, dtype, dtype_of(a)), order_like([a], shape))
    if fill is not None:
        store(build, view, fill)
    return view


def _astype(build: Builder, a: Value, dtype: Value) -> Value:
    return _like(a, build, a, dtype)


def _copy_in_c_order(build: Builder, a: Value) -> Value:
    view = as_view(a)
    return build.result(converted(build, view, view.load, len(view.shape)), view.shape, ())


def _len(build: Builder, a: Value, /) -> Value:
    return Index.of(len(a)) if isinstance(a, tuple) else as_view(a).shape[0]


def _extreme(kind: Literal["min", "max"], build: Builder, a: Value, b: Value, /) -> Value:
    """Python's, which returns one of its operands: the first, unless the second beats it."""
    if isinstance(a, Index) and isinstance(b, Index):
        return extreme(kind, [build.index(a), build.index(b)])
    dtype = dtype_of(a)
    is_mixed = dtype != dtype_of(b) or is_python(a) != is_python(b) or kind_of(a) is int
    if is_mixed or isinstance(a, View) or isinstance(b, View):
        raise UnsupportedError(f"the type of `{kind}` depends on which operand wins")
    first, second = build.element(a, dtype), build.element(b, dtype)
    beats = Apply("less" if kind == "min" else "greater", (second, first), BOOL)
    return Scalar(build.variable(Apply("where", (beats, second, first), dtype)), is_python(a))


def _float(build: Builder, a: Value, /) -> Value:
    if isinstance(a, View):
        raise UnsupportedError("`float` is given an array")
    return Scalar(build.variable(build.element(a, FLOAT)), is_python=True)


_REDUCTIONS = ("sum", "prod", "max", "min", "mean", "var", "std", "any", "all")
_METHODS: dict[str, Lowering] = {
    **{name: partial(_reduction, name) for name in _REDUCTIONS},
    "astype": _astype,
    "clip": _clip,
    "copy": _copy_in_c_order,
    "dot": dot,
    "reshape": _reshape,
    "swapaxes": _swapaxes,
    "transpose": _transpose,
}
_FUNCTIONS: dict[object, Lowering] = {
    **{getattr(np, name): lowering for name, lowering in _METHODS.items() if name != "astype"},
    np.amax: _METHODS["max"],
    np.amin: _METHODS["min"],
    np.copy: lambda build, a: _like(a, build, a),
    np.empty: partial(_filled, None),
    np.ndarray: partial(_filled, None),
    np.zeros: partial(_filled, ZERO),
    np.ones: partial(_filled, ONE),
    np.empty_like: partial(_like, None),
    np.zeros_like: partial(_like, ZERO),
    np.ones_like: partial(_like, ONE),
    np.flip: _flip,
    np.matmul: dot,
    np.outer: _outer,
    np.where: _where,
    abs: lambda build, a, /: operate(build, abs, [a]),
    float: _float,
    len: _len,
    max: partial(_extreme, "max"),
    min: partial(_extreme, "min"),
}
