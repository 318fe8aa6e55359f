"""The result of `hotloop profile`. Scripts rely on these names: add to them, never rename."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from pydantic import Field

from hotloop.report.base import Figures, Origin, Report
from hotloop.report.machine import MachineReport
from hotloop.report.mpi import MpiReport, Sampled
from hotloop.report.optimize import Counted, Measured, Target

Estimated = Annotated[float | None, Origin.ESTIMATED]


class Measurable(Figures):
    """Holds all that the rules saw, by the names that their queries use."""

    metrics: Mapping[str, float | str] = Field(default_factory=dict)
    metric_sources: Mapping[str, Origin] = Field(default_factory=dict)


class Recommendation(Figures):
    id: str
    """A rewrite's own name, such as `interchange` or `tile`, where `optimize` has one."""
    title: str
    """What to do, in one line."""
    reason: str
    """Why, for this code."""
    line: int | None = None
    """Where, if that is further inside than the loop's first line."""
    variables: Sequence[str] = Field(default_factory=list)
    before: str = ""
    after: str = ""
    """With `before`, a general example."""
    automatic: bool = False
    """Whether `hotloop optimize` can do it."""
    gain: Estimated = None
    """The part of this code's time that it may save, from 0 to 1."""


class VariableReport(Measurable):
    name: str


class CodeReport(Measurable):
    """An outermost loop nest of a function, or a function."""

    file: str
    line: int
    last_line: int
    function: str
    time_share: Sampled = None
    """From 0 to 1. A loop's is without the loops of its callees, a function's without callees."""
    seconds: Sampled = None
    variables: Sequence[VariableReport] = Field(default_factory=list)
    recommendations: Sequence[Recommendation] = Field(default_factory=list)
    """The best first."""


class ProfileReport(Report, Measurable):
    """Where the time goes, why, and what to do about it. The costliest code comes first."""

    command: Literal["profile"] = "profile"
    target: Target
    threshold: float = 0.01
    wall_s: Measured = None
    samples: Counted = None
    loops: Sequence[CodeReport] = Field(default_factory=list)
    functions: Sequence[CodeReport] = Field(default_factory=list)
    warnings: Sequence[str] = Field(default_factory=list)
    """Why the run may not represent real use."""
    notes: Sequence[str] = Field(default_factory=list)
    mpi: MpiReport | None = None
    machine: MachineReport | None = None
