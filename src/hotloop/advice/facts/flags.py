"""What a file's compiler flags allow."""

import platform
from collections.abc import Iterator, Sequence

from hotloop.advice.metrics import Metric
from hotloop.toolchain.flags import has_openmp

_LEVELS = {"": 1, "g": 1, "s": 1, "z": 1, "fast": 3}
_FAST = ("-ffast-math", "-Ofast")
_TARGETS = ("-march=", "-mcpu=", "-mavx", "-xHost")
_OLD_TARGETS = ("-march=x86-64", "-march=x86-64-v2")
_CHECKS = (
    "-fcheck=",
    "-fbounds-check",
    "-fsanitize=",
    "-D_GLIBCXX_DEBUG",
    "-D_GLIBCXX_ASSERTIONS",
    "-ftrapv",
    "-pg",
    "--coverage",
    "-fprofile-arcs",
)


def flag_metrics(flags: Sequence[str]) -> Iterator[Metric]:
    level = next((flag[2:] for flag in reversed(flags) if flag.startswith("-O")), "0")
    is_fast = not set(_FAST).isdisjoint(flags)
    has_target = any(flag.startswith(_TARGETS) and flag not in _OLD_TARGETS for flag in flags)
    values = {
        "optimization_level": int(level) if level.isdecimal() else _LEVELS.get(level, 2),
        "flag_target": has_target or platform.machine() != "x86_64",
        "flag_openmp": has_openmp(flags),
        "flag_free_sums": is_fast or "-fassociative-math" in flags,
        "flag_no_errno": is_fast or "-fno-math-errno" in flags,
    }
    yield from (Metric(name, float(value), "formula") for name, value in values.items())
    checks = (flag for flag in flags if flag.startswith(_CHECKS) and "=no-" not in flag)
    yield from (Metric("checking_flag", 1, "formula", flag) for flag in dict.fromkeys(checks))
