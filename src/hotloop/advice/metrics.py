"""What is known about a piece of code, one fact to a row."""

from collections.abc import Iterable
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


class Values:
    """The numbers among some metrics, for arithmetic: `values[name]` or `values[name, variable]`.

    An unknown one counts as 0. Of two rows for one thing, the later counts.
    """

    def __init__(self, metrics: Iterable[Metric]) -> None:
        self._numbers = {
            (one.name, one.variable): one.value for one in metrics if not isinstance(one.value, str)
        }

    def __getitem__(self, key: str | tuple[str, str]) -> float:
        return self._numbers.get((key, "") if isinstance(key, str) else key, 0.0)

    def has(self, name: str, variable: str = "") -> bool:
        return (name, variable) in self._numbers

    def by_variable(self, name: str) -> dict[str, float]:
        return {key[1]: value for key, value in self._numbers.items() if key[0] == name and key[1]}
