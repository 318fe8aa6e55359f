"""The result of `hotloop doctor`."""

from collections.abc import Sequence
from typing import Literal

from hotloop.report.base import Record, Report


class ToolReport(Record):
    name: str
    purpose: str
    found: str | None
    """What was found, or None where the tool is missing."""
    required: bool
    how_to_get: str


class DoctorReport(Report):
    """Which tools were found, and how to get the missing ones."""

    command: Literal["doctor"] = "doctor"
    ready: bool
    """Whether every required tool was found."""
    tools: Sequence[ToolReport]
