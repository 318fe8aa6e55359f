"""The options that name a program, for the commands that run one."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option
from typer.core import TyperCommand

from hotloop.errors import InputError

Files = Annotated[list[str] | None, Argument(metavar="FILE", hidden=True)]
Build = Annotated[
    str | None, Option(metavar="COMMAND", help="Your project's build command, in place of FILE...")
]
Run = Annotated[str | None, Option(metavar="COMMAND", help="The command that runs the program.")]
Cflags = Annotated[
    str | None, Option(metavar="FLAGS", help="Your compiler flags.  [default: -O3 -march=native]")
]
Timeout = Annotated[
    float, Option(metavar="SECONDS", help="Give up on a run of the program after this long.")
]
InputFile = Annotated[
    str | None,
    Option("--input", metavar="FILE", help="The program's standard input; - passes on ours."),
]
Out = Annotated[str, Option(metavar="DIR", help="Folder for the results.")]


class TargetCommand(TyperCommand):
    """Typer's own usage line cannot say what `--` is for."""

    def collect_usage_pieces(self, ctx: object) -> list[str]:
        return ["[FILE...]", "[OPTIONS]", "[-- ARGS]"]


def read_input(name: str | None) -> bytes:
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
