"""Turns recipes into source text, and chooses among the candidates that were timed."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from hotloop.analysis.limits import within_limit
from hotloop.analysis.model import Model
from hotloop.emit.loops import packed_tiles
from hotloop.emit.loops.scan import make_loops
from hotloop.emit.printers import printer_for
from hotloop.ir.code import Code, Declare, walk_code
from hotloop.ir.replacement import WIDE_VECTORS, Replacement
from hotloop.ir.schedule import Item
from hotloop.ir.source import Refusal
from hotloop.schedule.arrange import arrange
from hotloop.schedule.in_place import directives_for
from hotloop.schedule.notes import Done, Notes, Rewrite, headline
from hotloop.schedule.recipe import Recipe

TIE = 1.04
"""Times within this factor of each other count as equal."""


@dataclass(frozen=True, eq=False)
class Candidate:
    recipe: Recipe
    steps: tuple[Done, ...]
    replacement: Replacement
    model: Model
    """With the guard that this version needs."""
    length: int
    """The lines that it adds."""
    code: Sequence[Code] = ()
    """Its loops; empty where it keeps the user's."""
    plugin: str = ""
    """Names the user's transformer that wrote it, if one did. Nothing is proved of it then."""

    @property
    def reorders_sums(self) -> bool:
        return any(step.id is Rewrite.REASSOCIATE for step in self.steps)

    @property
    def flags(self) -> tuple[str, ...]:
        """Those that it would like. Register blocks are bound by arithmetic, and so by width."""
        return self.replacement.flags + (WIDE_VECTORS,) * (self.recipe.shape == "block")

    @property
    def description(self) -> str:
        if self.plugin:
            return f"from {self.plugin}"
        sizes: tuple[object, ...] = self.recipe.band_tiles + self.recipe.sizes
        sizes += self.recipe.tail or ()
        sizes += ("packed",) * self.recipe.pack + ("single loads",) * self.recipe.loads_singly
        sizes += ("own work arrays",) * self.recipe.privatize
        sizes += ("outer vectors",) * self.recipe.outer_vectors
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
        # What stands in the way of a recipe on copies is known from the same one without.
        notes = Notes(obstacles=[] if recipe.copies else self.obstacles)
        line = self.model.nest.span.line
        arranged = within_limit(lambda: arrange(self.model, recipe, notes), line)
        if not arranged or isinstance(arranged, Refusal):
            return None
        model, order = arranged
        if not self._is_new(repr((order, recipe.copies, recipe.privatize))):
            return None
        moves_data = recipe.copies or recipe.pack or recipe.privatize
        is_new = moves_data or model.nest.team
        printed = None if is_new else self._in_place(model, order, recipe, notes)
        code: Sequence[Code] = ()
        if printed is None:
            code = notes.unless_refused(make_loops(model, order, recipe.reassociate)) or ()
            printed = self._as_new_loops(model, code, notes)
        if printed is None or (recipe.pack and not notes.has(Rewrite.PACK)):
            return None
        length = _added_lines(model, printed)
        return Candidate(recipe, tuple(notes.steps), printed, model, length, code)

    def only_with_threads(self, candidate: Candidate) -> Candidate:
        """The same loops, under a guard that leaves a single thread to the original."""
        model = replace(candidate.model, guard=replace(candidate.model.guard, wants_threads=True))
        printed = self._as_new_loops(model, candidate.code, Notes(list(candidate.steps)))
        return replace(candidate, model=model, replacement=printed) if printed else candidate

    def _in_place(
        self, model: Model, order: tuple[Item, ...], recipe: Recipe, notes: Notes
    ) -> Replacement | None:
        def task() -> Replacement | Refusal | None:
            found = directives_for(model, order, recipe.reassociate)
            printer = printer_for(model.nest)
            return printer.print_in_place(model, found, _summary(model, notes)) if found else None

        printed = within_limit(task, model.nest.span.line)
        return None if isinstance(printed, Refusal) else printed

    def _as_new_loops(self, model: Model, code: Sequence[Code], notes: Notes) -> Replacement | None:
        if not code:
            return None
        _note_buffers(code, notes)
        printer = printer_for(model.nest)
        return notes.unless_refused(printer.print_nest(model, code, _summary(model, notes)))


def _added_lines(model: Model, new: Replacement) -> int:
    nest = model.nest
    old = nest.file.text(nest.span.start, nest.span.end).splitlines()
    lines = (line for text in (new.text, *new.definitions) for line in text.splitlines())
    return (Counter(map(str.strip, lines)) - Counter(map(str.strip, old))).total()


def _summary(model: Model, notes: Notes) -> str:
    return caption(model, headline(notes.steps), not notes.has(Rewrite.REASSOCIATE))


def caption(model: Model, done: str, is_exact: bool) -> str:
    """The comment above a changed nest."""
    promise = "each value is computed as before" if is_exact else "sums are taken in another order"
    # Fortran forbids overlapping arguments anyway.
    relies = model.relies_on_callers and not model.nest.dialect.is_fortran
    return f"{done}; {promise}.{' Callers pass separate arrays.' * relies}"


def best(ratios: Mapping[Candidate, float], tie: float = TIE) -> Candidate | None:
    """The fastest; or, among those that tie with it, the shortest patch that keeps every bit."""
    if not ratios:
        return None
    ties = (one for one, ratio in ratios.items() if ratio <= min(ratios.values()) * tie)
    return min(ties, key=lambda one: (bool(one.plugin), one.reorders_sums, one.length, ratios[one]))


def _note_buffers(code: Iterable[Code], notes: Notes) -> None:
    for buffer in (one.buffer for one in walk_code(code) if isinstance(one, Declare)):
        name = buffer.variable.text
        if buffer.whole and buffer.shape:
            rewrite = Rewrite.PRIVATIZE if buffer.variable.axes else Rewrite.EXPAND_SCALAR
            notes.did(rewrite, f"gave each iteration of a strip its own copy of `{name}`")
        elif buffer.suffix == "_panel":
            notes.did(Rewrite.PACK, f"copied the part of `{name}` in use into a contiguous panel")
        elif buffer.suffix == packed_tiles.SUFFIX:
            notes.did(Rewrite.PACK, f"worked on a small, transposed copy of each tile of `{name}`")
