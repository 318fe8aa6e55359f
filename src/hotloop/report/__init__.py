"""The versioned result of a command. Terminal output and HTML are renderings of it."""

from hotloop.report.base import FORMAT_VERSION, Origin, Report
from hotloop.report.doctor import DoctorReport, ToolReport
from hotloop.report.optimize import (
    CandidateReport,
    CheckReport,
    LoopReport,
    LoopStatus,
    Obstacle,
    OptimizeReport,
    Outcome,
    RewriteReport,
    Speedup,
    Target,
)
from hotloop.report.storage import load, save, to_json, write_atomically

__all__ = [
    "FORMAT_VERSION",
    "CandidateReport",
    "CheckReport",
    "DoctorReport",
    "LoopReport",
    "LoopStatus",
    "Obstacle",
    "OptimizeReport",
    "Origin",
    "Outcome",
    "Report",
    "RewriteReport",
    "Speedup",
    "Target",
    "ToolReport",
    "load",
    "save",
    "to_json",
    "write_atomically",
]
