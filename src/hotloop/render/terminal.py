"""Reports in the terminal. The result comes last, where the eye is when the command ends."""

import textwrap
from collections.abc import Iterable
from pathlib import Path

from rich.console import Console
from rich.text import Text

from hotloop.render import wording
from hotloop.render.printable import printable
from hotloop.render.wording import Fact
from hotloop.report import DoctorReport, LoopReport, OptimizeReport

_MAX_WIDTH = 100
_LABEL_WIDTH = 10
_MOST_IN_FULL = 8
"""Further loops get a line or two here, and the rest on the page."""
_MOST_LISTED = 16
_STATUS_STYLES = {"optimized": "green", "unchanged": "", "refused": "yellow", "skipped": "dim"}


def print_optimize(report: OptimizeReport, console: Console, page: Path | None = None) -> None:
    """`page` is where the same report was written as HTML."""
    for number, loop in enumerate(report.loops[:_MOST_LISTED]):
        console.print(end="\n" * (number <= _MOST_IN_FULL))
        _print_loop(console, loop, in_full=number < _MOST_IN_FULL)
    if rest := report.loops[_MOST_LISTED:]:
        _print_line(console, Text(wording.further_loops(rest), "dim"))
    for one in report.adjustments:
        console.print()
        where = (printable(f"{one.file}:{one.line}"), "bold")
        _print_line(console, Text.assemble(where, printable(wording.inside(one.function))))
        _print_facts(console, [Fact("Change", one.description)])
    if report.mpi:
        console.print()
        _print_line(console, Text(wording.mpi_headline(report.mpi), "bold"))
        _print_facts(console, wording.mpi_facts(report.mpi))
    console.print()
    style = "bold green" if report.outcome == "patched" else "bold"
    for line in _wrapped(console, report.summary, indent=0):
        _print_line(console, Text(line, style))
    _print_facts(console, [*wording.speedup_facts(report), *wording.evidence_facts(report)])
    files = wording.patch_facts(report)
    if files:
        console.print()
    _print_facts(console, [*files, Fact("Report", str(page))] if page else files)


def print_doctor(report: DoctorReport, console: Console) -> None:
    for tool in report.tools:
        if tool.found is not None:
            state, last = Text("found", "green"), Fact("Using", tool.found)
        else:
            need, style = ("required", "bold red") if tool.required else ("optional", "yellow")
            state, last = Text(f"missing, {need}", style), Fact("Get it", tool.how_to_get)
        _print_line(console, Text.assemble((printable(tool.name), "bold"), "  ", state))
        _print_facts(console, [Fact("Purpose", tool.purpose), last])
    console.print()
    if report.ready:
        _print_line(console, Text("Everything that hotloop needs is here.", "bold green"))
    else:
        _print_line(console, Text("hotloop cannot run until the required tools are here.", "bold"))


def _print_loop(console: Console, loop: LoopReport, in_full: bool) -> None:
    where = Text.assemble(
        (printable(wording.place(loop)), "bold"), printable(f" in {loop.function}()")
    )
    verdict = Text.assemble(
        f"  {wording.time_share(loop)}  ", (loop.status, _STATUS_STYLES[loop.status])
    )
    fits = where.cell_len + verdict.cell_len <= _width(console)
    _print_line(console, Text("" if fits else "\n").join([where, verdict]))
    _print_facts(console, wording.loop_facts(loop) if in_full else [Fact("", wording.gist(loop))])


def _print_facts(console: Console, facts: Iterable[Fact]) -> None:
    for fact in facts:
        if fact.is_command:
            lines, style = [printable(fact.text)], "cyan"
        else:
            lines, style = _wrapped(console, fact.text, indent=_LABEL_WIDTH + 3), ""
        for number, line in enumerate(lines):
            label = "" if number else fact.label
            _print_line(
                console, Text.assemble((f"  {label:{_LABEL_WIDTH}} ", "dim"), (line, style))
            )


def _wrapped(console: Console, text: str, indent: int) -> list[str]:
    """Paths and flags are never split, so that they can be copied."""
    wrapper = textwrap.TextWrapper(
        max(_width(console) - indent, 20), break_long_words=False, break_on_hyphens=False
    )
    return [line for paragraph in printable(text).split("\n") for line in wrapper.wrap(paragraph)]


def _width(console: Console) -> int:
    return min(console.width, _MAX_WIDTH)


def _print_line(console: Console, line: Text) -> None:
    """Takes `Text` only, because rich would read a string such as `a[i]` as markup."""
    console.print(line, soft_wrap=True)
