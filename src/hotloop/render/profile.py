"""A profile in the terminal."""

from pathlib import Path

from rich.console import Console
from rich.text import Text

from hotloop.render.lines import print_facts, print_line
from hotloop.render.printable import printable
from hotloop.render.wording import Fact
from hotloop.report import ProfileReport


def print_profile(report: ProfileReport, console: Console, page: Path | None = None) -> None:
    for loop in report.loops:
        where = f"{loop.file}:{loop.line} in {loop.function}()  {loop.time_share or 0:.0%}"
        print_line(console, Text(printable(where), "bold"))
        print_facts(console, [Fact(one.id, one.title) for one in loop.recommendations])
