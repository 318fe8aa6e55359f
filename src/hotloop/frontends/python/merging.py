"""Where two paths meet, a name must stand for one thing: the same value, or a scalar variable."""

from collections.abc import Callable
from typing import TypeAlias

from hotloop.frontends.python.builder import Builder, dtype_of, is_python
from hotloop.frontends.python.program import Assign, Branch, DType, Element, Load, Step, Storage
from hotloop.frontends.python.values import (
    Host,
    Scalar,
    Unknown,
    UnsupportedError,
    Value,
    is_number,
)
from hotloop.ir.index import Condition, Index

Test: TypeAlias = bool | Condition | Element
Arm: TypeAlias = tuple[list[Step], Value]


def scalar_type(value: Value) -> tuple[DType, bool] | None:
    """None unless a variable of the kernel can hold the value."""
    is_small = isinstance(value, Index) and not value.terms and 0 <= value.constant <= 127
    is_host_number = isinstance(value, Host) and is_number(value.example)
    if is_small or is_host_number or isinstance(value, Scalar):
        return dtype_of(value), is_python(value)
    return None


def merge(build: Builder, one: Arm, other: Arm) -> Value:
    if one[1] == other[1]:
        return one[1]
    kind = scalar_type(one[1])
    if kind is None or kind != scalar_type(other[1]):
        return Unknown("is another array, index or type in each branch")
    variable = Load(Storage(build.name("v"), kind[0]))
    for steps, value in (one, other):
        with build.block(steps):
            steps.append(Assign(variable, (), build.element(value, kind[0])))
    return Scalar(variable, kind[1])


def choose(
    build: Builder, test: Test, then: Callable[[], Value], otherwise: Callable[[], Value]
) -> Value:
    if isinstance(test, bool):
        return then() if test else otherwise()
    arms: list[Arm] = []
    for lower in (then, otherwise):
        with build.block() as steps:
            arms.append((steps, lower()))
    value = merge(build, *arms)
    if isinstance(value, Unknown):
        raise UnsupportedError(f"a result {value.reason}")
    build.steps.append(Branch(test, tuple(arms[0][0]), tuple(arms[1][0])))
    return value
