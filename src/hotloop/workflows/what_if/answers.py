"""From the page's question to its answer."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from hotloop.analysis import caches
from hotloop.analysis.counts import TRIPS
from hotloop.analysis.limits import within_limit
from hotloop.analysis.model import Model
from hotloop.analysis.scope import Scope
from hotloop.emit.loops.scan import make_loops
from hotloop.ir.code import Code
from hotloop.ir.nest import Nest
from hotloop.ir.source import Refusal
from hotloop.machine.sizes import parse_caches
from hotloop.measure.program import Program
from hotloop.schedule.concurrency import with_threads
from hotloop.schedule.notes import Notes
from hotloop.workflows.analyzing import traffic
from hotloop.workflows.analyzing.procedures import Procedures
from hotloop.workflows.analyzing.sizes import Sizes, Symbols, read_settings
from hotloop.workflows.common.containment import contained
from hotloop.workflows.common.sources import Sources
from hotloop.workflows.scenes.traces import trace_of
from hotloop.workflows.what_if import arrays, loops
from hotloop.workflows.what_if.drafts import Draft
from hotloop.workflows.what_if.messages import (
    Answer,
    ArrayStep,
    LoopStep,
    Offer,
    Question,
    Taken,
    Version,
)
from hotloop.workflows.what_if.patches import patch_of
from hotloop.workflows.what_if.readings import Place, Reading, accepted, explained, start_of

_EFFORT = 0.3
_MOST_LOOP_OFFERS = 24


def answer(program: Program, sources: Sources, question: Question) -> Answer:
    """Changes the `program`'s scratch copy. Raises `InputError` for a step that is not legal."""
    on_loops = [step for step in question.steps if isinstance(step, LoopStep)]
    place = Place.of(program, sources, question.file, question)
    first = Reading.of(sources, place, 1 + sum(step.joins for step in on_loops))
    predictor = _Predictor(program, question)
    symbols = predictor.symbols(first)
    before, assumed = predictor.version(first.nest, symbols)

    draft = Draft(program, place, first)
    stored = [draft.store(step) for step in question.steps if isinstance(step, ArrayStep)]
    model, code = contained(draft.model, question.line), None
    offers: list[Offer] = []
    notes: list[str] = []
    done: list[str] = []
    threads = Notes()
    if on_loops or draft.copies:
        model = accepted(model)
    if isinstance(model, Model):
        order, done = accepted(loops.scheduled(model, on_loops))
        code = _code(model, order, threads) if on_loops or draft.copies else None
        offers += islice(loops.offers(Scope.of(model), order), _MOST_LOOP_OFFERS)
        offers += _joining(draft, on_loops, len(order))
    offers += arrays.offers(draft.nest, {step.array for step in draft.copies})
    if draft.contents or draft.by_hand:
        notes.append("A new layout holds for the whole program, the figures only for this nest.")
    if any(
        new.count(b"\n") != draft.originals[at].count(b"\n") for at, new in draft.contents.items()
    ):
        notes.append("Line numbers are now those of the files with the new declarations.")

    rewritten = (model, code) if isinstance(model, Model) and code else None
    later, after = predictor.symbols(draft.reading) if draft.contents else symbols, before
    if question.steps:
        after, assumed = predictor.version(draft.nest, later, rewritten)
    by_kind = {ArrayStep: iter(stored), LoopStep: (Taken(description=one) for one in done)}
    taken = [next(by_kind[type(step)]) for step in question.steps]
    warnings = [f"In place of its directives, hotloop {one.description}." for one in threads.steps]
    patch = None
    if taken and not draft.by_hand:
        patch, warnings = patch_of(draft, rewritten, taken, warnings)
    inner = first.loops[0].inner if isinstance(model, Refusal) else ()
    return Answer(
        taken=taken,
        before=before,
        after=after,
        offers=offers,
        obstacle=explained(model) if isinstance(model, Refusal) else None,
        inner=[start_of(first.function, one) for one in inner],
        patch=None if patch is None else base64.b64encode(patch).decode(),
        notes=[*warnings, *notes, *assumed],
    )


def _code(model: Model, order: loops.Items, notes: Notes) -> tuple[Code, ...]:
    """A rewrite drops the user's directives, so threaded loops get their threads anew."""
    if model.nest.is_threaded or model.nest.team:
        task = partial(with_threads, Scope.of(model), order, False, notes, reorders=False)
        order = accepted(within_limit(task, model.nest.span.line))
    return accepted(make_loops(model, order, reassociate=False))


def _joining(draft: Draft, steps: Sequence[LoopStep], count: int) -> Iterator[Offer]:
    reading = draft.reading
    if reading.following is None:
        return
    step = LoopStep(kind="fuse", at=[count - 1], joins=True)
    both, line = [*reading.loops, reading.following], reading.following.span.line
    model = contained(partial(draft.model, both), line)
    outcome = model if isinstance(model, Refusal) else loops.scheduled(model, [*steps, step])
    subject = f"this loop and the next, on line {line}"
    yield Offer(subject=subject, choices=[loops.choice("", step, outcome)])


@dataclass(frozen=True)
class _Predictor:
    program: Program
    question: Question

    def symbols(self, reading: Reading) -> Symbols:
        functions = reading.sources.functions_in(self.program.sources)
        sizes = Sizes(Procedures(reading.sources, functions), read_settings(self.question.sizes))
        return sizes.of(reading.nest, reading.function)

    def version(
        self, nest: Nest, symbols: Symbols, rewritten: tuple[Model, Sequence[Code]] | None = None
    ) -> tuple[Version, Sequence[str]]:
        """With what the cache model had to assume."""
        given = self.question.sizes.items()
        trips = {name.replace(TRIPS, "trips@"): n for name, n in given if name.startswith(TRIPS)}
        values, levels = {**symbols.values, **trips}, parse_caches(self.question.cache)
        if rewritten:
            moved = caches.predict_code(*rewritten, values, levels, effort=_EFFORT)
            trace = trace_of(rewritten[0].nest, symbols, rewritten[1])
        else:
            moved = caches.predict([nest], values, levels, effort=_EFFORT)
            trace = trace_of(nest, symbols)
        if isinstance(moved, Refusal):
            return Version(reason=moved.reason, trace=trace), ()
        origin = traffic.origin_of(moved.assumptions, moved.source)
        version = Version(
            misses=traffic.miss_reports(moved, origin),
            arrays={one.name: traffic.miss_reports(one, origin) for one in moved.arrays},
            trace=trace,
        )
        return version, moved.assumptions
