"""Turns the choices of a tuning search into a nest's new text, unless they are illegal."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache, cached_property, partial

from hotloop.analysis.aliasing import Overlaps
from hotloop.analysis.limits import within_limit
from hotloop.analysis.model import Guard, Model
from hotloop.analysis.scope import Scope
from hotloop.analysis.transfers import with_transfers
from hotloop.emit.loops.scan import make_loops
from hotloop.emit.printers import printer_for
from hotloop.ir.code import Code, Directive, For, If, Let, Offload, Threads, Transfer
from hotloop.ir.replacement import Replacement
from hotloop.ir.schedule import Item, Sweep, is_innermost
from hotloop.ir.source import Refusal
from hotloop.schedule import placement
from hotloop.schedule.arrange import arrange
from hotloop.schedule.candidates import caption
from hotloop.schedule.in_place import directives_for
from hotloop.schedule.notes import Done, Notes, headline
from hotloop.schedule.recipe import Recipe


class Construct(StrEnum):
    SERIAL = "serial"
    THREADS = "parallel for"
    TEAMS = "target teams distribute"
    TEAMS_OF_THREADS = "target teams distribute parallel for"

    @property
    def is_offloaded(self) -> bool:
        return self in (Construct.TEAMS, Construct.TEAMS_OF_THREADS)


class Vectors(StrEnum):
    UNASKED = "none"
    OPENMP = "omp simd"
    GCC = "GCC ivdep"
    CLANG = "clang loop vectorize"


@dataclass(frozen=True)
class Prescription:
    """A size of 0 is left to the compiler."""

    construct: Construct
    recipe: Recipe | None = None
    """None keeps the user's loops. A recipe chooses by itself which loops get what."""
    level: int = 0
    """The least depth of the loops that carry the construct."""
    collapse: int = 1
    clauses: tuple[str, ...] = ()
    by_pointer: bool = False
    vectors: Vectors = Vectors.UNASKED
    lanes: int = 0
    interleave: int = 0
    unroll: int = 0


@dataclass(frozen=True)
class Prescribed:
    replacement: Replacement
    reorders_sums: bool
    keeps_loops: bool = False
    steps: tuple[Done, ...] = ()
    """What a recipe did."""


_Order = tuple[Item, ...]


