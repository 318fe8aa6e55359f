"""hotloop turns an unmodified scientific program into a verified, measurably faster patch."""

from importlib import import_module
from typing import TYPE_CHECKING

from hotloop.errors import HotloopError, InputError, ProgramError
from hotloop.version import __version__ as __version__

if TYPE_CHECKING:
    from hotloop.report import (
        AnalyzeReport,
        DoctorReport,
        LoopReport,
        MachineReport,
        OptimizeReport,
        ProfileReport,
        Speedup,
    )
    from hotloop.workflows.analyze import analyze
    from hotloop.workflows.doctor import doctor
    from hotloop.workflows.machine import describe_machine
    from hotloop.workflows.optimize import optimize
    from hotloop.workflows.profile import profile

__all__ = [
    "AnalyzeReport",
    "DoctorReport",
    "HotloopError",
    "InputError",
    "LoopReport",
    "MachineReport",
    "OptimizeReport",
    "ProfileReport",
    "ProgramError",
    "Speedup",
    "analyze",
    "describe_machine",
    "doctor",
    "optimize",
    "profile",
]

# Imported on first use, so that `hotloop --help` does not wait for libclang and isl.
_HOMES = {
    "AnalyzeReport": "hotloop.report",
    "DoctorReport": "hotloop.report",
    "LoopReport": "hotloop.report",
    "MachineReport": "hotloop.report",
    "OptimizeReport": "hotloop.report",
    "ProfileReport": "hotloop.report",
    "Speedup": "hotloop.report",
    "analyze": "hotloop.workflows.analyze",
    "describe_machine": "hotloop.workflows.machine",
    "doctor": "hotloop.workflows.doctor",
    "optimize": "hotloop.workflows.optimize",
    "profile": "hotloop.workflows.profile",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
