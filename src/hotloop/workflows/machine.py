"""`hotloop machine`, and the machine that the other commands work with."""

import fcntl
import hashlib
import json
import os
import platform
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import platformdirs

from hotloop import report
from hotloop.errors import InputError
from hotloop.machine.datasheet import parse_datasheet
from hotloop.machine.model import Machine
from hotloop.machine.topology import Topology, describe_topology
from hotloop.measure.machine import SECONDS, measure_machine
from hotloop.report import MachineReport
from hotloop.toolchain.compiler import find_c_compiler

Progress = Callable[[str], None]

_METHOD = 1
"""Raise it when a change to the benchmarks makes the results in users' caches obsolete."""
_DISTURBED_KEEPS_FOR = timedelta(hours=1)
_LARGEST_FILE = 4 << 20


def describe_machine(
    file: str | Path | None = None,
    *,
    out: str | Path | None = None,
    progress: Progress | None = None,
) -> MachineReport:
    """Measures this machine afresh, or reads a saved one or a TOML data sheet from `file`.

    A measurement is kept for the other commands. `out` is a file to save the result in, and
    `progress` is told as each step begins. Raises `InputError` for a file that cannot be read or
    written, or if there is no C compiler to measure with.
    """
    if out is not None:
        check_destination(Path(out), source=None if file is None else Path(file))
    if file is not None:
        result = _read(Path(file))
    else:
        topology = describe_topology()
        with _alone(_cache_file(topology)):
            result = _measure(topology, progress)
    if out is not None:
        report.save(result, os.path.realpath(out))
    return result


def machine_for(path: Path | None, progress: Progress | None = None) -> Machine:
    """The machine that `--machine` names, or else this one, which is measured at first need."""
    if path is not None:
        return _read(path).to_machine()
    topology = describe_topology()
    if known := _cached(topology):
        return known
    with _alone(_cache_file(topology)):
        return _cached(topology) or _measure(topology, progress).to_machine()


def saved_machine() -> Machine | None:
    """This machine if it has been measured. Never starts a measurement."""
    return _cached(describe_topology())


def check_destination(path: Path, source: Path | None) -> None:
    """Finds the usual mistakes before the user has waited for a measurement."""
    with suppress(OSError):
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder; give the name of a file")
        if path.exists() and not path.is_file():
            raise InputError(f"cannot write {path}: it is not an ordinary file")
        if source is not None and path.samefile(source):
            raise InputError(f"cannot write {path}: it is the file that is being read")


def _measure(topology: Topology, progress: Progress | None) -> MachineReport:
    compiler = find_c_compiler()
    if progress:
        progress(f"Measuring this machine (about {SECONDS + 2} s)")
    result = MachineReport.of(measure_machine(topology, compiler))
    try:
        report.save(result, _cache_file(topology))
    except InputError as error:
        note = (
            f"The result is not kept for other commands ({error}). Set XDG_CACHE_HOME, or save "
            "it with `hotloop machine --out FILE` and give them `--machine FILE`."
        )
        return result.model_copy(update={"notes": [*result.notes, note]})
    return result


def _read(path: Path) -> MachineReport:
    if (text := _datasheet_text(path)) is not None:
        try:
            return MachineReport.of(parse_datasheet(text, path.stem))
        except InputError as error:
            raise InputError(f"cannot read the data sheet {path}: {error}") from error
    saved = report.load(path)
    if not isinstance(saved, MachineReport):
        raise InputError(
            f"{path} is a report of `hotloop {saved.command}`, not a machine: "
            "`hotloop machine --out FILE` saves one"
        )
    return saved


def _datasheet_text(path: Path) -> str | None:
    """None for JSON, whatever the file is called."""
    try:
        if path.suffix.lower() != ".toml" and not path.is_file():
            return None  # A pipe can be read only once.
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > _LARGEST_FILE:
        raise InputError(f"{path} is too large to be a saved machine or a data sheet")
    text = data.decode(json.detect_encoding(data), errors="replace")
    if not text.strip():
        raise InputError(f"{path} is empty")
    return None if text.lstrip().startswith("{") or path.suffix.lower() == ".json" else text


def _cache_file(topology: Topology) -> Path:
    """The nodes of a cluster share a home folder, and each job may get other cores of a node."""
    # A virtual machine's memory changes a little from boot to boot.
    nodes = tuple(replace(node, memory_bytes=None) for node in topology.numa_nodes)
    identity = repr((_METHOD, platform.node(), replace(topology, numa_nodes=nodes)))
    digest = hashlib.sha256(identity.encode()).hexdigest()[:16]
    return platformdirs.user_cache_path("hotloop") / "machines" / f"{digest}.json"


def _cached(topology: Topology) -> Machine | None:
    """A file that is missing or damaged only costs a new measurement."""
    with suppress(InputError, ValueError, TypeError):
        saved = report.load(_cache_file(topology))
        if isinstance(saved, MachineReport) and saved.measured_at:
            age = datetime.now(UTC) - datetime.fromisoformat(saved.measured_at)
            if not saved.disturbed or age < _DISTURBED_KEEPS_FOR:
                return saved.to_machine()
    return None


@contextmanager
def _alone(cache_file: Path) -> Iterator[None]:
    """Two measurements at once would each find half a machine. Where locks fail, goes ahead."""
    with ExitStack() as stack:
        with suppress(OSError):
            cache_file.parent.mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context(cache_file.with_suffix(".lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
