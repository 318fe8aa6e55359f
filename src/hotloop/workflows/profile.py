"""`hotloop profile`: measure, diagnose and recommend, and change nothing."""

from collections.abc import Callable, Sequence
from pathlib import Path

from hotloop import report
from hotloop.errors import InputError
from hotloop.machine.host import describe_host
from hotloop.measure.program import Program
from hotloop.report import ProfileReport
from hotloop.workflows.common import request
from hotloop.workflows.machine import machine_for
from hotloop.workflows.profiling.run import run_profile


def profile(
    files: Sequence[str | Path] = (),
    arguments: Sequence[str] = (),
    *,
    build: str | None = None,
    run: str | None = None,
    cflags: str | None = None,
    function: str | None = None,
    threads: int | None = None,
    threshold: float = 0.01,
    machine: str | Path | None = None,
    timeout: float = 300,
    stdin: bytes = b"",
    out: str | Path = "hotloop-out",
    progress: Callable[[str], None] | None = None,
) -> ProfileReport:
    """Says where a program's time goes, why, and what to change, and writes the report to `out`.

    The parameters are those of `optimize` and the options of `hotloop profile`. `threshold` is a
    share from 0 to 1. Raises `InputError` for a wrong call, and `ProgramError` if the program does
    not build or fails.
    """
    target = request.make_target(files, arguments, cflags, stdin, timeout, build, run)
    request.check_threads(threads)
    request.check_output_folder(Path(out))
    if not 0 <= threshold <= 1:
        raise InputError(f"--threshold takes a share from 0% to 100%, not {100 * threshold:g}%")
    progress = progress or (lambda _: None)
    if target.build is not None:
        progress("Learning how the program is built")
    with Program(target) as program:
        known = machine_for(None if machine is None else Path(machine), progress)
        asked = request.describe_target(program, describe_host(), cflags, function, threads)
        result = run_profile(program, known, asked, threshold, progress)
    report.save(result, Path(out, "report.json"))
    return result
