"""The `hotloop` command. Typer alone takes a tenth of a second, so only a subcommand imports it."""

import argparse
import gc
import io
import sys
from collections.abc import Sequence
from typing import NoReturn

from hotloop.version import __version__

COMMANDS = {
    "optimize": "Write a patch that makes a program faster.",
    "profile": "Say why a program is slow, and what to do.",
    "tune": "Search for the fastest pragmas or parameters.",
    "compare": "Fail if one profile is slower than another.",
    "analyze": "Show work, traffic and cache misses without a run.",
    "view": "Open the interactive page for sources or a report.",
    "machine": "Measure this machine and draw its roofline.",
    "trace": "Record a run of a CUDA program.",
    "replay": "Explain a GPU trace, and predict it on other hardware.",
    "rules": "List, add and test the rules that give advice.",
    "doctor": "Say which tools were found, and how to get the rest.",
}
_ABOUT_A_PROGRAM = ("optimize", "profile", "tune", "analyze", "view", "trace")
"""For the others, `--` only ends the options."""
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_DESCRIPTION = """\
Find a program's hot loops and hand back a verified, measurably faster patch.

Examples:
  hotloop optimize --build "make" --run "./app -s 40"
  hotloop optimize heat.c -- 2000
  hotloop profile heat.c -- 2000
  hotloop analyze heat.c --set n=2000
  hotloop view heat.c --set n=2000

Commands, each with its own --help:
"""


def main(argv: Sequence[str] | None = None) -> None:
    """Ends in SystemExit. What follows `--` reaches the command as its context's `obj`."""
    # Syntax trees and modules live long, and searching them for cycles takes a tenth of the time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A character that the terminal's encoding lacks must not cost the user their result.
        sys.stdout.reconfigure(errors="replace")
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or words[0] not in COMMANDS:
        _answer_without_command(words)
    from hotloop.cli.subcommand import application_of

    name, *words = words
    split = words.index("--") if "--" in words and name in _ABOUT_A_PROGRAM else len(words)
    application_of(name)(words[:split], prog_name=f"hotloop {name}", obj=words[split + 1 :])


def _answer_without_command(words: Sequence[str]) -> NoReturn:
    listed = "\n".join(f"  {name:10}{job}" for name, job in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="hotloop",
        allow_abbrev=False,
        usage="hotloop COMMAND [OPTIONS]",
        description=_DESCRIPTION + listed,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"hotloop {__version__}")
    if not words:
        parser.exit(2, parser.format_help())
    parser.parse_known_args(words[:1])
    from difflib import get_close_matches

    meant = get_close_matches(words[0], COMMANDS, n=1)
    hint = f"Did you mean {meant[0]}?" if meant else "`hotloop --help` lists them."
    parser.error(f"{words[0]!r} is not a command. {hint}")
