"""The legal forms of one nest. Each is found by writing it; its sizes cannot make it illegal."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from hotloop.ir.source import Refusal
from hotloop.machine.host import Host
from hotloop.schedule.notes import Rewrite
from hotloop.schedule.prescriptions import Construct, Prescriber, Prescription, Vectors
from hotloop.schedule.recipe import Recipe, first_recipes
from hotloop.workflows.common.containment import contained
from hotloop.workflows.tuning.pragmas.loops import Subject

AS_WRITTEN = "none"
_MOST_COLLAPSED = 3
_MOST_LEVELS = 4
_REORDER = "reorder"
_REWRITES = {
    "reorder": _REORDER,
    "tile": "tile",
    "jam": "unroll_and_jam",
    "block": "register_block",
}
_TIME_TILE = "time_tile"
_MOVES = {Rewrite.INTERCHANGE, Rewrite.DISTRIBUTE}
"""Without one of them, reordered loops are the user's own in other words."""


@dataclass(frozen=True)
class Means:
    """What the compiler and the machine offer."""

    host: Host
    threads: int
    """1 where no patch may use OpenMP's threads."""
    has_simd: bool
    has_device: bool
    is_clang: bool
    reassociate: bool


class Form(NamedTuple):
    """In the order in which the search chooses."""

    construct: Construct
    rewrite: str = AS_WRITTEN
    level: int = 0
    collapse: int = 1
    vectors: Vectors = Vectors.UNASKED
    is_unrolled: bool = False


class Forms:
    def __init__(self, subject: Subject, means: Means) -> None:
        self._subject, self._means = subject, means
        # New loops may reorder what one pass does, of which the mark says nothing.
        self.prescriber = Prescriber(
            subject.model, means.reassociate, means.is_clang, subject.is_vouched_for
        )
        self.recipes: dict[str, Recipe] = {}
        self.legal: list[Form] = []
        self.in_place: set[Form] = set()
        """Those that keep the user's own loops."""
        self.refusals: dict[Form, Refusal] = {}
        self._texts: set[str] = set()
        for form in self._as_written():
            self._admit(form)
        if not subject.is_vouched_for:
            self._admit_rewrites()

    @property
    def plain(self) -> Form | None:
        """The simplest with threads."""
        return next((one for one in self.legal if one.construct is Construct.THREADS), None)

    def prescription(self, form: Form) -> Prescription:
        return Prescription(
            form.construct,
            self.recipes.get(form.rewrite),
            form.level,
            form.collapse,
            vectors=form.vectors,
            unroll=2 * form.is_unrolled,
        )

    def _admit(self, form: Form) -> bool:
        """Forms that give the same text count once."""
        line = self._subject.line
        made = contained(lambda: self.prescriber.make(self.prescription(form)), line)
        if isinstance(made, Refusal):
            self.refusals[form] = made
            return False
        if form.rewrite == _REORDER and not _MOVES.intersection(one.id for one in made.steps):
            return False
        code = "".join(one for one in made.replacement.text.splitlines() if "hotloop:" not in one)
        if code in self._texts:
            return False
        self._texts.add(code)
        self.legal.append(form)
        self.in_place |= {form} if made.keeps_loops else set()
        return True

    def _constructs(self) -> list[Construct]:
        means, subject = self._means, self._subject
        # A loop that the user gave threads keeps them, whatever is faster on this input.
        serial = [Construct.SERIAL] * (not subject.has_threads)
        if subject.is_vouched_for and self.prescriber.outermost_obstacle:
            return serial
        if subject.has_threads and means.threads == 1:
            return []
        on_device = [Construct.TEAMS_OF_THREADS, Construct.TEAMS] * means.has_device
        return [Construct.THREADS] * (means.threads > 1) + serial + on_device

    def _as_written(self) -> Iterator[Form]:
        subject, means = self._subject, self._means
        depth = max(action.depth for action in subject.model.actions)
        own = Vectors.CLANG if means.is_clang else Vectors.GCC
        vectors = [Vectors.UNASKED, *[Vectors.OPENMP] * means.has_simd, own]
        if subject.is_vouched_for and depth > 1:
            depth, vectors = 1, vectors[:1]
        for construct in self._constructs():
            levels = range(1 if construct is Construct.SERIAL else min(depth, _MOST_LEVELS))
            for level in levels:
                most = 1 if construct is Construct.SERIAL else min(depth - level, _MOST_COLLAPSED)
                for collapse, kind, is_unrolled in product(
                    range(1, most + 1), vectors, (False, True)
                ):
                    yield Form(construct, AS_WRITTEN, level, collapse, kind, is_unrolled)

    def _admit_rewrites(self) -> None:
        means = self._means
        constructs = [one for one in self._constructs() if not one.is_offloaded]
        vectors = [Vectors.OPENMP] * means.has_simd + [Vectors.UNASKED]
        for recipe in first_recipes(self._subject.model, means.host, False, means.reassociate):
            name = _TIME_TILE if recipe.band_tiles else _REWRITES.get(recipe.shape)
            extras = recipe.straight, recipe.hoist, recipe.tabulate, recipe.privatize
            is_mixed = any(extras) or (recipe.band_tiles and recipe.sizes)
            if name is None or name in self.recipes or is_mixed:
                continue
            self.recipes[name] = recipe
            forms = (Form(one, name, vectors=kind) for one, kind in product(constructs, vectors))
            if not [form for form in forms if self._admit(form)]:
                del self.recipes[name]
