"""The result of `hotloop rules`. Scripts rely on these names: add to them, never rename."""

from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import Field

from hotloop.report.base import Record, Report

RulesAction = Literal["list", "show", "add", "remove", "test"]


class RuleReport(Record):
    id: str
    title: str
    topic: str
    origin: Literal["shipped", "user", "removed"]
    automatic: bool
    reason: str
    select: Sequence[str]
    before: str = ""
    after: str = ""
    recognisers: Mapping[str, Sequence[str]] = Field(default_factory=dict)
    """Each with the names of its transformers."""
    programs: Sequence[str] = Field(default_factory=list)
    """All that `--plugin` would run."""
    problems: Sequence[str] = Field(default_factory=list)
    """What `test` found."""
    advice: str | None = None
    """What it says on the metrics that `test` was given, if it fires."""
    gain: float | None = None


class RulesReport(Report):
    """The rules that an action concerned, as they are after it."""

    command: Literal["rules"] = "rules"
    action: RulesAction
    summary: str
    passed: bool = True
    """False if `test` found a problem."""
    store: str
    """The file of the user's own rules."""
    rules: Sequence[RuleReport] = Field(default_factory=list)
    notes: Sequence[str] = Field(default_factory=list)
