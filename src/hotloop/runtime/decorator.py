"""`hotloop.compiled`."""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast, overload

import numpy as np

from hotloop.errors import InputError
from hotloop.runtime.plans import Schedule, explanation, plan_of

_Function = TypeVar("_Function", bound=Callable[..., Any])


@overload
def compiled(
    function: _Function, /, *, reassociate: bool = False, threads: int | None = None
) -> _Function: ...
@overload
def compiled(
    *, reassociate: bool = False, threads: int | None = None
) -> Callable[[_Function], _Function]: ...
def compiled(
    function: Callable[..., Any] | None = None,
    /,
    *,
    reassociate: bool = False,
    threads: int | None = None,
) -> Callable[..., Any]:
    """Runs a NumPy function as fused loops, with the same results.

    What cannot be compiled runs as NumPy. After a call, the function's `explain()` returns a text
    that says what was fused, and why the rest was not.

    `reassociate` allows sums and other reductions of floats to run in another order. `threads`
    defaults to `OMP_NUM_THREADS`, or else to the usable cores.
    """
    if threads is not None and (type(threads) is not int or not 1 <= threads <= 4096):
        raise InputError(f"threads must be a whole number from 1 to 4096, not {threads!r}")
    if function is None:
        return functools.partial(compiled, reassociate=reassociate, threads=threads)
    if not isinstance(function, FunctionType):
        raise InputError(
            f"`compiled` takes a Python function, not a {type(function).__name__}; "
            "put it directly above the `def`, and give its options by name"
        )
    original, schedule = function, Schedule(bool(reassociate), threads)

    @functools.wraps(original)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        signature = tuple(map(_kind, (*arguments, *keywords.values())))
        return plan_of(original, schedule).bind(original, signature)(*arguments, **keywords)

    cast(Any, wrapper).explain = lambda: explanation(plan_of(original, schedule))
    return wrapper


def _kind(argument: object) -> object:
    return (argument.dtype, argument.ndim) if type(argument) is np.ndarray else type(argument)
