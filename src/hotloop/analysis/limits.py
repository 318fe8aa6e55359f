"""Ends work with isl that takes too long, and makes a refusal of it."""

import threading
from collections.abc import Callable
from typing import TypeVar

import islpy as isl

from hotloop.analysis.alarm import isl_alarm
from hotloop.ir.source import Refusal

T = TypeVar("T")

OPERATION_LIMIT = 20_000_000
"""isl's steps for one task. Counting steps, not seconds, gives the same answer on any machine."""
TIME_LIMIT_S = 10.0
"""Of CPU time, for the few tasks whose steps grow ever slower."""
_TOO_INTRICATE = "its bounds and subscripts are too intricate to analyse in time"
_ONE_AT_A_TIME = threading.RLock()
"""All threads share isl's count."""


class TooIntricateError(ArithmeticError):
    """Past a limit of our own. `within_limit` makes a refusal of it, and of any message."""


def within_limit(task: Callable[[], T], line: int, share: float = 1) -> T | Refusal:
    """All work with isl goes through here. A task inside another one shares the other's limits."""
    try:
        with _ONE_AT_A_TIME:
            return task() if isl.DEFAULT_CONTEXT.get_max_operations() else _limited(task, share)
    except TooIntricateError as error:
        return Refusal(str(error) or _TOO_INTRICATE, line)


def _limited(task: Callable[[], T], share: float) -> T:
    context = isl.DEFAULT_CONTEXT
    with isl_alarm(TIME_LIMIT_S * share):
        context.set_max_operations(int(OPERATION_LIMIT * share))
        context.reset_operations()
        try:
            result = task()
            if not _is_exhausted():  # Else isl may have passed over a failure of its own.
                return result
        except Exception:  # islpy also gives None for a string that isl could not print.
            if not _is_exhausted():
                raise
        finally:
            context.set_max_operations(0)
    raise TooIntricateError


def _is_exhausted() -> bool:
    """The message cannot tell: running out while reading a set is reported as a syntax error."""
    try:
        isl.Set("{ [x] : x > 0 }")
    except isl.Error:
        return True
    return False
