"""Turns recipes into source text, and chooses among the candidates that were timed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from hotloop.analysis import sets
from hotloop.analysis.model import Model
from hotloop.emit.c.nest import Replacement, print_nest
from hotloop.emit.loops.scan import make_loops
from hotloop.ir.code import Code, Declare, walk_code
from hotloop.ir.source import Refusal
from hotloop.schedule.arrange import arrange
from hotloop.schedule.notes import Done, Notes, Rewrite, headline
from hotloop.schedule.recipe import Recipe

TIE = 1.04
"""Times within this factor of each other count as equal."""


@dataclass(frozen=True, eq=False)
class Candidate:
    recipe: Recipe
    steps: tuple[Done, ...]
    replacement: Replacement

    @property
    def reorders_sums(self) -> bool:
        return any(step.id is Rewrite.REASSOCIATE for step in self.steps)

    @property
    def length(self) -> int:
        return sum(
            text.count("\n") + 1 for text in (self.replacement.text, *self.replacement.definitions)
        )

    @property
    def description(self) -> str:
        sizes = self.recipe.band_tiles + self.recipe.sizes
        return headline(self.steps) + (f" ({', '.join(map(str, sizes))})" if sizes else "")


class Proposer:
    """Makes each distinct candidate of one nest once, and remembers what stood in the way."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.obstacles: list[Refusal] = []
        self._seen: set[Recipe | str] = set()

    def _is_new(self, key: Recipe | str) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def make(self, recipe: Recipe) -> Candidate | None:
        if not self._is_new(recipe):
            return None
        notes, line = Notes(obstacles=self.obstacles), self.model.nest.span.line
        arranged = sets.within_limit(lambda: arrange(self.model, recipe, notes), line)
        if not arranged or isinstance(arranged, Refusal) or not self._is_new(repr(arranged[1])):
            return None
        model, order = arranged
        code = notes.unless_refused(make_loops(model, order, recipe.reassociate))
        if not code:
            return None
        _note_buffers(code, notes)
        is_exact = not notes.has(Rewrite.REASSOCIATE)
        promise = (
            "each value is computed as before" if is_exact else "sums are taken in another order"
        )
        printed = notes.unless_refused(
            print_nest(model, code, f"{headline(notes.steps)}; {promise}.")
        )
        return Candidate(recipe, tuple(notes.steps), printed) if printed else None


def best(ratios: Mapping[Candidate, float]) -> Candidate | None:
    """The fastest; or, among those that tie with it, the shortest patch that keeps every bit."""
    if not ratios:
        return None
    ties = (one for one, ratio in ratios.items() if ratio <= min(ratios.values()) * TIE)
    return min(ties, key=lambda one: (one.reorders_sums, one.length, ratios[one]))


def _note_buffers(code: Iterable[Code], notes: Notes) -> None:
    for buffer in (one.buffer for one in walk_code(code) if isinstance(one, Declare)):
        name = buffer.variable.text
        if buffer.whole and buffer.shape:
            notes.did(
                Rewrite.EXPAND_SCALAR, f"gave each iteration of a strip its own copy of `{name}`"
            )
        elif buffer.suffix == "_panel":
            notes.did(Rewrite.PACK, f"copied the part of `{name}` in use into a contiguous panel")