class Prescriber:
    def __init__(
        self, model: Model, reassociate: bool, is_clang: bool, must_keep_loops: bool = False
    ) -> None:
        self.model, self._reassociate, self._is_clang = model, reassociate, is_clang
        self._line = model.nest.span.line
        self._must_keep_loops = must_keep_loops
        self._order = cache(self._order_for)
        self._directives = cache(self._directives_for)

    def make(self, wanted: Prescription) -> Prescribed | Refusal:
        task = self._rewritten if wanted.recipe else self._as_written
        return within_limit(lambda: task(wanted), self._line)

    def carriers(self, level: int) -> list[str]:
        """The counters of the loops that get the threads."""
        sweeps = self._sweeps(level)
        countings = (one.loop.counting for one in sweeps if one.threaded and one.loop)
        return list(dict.fromkeys(one.counter.text for one in countings if one))

    @cached_property
    def obstacles(self) -> list[Refusal]:
        """What keeps threads from its loops, the outermost first."""
        found: list[Refusal] = []
        scope, order = Scope.of(self.model), self.model.order
        task = partial(placement.threaded_from, scope, order, 0, self._reassociate, found)
        refusal = within_limit(task, self._line)
        return [*found, refusal] if isinstance(refusal, Refusal) else found

    @property
    def outermost_obstacle(self) -> Refusal | None:
        is_threaded = self._sweeps(0)[0].threaded
        return None if is_threaded else next(iter(self.obstacles), None)

    @cached_property
    def transfers(self) -> tuple[Model, tuple[Transfer, ...]] | Refusal:
        return with_transfers(self.model)

    def _sweeps(self, level: int) -> list[Sweep]:
        """With threads from that level on, as far as that can be worked out."""
        order = within_limit(partial(self._order, level, False), self._line)
        return list(placement.sweeps_in(self.model.order if isinstance(order, Refusal) else order))

    def _order_for(self, level: int | None, has_vectors: bool) -> _Order:
        scope, order = Scope.of(self.model), self.model.order
        if has_vectors:
            return placement.in_lanes(scope, self._order(level, False), self._reassociate)
        if level is None:
            return order
        return placement.threaded_from(scope, order, level, self._reassociate, [])

    def _directives_for(self, level: int | None, has_vectors: bool) -> list[Directive] | None:
        order = self._order(level, has_vectors)
        if order == self.model.order:
            return []
        return directives_for(self.model, order, self._reassociate)

    def _as_written(self, wanted: Prescription) -> Prescribed | Refusal:
        level = None if wanted.construct is Construct.SERIAL else wanted.level
        has_vectors = wanted.vectors is not Vectors.UNASKED
        order = self._order(level, has_vectors)
        if refusal := self._unmet(wanted, order):
            return refusal
        printed = self._in_place(wanted, self._directives(level, has_vectors))
        # New loops hand back last values, and get the headers that OpenMP wants.
        is_plain = (
            not self._must_keep_loops
            and not (wanted.construct.is_offloaded or wanted.unroll or wanted.lanes)
            and wanted.collapse == 1
            and wanted.vectors in (Vectors.UNASKED, Vectors.OPENMP)
            and all(is_innermost(one) for one in placement.sweeps_in(order) if one.vector)
        )
        if isinstance(printed, Refusal) and is_plain and order != self.model.order:
            return self._as_new_loops(wanted, self.model, order)
        return printed

    def _unmet(self, wanted: Prescription, order: _Order) -> Refusal | None:
        sweeps, nest = list(placement.sweeps_in(order)), self.model.nest
        if wanted.construct is not Construct.SERIAL and not any(one.threaded for one in sweeps):
            return Refusal("no loop of it can take threads", self._line)
        if wanted.vectors is not Vectors.UNASKED and not any(one.vector for one in sweeps):
            return Refusal("no loop of it can take vectors", self._line)
        if nest.team and (wanted.construct is not Construct.THREADS or wanted.level):
            return Refusal("the threads around it must share its outermost loop", self._line)
        if (nest.team or wanted.construct.is_offloaded) and not placement.is_all_threaded(order):
            return Refusal("some of its statements stand outside the parallel loops", self._line)
        return None

    def _in_place(
        self, wanted: Prescription, directives: list[Directive] | None
    ) -> Prescribed | Refusal:
        model = self.model
        directives = directives and placement.collapsed(model, directives, wanted.collapse)
        if directives is None:
            return Refusal("its loops do not take these directives as they stand", self._line)
        directives = self._with_hints(wanted, [_with_clauses(one, wanted) for one in directives])
        if not directives:
            return Refusal("no loop of it takes the compiler's own pragmas", self._line)
        if wanted.construct.is_offloaded:
            if isinstance(self.transfers, Refusal):
                return self.transfers
            if not placement.keeps_nothing_on_host(model, directives):
                return Refusal(
                    "the loops around the parallel ones have data of their own", self._line
                )
            model, transfers = self.transfers
            has_threads = wanted.construct is Construct.TEAMS_OF_THREADS
            offload = Offload(transfers, has_threads, wanted.by_pointer)
            directives = [replace(d, offload=offload) if d.threads else d for d in directives]
        elif not any(one.needs_proof for one in directives):
            model = replace(model, guard=Guard((), Overlaps()))
        reorders = any(one.reductions for one in directives)
        summary = caption(model, "tuned", not reorders)
        printed = printer_for(model.nest).print_in_place(model, directives, summary)
        return printed if isinstance(printed, Refusal) else Prescribed(printed, reorders, True)

    def _with_hints(self, wanted: Prescription, directives: list[Directive]) -> list[Directive]:
        """None at all, if a hint that is wanted has no loop to stand on."""
        if wanted.vectors in (Vectors.GCC, Vectors.CLANG):
            vectors = [one for one in directives if one.vector]
            if not all(placement.has_no_memory_dependence(self.model, one) for one in vectors):
                return []
            hints = (_vector_hint(wanted),)
            directives = [replace(one, hints=hints) if one.vector else one for one in directives]
        if not wanted.unroll:
            return directives
        count = wanted.unroll
        hint = f"clang loop unroll_count({count})" if self._is_clang else f"GCC unroll {count}"
        # Compilers take no pragma of their own on a loop that OpenMP has.
        taken = {loop.span for one in directives if not one.hints for loop in one.loops}
        free = [one for one in placement.innermost_loops(self.model) if one.span not in taken]
        by_place = {one.loop.span: one for one in directives}
        for loop in free:
            old = by_place.get(loop.span, Directive(loop, None, False, ()))
            by_place[loop.span] = replace(old, hints=(*old.hints, hint))
        return [by_place[span] for span in sorted(by_place)] if free else []

    def _rewritten(self, wanted: Prescription) -> Prescribed | Refusal:
        assert wanted.recipe is not None
        recipe = replace(
            wanted.recipe,
            threads=wanted.construct is Construct.THREADS,
            vector=wanted.vectors is Vectors.OPENMP,
            reassociate=self._reassociate,
        )
        notes = Notes()
        arranged = arrange(self.model, recipe, notes)
        if arranged is None:
            return Refusal("its loops cannot be rewritten in that way", self._line)
        model, order = arranged
        refusal = self._unmet(wanted, order)
        return refusal or self._as_new_loops(wanted, model, order, tuple(notes.steps))

    def _as_new_loops(
        self, wanted: Prescription, model: Model, order: _Order, steps: tuple[Done, ...] = ()
    ) -> Prescribed | Refusal:
        code = make_loops(model, order, self._reassociate)
        if isinstance(code, Refusal):
            return code
        strict = replace(model, nest=replace(model.nest, shared_sums=frozenset()))
        may_reorder = self._reassociate or bool(model.nest.shared_sums)
        reorders = may_reorder and Scope.of(strict).violation(order) is not None
        code = _all_with_clauses(code, wanted.clauses)
        summary = caption(model, headline(steps) if steps else "tuned", not reorders)
        printed = printer_for(model.nest).print_nest(model, code, summary)
        if isinstance(printed, Refusal):
            return printed
        return Prescribed(printed, reorders, steps=steps)


