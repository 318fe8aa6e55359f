"""Cache misses of loop nests, without running them. docs/cache-model.md has the conventions.

`nests` run one after another on a cache that starts empty. Arrays with the same text are the same.

`values` gives integers to symbols, by key or by text (in any letter case for Fortran). A symbol
that is left out has its value in this build; one like `(n * m)` is worked out from its parts. If
a bound or a subscript still lacks one, the answer is a `Refusal` whose cause is `UNSET`. The name
`trips@12` sets the iterations of a loop on line 12 whose bounds depend on data.

`caches` come nearest first. A shape that no cache can have raises `InputError`.
"""

from collections.abc import Callable, Mapping, Sequence

from hotloop.analysis.caches import running
from hotloop.analysis.caches.results import (
    ArrayMovement,
    Distances,
    Misses,
    Movement,
    NestMovement,
    ReferenceMovement,
    Tally,
)
from hotloop.analysis.caches.running import ACCESSES_PER_SECOND
from hotloop.analysis.caches.symbols import UNSET
from hotloop.analysis.model import Model
from hotloop.ir.code import Code
from hotloop.ir.nest import Nest
from hotloop.ir.source import Refusal
from hotloop.machine.caches import Cache

__all__ = [
    "ACCESSES_PER_SECOND",
    "UNSET",
    "ArrayMovement",
    "Distances",
    "Misses",
    "Movement",
    "NestMovement",
    "ReferenceMovement",
    "Tally",
    "access_count",
    "predict",
    "predict_code",
    "simulate",
]


def simulate(
    nests: Sequence[Nest],
    values: Mapping[str, int],
    caches: Sequence[Cache],
    tlb: Cache | None = None,
    progress: Callable[[int, int], None] | None = None,
    *,
    distances: bool = False,
) -> Movement | Refusal:
    """Plays every access. Other threads run meanwhile, and Ctrl-C stops it.

    `progress` is called many times a second with the accesses done and their total. Stack
    `distances` take up to twice as long.
    """
    job = running.prepare(nests, values, caches, tlb)
    return job if isinstance(job, Refusal) else job.simulated(progress, distances)


def predict(
    nests: Sequence[Nest],
    values: Mapping[str, int],
    caches: Sequence[Cache],
    tlb: Cache | None = None,
    *,
    effort: float = 1.0,
) -> Movement | Refusal:
    """Simulates a short run and samples a long one. The same call always gives the same answer.

    It takes some tenths of a second, times `effort`, whatever the trip counts.
    """
    job = running.prepare(nests, values, caches, tlb)
    return job if isinstance(job, Refusal) else job.predicted(effort)


def predict_code(
    model: Model,
    code: Sequence[Code],
    values: Mapping[str, int],
    caches: Sequence[Cache],
    tlb: Cache | None = None,
    *,
    effort: float = 1.0,
) -> Movement | Refusal:
    """Like `predict([model.nest], ...)`, for the loops that replace the nest, run on one thread.

    The arrays lie where they did before. Panels and expanded scalars are arrays of their own.
    """
    job = running.prepare([model.nest], values, caches, tlb, code)
    return job if isinstance(job, Refusal) else job.predicted(effort)


def access_count(nests: Sequence[Nest], values: Mapping[str, int]) -> int | Refusal:
    """How many accesses `simulate` would play; divide by `ACCESSES_PER_SECOND` for its time.

    It is quick at any size, and so only a close estimate for large loops that are not rectangular.
    """
    job = running.prepare(nests, values, (), None)
    return job if isinstance(job, Refusal) else job.access_count
