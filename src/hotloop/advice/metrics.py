"""What is known about a piece of code, one fact to a row."""

from dataclasses import dataclass
from typing import Literal

Source = Literal["formula", "simulated", "sampled", "estimated", "measured"]


@dataclass(frozen=True)
class Metric:
    """A figure that is unknown has no row."""

    name: str
    value: float | str
    source: Source
    variable: str = ""
    """The array that it is about, as the source spells it; empty for the code as a whole."""
