"""Turns "this holds in that inner loop" into a share of the whole code's time."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from hotloop.advice.metrics import Metric


class Fact(NamedTuple):
    name: str
    loop: int
    """The offset of the innermost loop around the statements for which it holds."""
    variable: str = ""
    text: str = ""
    """A value of its own, in place of the share."""


def tallied(facts: Iterable[Fact], weights: Mapping[int, float]) -> list[Metric]:
    """Each fact gets a row for its variable, and one for the code as a whole."""
    loops: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
    texts = {}
    weighty = (fact for fact in facts if weights.get(fact.loop))
    for fact in sorted(weighty, key=lambda fact: weights[fact.loop]):
        if fact.text:
            texts[fact.name] = Metric(fact.name, fact.text, "formula")
        else:
            loops[fact.name, fact.variable].add(fact.loop)
            loops[fact.name, ""].add(fact.loop)
    shares = (
        Metric(name, min(1.0, sum(weights[loop] for loop in places)), "estimated", variable)
        for (name, variable), places in loops.items()
    )
    return [*shares, *texts.values()]