def _vector_hint(wanted: Prescription) -> str:
    if wanted.vectors is Vectors.GCC:
        return "GCC ivdep"
    sizes = {"vectorize_width": wanted.lanes, "interleave_count": wanted.interleave}
    options = (f"{name}({size})" for name, size in sizes.items() if size)
    return " ".join(["clang loop vectorize(assume_safety)", *options])


def _chosen(threads: Threads | None, clauses: Sequence[str]) -> Threads | None:
    if threads is None or threads.ordered:
        return threads
    return replace(threads, uneven=False, clauses=tuple(clauses))


def _with_clauses(directive: Directive, wanted: Prescription) -> Directive:
    threads = _chosen(directive.threads, wanted.clauses)
    return replace(directive, threads=threads, lanes=wanted.lanes * directive.vector)


def _all_with_clauses(codes: Iterable[Code], clauses: Sequence[str]) -> tuple[Code, ...]:
    def changed(code: Code) -> Code:
        match code:
            case For(threads=Threads()):
                return replace(code, threads=_chosen(code.threads, clauses))
            case For() | Let():
                return replace(code, body=_all_with_clauses(code.body, clauses))
            case If():
                then, otherwise = (
                    _all_with_clauses(c, clauses) for c in (code.then, code.otherwise)
                )
                return replace(code, then=then, otherwise=otherwise)
        return code

    return tuple(map(changed, codes))
