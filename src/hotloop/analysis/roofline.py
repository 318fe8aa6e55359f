"""The roofline, P = min(peak, I × bandwidth), with one roof for each level of memory.

It is worked out in seconds, so that a loop without arithmetic has a limit too.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from hotloop.machine.model import DOUBLE_BYTES, LEVELS, MEMORY, Machine

_GIGA = 1e9
_NOTICEABLE_GAIN = 1.05
"""Measured ceilings that are really the same differ by a few percent."""


@dataclass(frozen=True)
class Work:
    flops: float
    bytes: Mapping[str, float]
    """What passes between each level and the one nearer the core, by name in `LEVELS`.

    L1 has the loads and stores, L2 the misses and write-backs of L1, and `memory` those of the
    last cache. Leave out what is unknown.
    """


@dataclass(frozen=True)
class Use:
    """What the code makes use of. More cores than the machine has count as all of them."""

    cores: int = 1
    simd: bool = True
    fma: bool = True
    element_bytes: int = DOUBLE_BYTES


@dataclass(frozen=True)
class Limit:
    """What one ceiling allows, were it the only one."""

    level: str | None
    """None for the ceiling on arithmetic."""
    description: str
    """Such as `memory bandwidth on one core` or `arithmetic without SIMD`."""
    intensity: float | None
    """Flops per byte at `level`."""
    seconds: float
    gflops: float


@dataclass(frozen=True)
class Lift:
    remedy: Literal["simd", "fma", "cores", "traffic"]
    description: str
    """Such as `with SIMD`."""
    gain: float
    then: Limit
    """The limit that binds afterwards."""


@dataclass(frozen=True)
class Bound:
    limits: tuple[Limit, ...]
    """The tightest first."""
    lifts: tuple[Lift, ...]
    """Each single change that raises the bound, best first. Empty at the peak."""
    unknown: tuple[str, ...]
    """The levels with traffic whose bandwidth is unknown. They might bind sooner."""

    @property
    def binding(self) -> Limit:
        return self.limits[0]

    @property
    def gflops(self) -> float:
        return self.binding.gflops

    @property
    def seconds(self) -> float:
        return self.binding.seconds


def attainable(machine: Machine, work: Work, use: Use) -> Bound | None:
    """The best that `machine` allows. None if nothing that is known sets a limit."""
    if strangers := set(work.bytes) - set(LEVELS):
        raise ValueError(f"no such level: {', '.join(sorted(strangers))}")
    limits = _limits(machine, work, use)
    if not limits:
        return None
    lifts = [
        lift for lift in _lifts(machine, work, use, limits[0]) if lift.gain >= _NOTICEABLE_GAIN
    ]
    known = {limit.level for limit in limits}
    return Bound(
        limits=tuple(limits),
        lifts=tuple(sorted(lifts, key=lambda lift: -lift.gain)),
        unknown=tuple(level for level in LEVELS if work.bytes.get(level) and level not in known),
    )


def _limits(machine: Machine, work: Work, use: Use) -> list[Limit]:
    cores = _on_cores(machine, use.cores)
    limits = []
    if work.flops > 0:
        rate = machine.gflops(
            use.cores, simd=use.simd, fma=use.fma, element_bytes=use.element_bytes
        )
        description = _arithmetic(machine, use) + cores
        limits.append(Limit(None, description, None, work.flops / rate / _GIGA, rate))
    for level in LEVELS:
        moved, bandwidth = work.bytes.get(level, 0), machine.bandwidth(level, use.cores)
        if moved > 0 and bandwidth is not None:
            intensity, seconds = work.flops / moved, moved / bandwidth / _GIGA
            description = f"{level} bandwidth{cores}"
            limits.append(Limit(level, description, intensity, seconds, intensity * bandwidth))
    return sorted(limits, key=lambda limit: -limit.seconds)


def _lifts(machine: Machine, work: Work, use: Use, binding: Limit) -> Iterator[Lift]:
    def after(changed: Use, less: Work = work) -> tuple[float, Limit]:
        then = _limits(machine, less, changed)[0]
        return binding.seconds / then.seconds, then

    yield Lift("simd", "with SIMD", *after(replace(use, simd=True)))
    yield Lift("fma", "with FMA", *after(replace(use, fma=True)))
    yield Lift("cores", f"on {machine.cores} cores", *after(replace(use, cores=machine.cores)))
    rest = {level: moved for level, moved in work.bytes.items() if level != binding.level}
    less = replace(work, bytes=rest)
    if binding.level is not None and _limits(machine, less, use):
        source = MEMORY if binding.level == MEMORY else f"the {binding.level} cache"
        yield Lift("traffic", f"with less traffic to {source}", *after(use, less))


def _arithmetic(machine: Machine, use: Use) -> str:
    """Names only the ceilings that the machine is known to have."""
    ceilings = machine.ceilings_gflops
    lacking = []
    if not use.simd and ceilings.no_simd is not None:
        lacking.append("SIMD")
    if not use.fma and ceilings.no_fma is not None and machine.has_fma:
        lacking.append("FMA")
    return f"arithmetic without {' or '.join(lacking)}" if lacking else "peak arithmetic"


def _on_cores(machine: Machine, cores: int) -> str:
    if cores >= machine.cores:
        return ""
    return " on one core" if cores == 1 else f" on {cores} cores"
