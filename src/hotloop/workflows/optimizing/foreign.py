"""Candidates that the user's plug-ins write. Timed and checked like ours, but not proved."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from hotloop.advice.plugins import Excerpt, Plugins, Transformed
from hotloop.ir.replacement import THREADS, VECTORS, Replacement
from hotloop.schedule.candidates import Candidate
from hotloop.schedule.notes import Done, Rewrite
from hotloop.schedule.recipe import Recipe
from hotloop.workflows.optimizing.contests import Contest
from hotloop.workflows.optimizing.spots import Spot

_DIRECTIVE = re.compile(r"^\s*(?:#\s*pragma\s+omp|[!c*]\$omp)\s+(\w+)", re.I | re.M)
_FAILURES = {
    "unbuildable": "does not compile",
    "crashed": "crashed",
    "wrong": "gives other results",
}


def foreign_candidates(
    plugins: Plugins, root: Path, reassociate: bool, contest: Contest
) -> Iterator[Candidate]:
    spot = contest.spot
    for made in plugins.transformed(Excerpt.of(spot.owners[0].function, spot.site.span, root)):
        name = f"{made.transformer} of the rule {made.rule.id}"
        steps = [Done(Rewrite.PLUGIN, f"took the code of {name}: checked, but not proved")]
        if reassociate:
            steps.append(Done(Rewrite.REASSOCIATE, "let it take sums in another order"))
        directives = {word.lower() for word in _DIRECTIVE.findall(made.text)}
        flags = (THREADS,) if directives - {"simd", "end"} else (VECTORS,) * bool(directives)
        replacement = Replacement(_labelled(made, spot), flags=flags)
        length = replacement.text.count("\n")
        yield Candidate(Recipe("keep"), tuple(steps), replacement, spot.model, length, plugin=name)


def failure_notes(contests: Iterable[Contest]) -> Iterator[str]:
    for contest in contests:
        for candidate, trial in contest.trials.items():
            if candidate.plugin and trial.outcome in _FAILURES:
                yield (
                    f"The code of the transformer {candidate.plugin} for {contest.spot.site.place} "
                    f"was dropped: it {_FAILURES[trial.outcome]}."
                )


def _labelled(made: Transformed, spot: Spot) -> str:
    """Braces, since the loop may have been the one statement under an `if`."""
    file, start, own = spot.site.file, spot.site.span.start, spot.site.text
    before = file.text(file.data.rfind(b"\n", 0, start) + 1, start)
    indent = re.sub(r"\S", " ", before)
    lines = made.text.replace("\r\n", "\n").strip("\n").rstrip().split("\n")
    label = f"hotloop: written by {made.transformer}; checked, but not proved."
    if spot.site.dialect.is_fortran:
        lines = [f"! {label}", indent + lines[0], *lines[1:]]
    else:
        lines = [f"{{ /* {label} */", indent + lines[0], *lines[1:], indent + "}"]
    ending = own[len(own.rstrip("\r\n")) :]
    return ("\r\n" if b"\r\n" in file.data else "\n").join(lines) + ending
