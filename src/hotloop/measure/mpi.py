"""What a run under an MPI launcher needs, and what a profile says about each rank."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

UNKNOWN_CALL = "MPI"

# The profiling names, and those of the three Fortran bindings, are aliases of one function.
_SYMBOL = re.compile(r"p?mpi_(\w+?)(?:_f|_f08|_f08ts)?_*", re.IGNORECASE)
_IN_SOURCE = re.compile(rb"\bmpi_(\w+)\s*\(", re.IGNORECASE)

_UNBOUND = {
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}
ENDS_EARLY = {
    "OMPI_MCA_orte_allowed_exit_without_sync": "1",
    "PRTE_MCA_prte_allowed_exit_without_sync": "1",
    "OMPI_MCA_mpi_warn_on_fork": "0",
}
"""For a run in which our probes fork, or end the ranks before MPI_Finalize."""


@dataclass(frozen=True, order=True)
class MpiCall:
    name: str
    """As in C, such as MPI_Allreduce; UNKNOWN_CALL where that cannot be told."""
    file: Path
    line: int


@dataclass(frozen=True)
class RankProfile:
    """Seconds in one run. They are CPU time: MPI spins while it waits."""

    rank: int
    total_s: float
    mpi_s: float
    mpi_calls: Mapping[MpiCall, float]

    @property
    def compute_s(self) -> float:
        return self.total_s - self.mpi_s


def room_for(threads: int) -> dict[str, str]:
    """Open MPI binds each rank, with all its threads, to one core unless it is told otherwise."""
    return {
        name: value for name, value in _UNBOUND.items() if threads > 1 and name not in os.environ
    }


def call_named_by(symbols: Iterable[str]) -> str | None:
    """`symbols` are the names of one function in an MPI library."""
    for symbol in symbols:
        if match := _SYMBOL.fullmatch(symbol):
            return f"MPI_{match[1].capitalize()}"
    return None


def call_written_at(text: bytes, line: int) -> str | None:
    """For a function that has left the stack by a jump. The call may begin a few lines above."""
    lines = text.splitlines()[max(0, line - 4) : line]
    found = _IN_SOURCE.findall(b"\n".join(lines))
    return f"MPI_{found[-1].decode().capitalize()}" if found else None
