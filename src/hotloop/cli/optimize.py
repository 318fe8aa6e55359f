"""`hotloop optimize`."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from hotloop.cli.exits import exit_on_error
from hotloop.cli.options import Debug, Json
from hotloop.errors import InputError


class TargetCommand(TyperCommand):
    """Typer's own usage line cannot say what `--` is for."""

    def collect_usage_pieces(self, ctx: object) -> list[str]:
        return ["[FILE...]", "[OPTIONS]", "[-- ARGS]"]


def optimize(
    context: typer.Context,
    files: Annotated[list[str] | None, Argument(metavar="FILE", hidden=True)] = None,
    build: Annotated[
        str | None,
        Option(metavar="COMMAND", help="Your project's build command, in place of FILE..."),
    ] = None,
    run: Annotated[
        str | None, Option(metavar="COMMAND", help="The command that runs the program.")
    ] = None,
    cflags: Annotated[
        str | None,
        Option(metavar="FLAGS", help="Your compiler flags.  [default: -O3 -march=native]"),
    ] = None,
    function: Annotated[
        str | None,
        Option(metavar="NAME", help="Rewrite and time only this function and its callees."),
    ] = None,
    threads: Annotated[
        int | None,
        Option(
            metavar="N", help="Threads for the patch.  [default: the usable cores; 1 per MPI rank]"
        ),
    ] = None,
    budget: Annotated[
        float | None,
        Option(metavar="SECONDS", help="Limit the search. The final check and timing always run."),
    ] = None,
    timeout: Annotated[
        float, Option(metavar="SECONDS", help="Give up on a run of the program after this long.")
    ] = 300,
    input_file: Annotated[
        str | None,
        Option("--input", metavar="FILE", help="The program's standard input; - passes on ours."),
    ] = None,
    reassociate: Annotated[
        bool, Option("--reassociate", help="Allow reordered sums, which round differently.")
    ] = False,
    apply: Annotated[bool, Option("--apply", help="Also apply the patch to your files.")] = False,
    out: Annotated[str, Option(metavar="DIR", help="Folder for the results.")] = "hotloop-out",
    as_json: Json = False,
    debug: Debug = False,
) -> None:
    """Measure a program, rewrite its hot loops, check the results, and write a patch.

    In a project's folder, give the shell commands that build and run it. Or name the C, C++ and
    Fortran sources: CC, CXX and FC then choose the compilers, and everything after -- goes to the
    program as it is. Your files are not touched without --apply.

    \b
    Examples:
      hotloop optimize --build "make" --run "./app -s 40"
      hotloop optimize heat.c -- 2000
      hotloop optimize main.c solver.c --cflags "-O2 -Iinclude" --function solve
    """
    with exit_on_error(debug):
        from rich.console import Console

        from hotloop.cli.progress import show_progress
        from hotloop.render.terminal import print_optimize
        from hotloop.report import to_json
        from hotloop.workflows.optimize import optimize as workflow

        stdin = _read_input(input_file)
        with show_progress() as progress:
            report = workflow(
                files or [],
                context.obj,
                build=build,
                run=run,
                cflags=cflags,
                function=function,
                threads=threads,
                budget=budget,
                timeout=timeout,
                stdin=stdin,
                reassociate=reassociate,
                apply=apply,
                out=out,
                progress=progress,
            )
        if as_json:
            print(to_json(report), end="")
        else:
            print_optimize(report, Console(), page=Path(out, "report.html"))


def _read_input(name: str | None) -> bytes:
    if name is None:
        return _redirected_file()
    if name == "-" and sys.stdin is None:
        raise InputError("cannot read --input -: standard input is closed")
    try:
        return sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read --input {name}: {error.strerror}") from error


def _redirected_file() -> bytes:
    """What `< FILE` gave us. A pipe is read only on request: an idle one would block for ever."""
    with suppress(OSError):
        if sys.stdin is not None and stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode):
            # A shell loop may be reading its own lines from the same file.
            start, data = sys.stdin.buffer.tell(), sys.stdin.buffer.read()
            sys.stdin.buffer.seek(start)
            return data
    return b""
