"""What was done to a nest, and what stood in the way, in the user's terms."""

from dataclasses import dataclass, field
from typing import TypeVar

from hotloop.ir.source import Refusal

T = TypeVar("T")


@dataclass(frozen=True)
class Step:
    id: str
    description: str


@dataclass
class Notes:
    steps: list[Step] = field(default_factory=list)
    obstacles: list[Refusal] = field(default_factory=list)

    def did(self, rewrite: str, description: str) -> None:
        if (step := Step(rewrite, description)) not in self.steps:
            self.steps.append(step)

    def has(self, rewrite: str) -> bool:
        return any(step.id == rewrite for step in self.steps)

    def unless_refused(self, result: T | Refusal) -> T | None:
        if isinstance(result, Refusal):
            self.obstacles.append(result)
            return None
        return result
