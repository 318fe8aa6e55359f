"""Orders a nest's candidates by the advice that `profile` would give, from the source alone."""

from collections.abc import Sequence
from functools import partial

from hotloop.advice.facts.rewrites import places_of, rewrite_facts
from hotloop.advice.facts.tally import tallied
from hotloop.advice.ranking import Adviser
from hotloop.analysis.model import Model
from hotloop.ir.source import Refusal
from hotloop.schedule.candidates import Candidate
from hotloop.workflows.common.containment import contained


def in_advised_order(
    model: Model, candidates: Sequence[Candidate], adviser: Adviser
) -> list[Candidate]:
    """Those that make the best change that only some of them make come first."""
    facts = contained(partial(rewrite_facts, model), model.nest.span.line)
    if isinstance(facts, Refusal):
        return list(candidates)
    places, depth = places_of(model), max(action.depth for action in model.actions)
    deepest = {places[action.number] for action in model.actions if action.depth == depth}
    advice = adviser.advise(tallied(facts, dict.fromkeys(deepest, 1 / len(deepest))))
    made = {one: {str(step.id) for step in one.steps} for one in candidates}
    telling = (
        name
        for name in (one.rule.id for one in advice)
        if 0 < sum(name in steps for steps in made.values()) < len(made)
    )
    best, threads = next(telling, ""), candidates[0].recipe.threads
    return sorted(candidates, key=lambda c: (c.recipe.threads != threads, best not in made[c]))
