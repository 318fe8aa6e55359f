"""A comparison of two profiles in the terminal."""

from rich.console import Console
from rich.text import Text

from hotloop.render.lines import print_facts, print_line
from hotloop.render.wording import Fact, factor, seconds
from hotloop.report import ComparisonReport
from hotloop.report.comparison import ChangeReport


def print_comparison(report: ComparisonReport, console: Console) -> None:
    facts = [
        Fact(one.verdict, f"{one.function}() at {one.file}:{one.line}: {_times(one)}")
        for one in report.functions
        if one.verdict != "same"
    ]
    facts.append(Fact(report.whole.verdict, f"the whole run: {_times(report.whole)}"))
    print_facts(console, [*facts, *(Fact("Warning", one) for one in report.warnings)])
    if report.regressed:
        print_line(console, Text("There is a regression beyond the noise.", "bold red"))
    else:
        print_line(console, Text("There is no regression beyond the noise.", "bold green"))


def _times(change: ChangeReport) -> str:
    before, after = (
        "under the threshold" if one is None else seconds(one)
        for one in (change.before_s, change.after_s)
    )
    details = [f"{before} before, {after} after"]
    if change.noise_s is not None:
        details.append(f"noise {seconds(change.noise_s)}")
    if change.instructions_ratio is not None:
        details.append(f"{factor(change.instructions_ratio)} the instructions")
    return "; ".join(details)
