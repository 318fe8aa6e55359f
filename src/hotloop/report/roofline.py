"""Where a loop stands on a machine's roofline."""

from collections.abc import Sequence
from typing import Annotated

from hotloop.report.base import Figures, Origin

Estimated = Annotated[float | None, Origin.ESTIMATED]


class LimitReport(Figures):
    """What one roof or ceiling allows, were it the only one."""

    description: str
    level: str | None = None
    """None for arithmetic."""
    intensity: Estimated = None
    """Flops per byte at that level."""
    gflops: Estimated = None
    seconds: Estimated = None


class LiftReport(Figures):
    """What one change would gain at most."""

    description: str
    gain: Estimated = None
    then: str
    """The limit that binds afterwards."""


class RooflineReport(Figures):
    cores: int
    simd: bool
    fma: bool
    intensity: Estimated = None
    """Flops per byte of memory traffic."""
    gflops: Estimated = None
    """The most that the machine allows; so `seconds` is the least."""
    seconds: Estimated = None
    limits: Sequence[LimitReport] = ()
    """The binding one first."""
    lifts: Sequence[LiftReport] = ()
