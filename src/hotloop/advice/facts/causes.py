"""Shares of a code's time that several rules need, estimated from the other metrics."""

import re
from collections.abc import Iterator

from hotloop.advice.metrics import Metric, Values
from hotloop.machine.model import Machine

_USUAL_MISPREDICTION_CYCLES = 16.0
_CYCLES_PER_INSTRUCTION = 0.4
_SLOW_INSTRUCTIONS = {
    "divide": (("divide_share", "sqrt_share"), 5.0),
    "integer_divide": (("integer_divide_share",), 7.0),
    "atomic": (("atomic_share",), 40.0),
}
"""With the cycles between two of them on a recent core."""
_MATH = re.compile(
    r"(_ZGV\w+?_|__)?c?(a?(sin|cos|tan)h?|sincos|atan2|exp(2|10|m1)?|log(2|10|1p)?|pow|erfc?|cbrt"
    r"|hypot|[tl]gamma|[jy][01n]|sqrt)[fl]?(_finite)?"
)
_ALLOCATOR = re.compile(
    r"(m|c|aligned_)alloc|free|posix_memalign|m(un)?map(64)?|_Z(nw|na|dl|da).*|operator (new|del).*"
)


def cause_metrics(values: Values, machine: Machine) -> Iterator[Metric]:
    own = 1 - values["library_share"]
    calls = values.by_variable("call_share")
    shares = {
        "math_share": sum(share for name, share in calls.items() if _MATH.fullmatch(name)),
        "allocator_share": allocator_share(values),
    }
    lcpi = values["lcpi"]
    for kind, (instructions, cycles) in _SLOW_INSTRUCTIONS.items():
        # Samples often land some instructions after the slow one, so its count is asked too.
        counted = sum(values[name] for name in instructions) * cycles / lcpi if lcpi else 0.0
        most = 0.9 * (own - values["far_wait_share"])
        shares[f"{kind}_wait_share"] = max(values[f"{kind}_time_share"], min(counted, most))
    if values.has("mispredictions_per_instruction") and lcpi:
        penalty = machine.latency_cycles.misprediction or _USUAL_MISPREDICTION_CYCLES
        unexplained = own - values["wait_share"] / 2 - _CYCLES_PER_INSTRUCTION / lcpi
        bound = values["mispredictions_per_instruction"] * penalty / lcpi
        shares["branch_wait_share"] = max(0.0, min(bound, unexplained))
    # Integer loops have no flops to tell by.
    packed = values["packed_share"] if values["fp_share"] > 0.02 else values["remark_vectorized"]
    yield Metric("scalar_share", (1 - packed) * max(0, own - values["far_wait_share"]), "estimated")
    yield from (Metric(name, share, "estimated") for name, share in shares.items() if share)


def allocator_share(values: Values) -> float:
    calls = values.by_variable("call_share")
    return sum(share for name, share in calls.items() if _ALLOCATOR.fullmatch(name))
