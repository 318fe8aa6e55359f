"""Keeps a fault of ours in one loop, or one view, from ending the rest of the work."""

import logging
from collections.abc import Callable
from typing import TypeVar

from hotloop.errors import HotloopError, is_out_of_room
from hotloop.ir.source import Refusal

T = TypeVar("T")

_log = logging.getLogger(__name__)


def contained(task: Callable[[], T], line: int) -> T | Refusal:
    try:
        return task()
    except Exception as error:
        if isinstance(error, HotloopError) or is_out_of_room(error):
            raise
        _log.debug("A fault in the work on the loop at line %d", line, exc_info=True)
        reason = f"hotloop itself failed on it ({type(error).__name__})"
        return Refusal(reason, line, "run with --debug, and report the traceback")
