"""The loops that the time goes to."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hotloop.ir.outline import FunctionOutline, LoopOutline
from hotloop.ir.source import Refusal
from hotloop.measure.attribution import Attribution, attribute
from hotloop.measure.sampling import Profile

THRESHOLD = 0.01
_FLAT_THRESHOLD = 0.003
"""For a program whose time is spread so thinly that the loops above the threshold miss much."""
_MOST_MISSED = 0.03
_ENOUGH_SAMPLES = 100
_KERNEL_SHARE = 0.6


@dataclass(eq=False)
class HotLoop:
    """An outermost loop of a function."""

    function: FunctionOutline
    loop: LoopOutline
    share: float
    seconds: float
    is_hot_itself: bool
    """False where only the loops of its callees make it hot."""
    obstacles: list[Refusal] = field(default_factory=list)
    is_left_out: bool = False
    """Whether the limit on the number of nests kept one of its own from being tried."""
    arrays: dict[str, None] = field(default_factory=dict)
    described_share: float = 0.0
    """The part of `share` that lies in loops of which the IR describes every statement."""


def kernel_among(functions: Sequence[FunctionOutline], profile: Profile) -> FunctionOutline | None:
    """What a clock-driven program keeps calling. Our short runs make its set-up look too large."""
    shares = attribute(profile, functions)
    timeable = (one for one in functions if not one.is_main and one.body_start is not None)
    kernel = max(timeable, key=shares.function_share, default=None)
    return kernel if kernel and shares.function_share(kernel) >= _KERNEL_SHARE else None


def least_share(
    functions: Sequence[FunctionOutline],
    shares: Attribution,
    profile: Profile,
    focus: FunctionOutline | None,
) -> float:
    whole = shares.function_share(focus) if focus else 1.0
    # A function that few samples fell in may still be the one that matters to its user.
    if focus and whole * profile.sample_count < _ENOUGH_SAMPLES:
        return 0.0
    own = (shares.own_share(function, loop) for function in functions for loop in function.loops)
    missed = sum(share for share in own if _FLAT_THRESHOLD * whole <= share < THRESHOLD * whole)
    return whole * (_FLAT_THRESHOLD if missed > _MOST_MISSED * whole else THRESHOLD)


def hot_loops(
    functions: Sequence[FunctionOutline], shares: Attribution, profile: Profile, least: float
) -> list[HotLoop]:
    run_s = profile.total_weight / profile.runs
    found = [
        HotLoop(function, loop, share, share * run_s, share >= least)
        for function in functions
        for loop in function.loops
        if max(share := shares.own_share(function, loop), shares.total_share(function, loop))
        >= least
    ]
    return sorted(found, key=lambda hot: -hot.share)
