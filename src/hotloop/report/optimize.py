"""The result of `hotloop optimize`. Scripts rely on these names: add to them, never rename."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from hotloop.report.base import (
    Counted,
    Figures,
    Measured,
    Record,
    Report,
    Sampled,
)
from hotloop.report.machine import MachineReport
from hotloop.report.mpi import MpiReport
from hotloop.report.roofline import Prediction
from hotloop.report.scene import WithScene

Outcome = Literal["patched", "nothing_to_gain", "refused", "failed_check", "too_short"]

LoopStatus = Literal["optimized", "unchanged", "refused", "skipped"]
"""`unchanged`: analysed, and nothing was faster. `refused`: something stood in the way."""


class Target(Record):
    """What was asked for, and what it was built with and run on."""

    files: Sequence[str]
    cflags: Sequence[str] = Field(default_factory=list)
    arguments: Sequence[str] = Field(default_factory=list)
    function: str | None = None
    threads: int = 1
    reassociate: bool = False
    compiler: str | None = None
    cpu: str | None = None
    build: str | None = None
    run: str | None = None
    ranks: int = 1
    is_python: bool = False
    """Then `compiler` names the versions of Python and NumPy."""


class Speedup(Figures):
    """The original's time over the patched build's, and the interval around it."""

    median: Measured = None
    low: Measured = None
    high: Measured = None


class CheckReport(Figures):
    """The comparison of what the loops wrote in the original and in the patched build."""

    kind: Literal["bit_for_bit", "tolerance"]
    tolerance: float | None = None
    """The relative difference that was allowed."""
    values_compared: Counted = None
    calls_compared: Counted = None
    calls: Counted = None
    """How often the changed loops ran, compared or not."""
    max_ulps: Measured = None
    """Under the user's own flags, where the compiler may contract differently."""
    max_relative_difference: Measured = None
    """Likewise, relative to the largest value in its array."""
    max_relative_error: Measured = None


class OutsideProducts(Figures):
    """The time of the changed Python functions and their callees, less their matrix products."""

    before_s: Sampled = None
    after_s: Sampled = None


class RewriteReport(Record):
    id: str
    """The rewrite's own name, such as `interchange` or `tile`."""
    description: str


class Obstacle(Record):
    file: str
    line: int
    reason: str
    remedy: str = ""


class CandidateReport(Figures):
    """One version of a loop that was tried."""

    description: str
    speedup: Measured = None
    outcome: Literal["timed", "slower", "skipped", "crashed", "wrong", "unbuildable"]
    """`slower`: stopped early. `skipped`: the budget was spent."""


class LoopReport(Figures):
    """An outermost loop nest of a function."""

    file: str
    line: int
    last_line: int
    function: str
    """Where the loop is written, even if it was inlined elsewhere."""
    time_share: Sampled = None
    """From 0 to 1, without the loops of its callees."""
    described_share: Sampled = None
    """The part of `time_share` that lies in loops whose every statement was understood."""
    arrays: Sequence[str] = Field(default_factory=list)
    status: LoopStatus
    reason: str
    """Why it was changed, or why not."""
    rewrites: Sequence[RewriteReport] = Field(default_factory=list)
    proved: bool | None = None
    """Of a changed loop. False where a plug-in wrote it: it is then checked, but not proved."""
    guards: Sequence[str] = Field(default_factory=list)
    """What the patch tests at run time before it leaves the original loop."""
    obstacles: Sequence[Obstacle] = Field(default_factory=list)
    speedup: Measured = None
    """Of this nest alone."""
    reassociate_speedup: Measured = None
    """What the nest would reach with `--reassociate`, where that flag would help."""
    candidates: Sequence[CandidateReport] = Field(default_factory=list)
    predictions: Sequence[Prediction] = Field(default_factory=list)


class AdjustmentReport(RewriteReport):
    """A change outside the loops."""

    file: str
    line: int
    function: str


class OptimizeReport(WithScene, Report, Figures):
    """What was found, changed, checked and gained.

    Times and speedups are those of `target.function` if there is one, else of the whole program.
    """

    command: Literal["optimize"] = "optimize"
    target: Target
    outcome: Outcome
    summary: str
    patch: str | None = None
    """The patch's path. That file has the exact bytes; `patch_text` is for reading."""
    patch_text: str | None = None
    applied: bool = False
    build_flags: Sequence[str] = Field(default_factory=list)
    """What the patch needs on top of `target.cflags`."""
    build_advice: str = ""
    """Where those flags go."""
    goes_by_clock: bool = False
    """Whether the program sets its own amount of work by the clock. Times are for equal work."""
    speedup: Speedup = Field(default_factory=Speedup)
    speedup_one_thread: Speedup = Field(default_factory=Speedup)
    baseline_s: Measured = None
    patched_s: Measured = None
    rounds: Counted = None
    """How many interleaved runs of each build the times rest on."""
    compile_s: Measured = None
    """What the first run of a patched Python program takes longer, to compile its kernels."""
    outside_products: OutsideProducts | None = None
    check: CheckReport | None = None
    notes: Sequence[str] = Field(default_factory=list)
    loops: Sequence[LoopReport] = Field(default_factory=list)
    adjustments: Sequence[AdjustmentReport] = Field(default_factory=list)
    mpi: MpiReport | None = None
    machine: MachineReport | None = None
    """The roofs of the loops' predictions."""
