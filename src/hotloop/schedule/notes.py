"""What was done to a nest, and what stood in the way, in the user's terms."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import TypeVar

from hotloop.ir.source import Refusal

T = TypeVar("T")


class Rewrite(StrEnum):
    """The values appear in reports, so they never change."""

    SPLIT_INDEX_SET = auto()
    HOIST = auto()
    SPLIT_SERIAL_PART = auto()
    FUSE = auto()
    CONTRACT = auto()
    STRIP_MINE = auto()
    DISTRIBUTE = auto()
    EXPAND_SCALAR = auto()
    PRIVATIZE = auto()
    INTERCHANGE = auto()
    SKEW = auto()
    TILE = auto()
    UNROLL_AND_JAM = auto()
    PACK = auto()
    PAD_ARRAY = auto()
    TRANSPOSE_ARRAY = auto()
    SPLIT_STRUCT = auto()
    VECTORIZE = auto()
    PARALLELIZE = auto()
    REASSOCIATE = auto()
    MOVE_ALLOCATION = auto()
    COMMENT_OUT_OPENMP = auto()
    PLUGIN = auto()


_HEADLINES = {
    Rewrite.PAD_ARRAY: "padded",
    Rewrite.TRANSPOSE_ARRAY: "transposed",
    Rewrite.SPLIT_STRUCT: "members parted",
    Rewrite.SPLIT_INDEX_SET: "split",
    Rewrite.HOIST: "invariants hoisted",
    Rewrite.SPLIT_SERIAL_PART: "serial part split off",
    Rewrite.FUSE: "fused",
    Rewrite.DISTRIBUTE: "distributed",
    Rewrite.INTERCHANGE: "interchanged",
    Rewrite.SKEW: "skewed",
    Rewrite.TILE: "tiled",
    Rewrite.UNROLL_AND_JAM: "unrolled and jammed",
    Rewrite.VECTORIZE: "vectorised",
    Rewrite.PARALLELIZE: "threaded",
}
"""The other rewrites only serve these."""


@dataclass(frozen=True)
class Done:
    id: Rewrite
    description: str


def headline(steps: Iterable[Done]) -> str:
    done = {step.id for step in steps}
    return ", ".join(word for one, word in _HEADLINES.items() if one in done) or "rewritten"


@dataclass
class Notes:
    steps: list[Done] = field(default_factory=list)
    obstacles: list[Refusal] = field(default_factory=list)

    def did(self, rewrite: Rewrite, description: str) -> None:
        if (step := Done(rewrite, description)) not in self.steps:
            self.steps.append(step)

    def has(self, rewrite: Rewrite) -> bool:
        return any(step.id == rewrite for step in self.steps)

    def attempt(self, change: Callable[[], T | None]) -> T | None:
        """Forgets the steps of a change that is given up half way."""
        count = len(self.steps)
        result = change()
        if result is None:
            del self.steps[count:]
        return result

    def unless_refused(self, result: T | Refusal) -> T | None:
        if isinstance(result, Refusal):
            self.obstacles.append(result)
            return None
        return result
