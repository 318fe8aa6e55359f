"""The nests to tune: those that are marked, or else the hot ones."""

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial

from hotloop.analysis.limits import within_limit
from hotloop.analysis.model import Model, build_model
from hotloop.analysis.scope import Scope
from hotloop.ir.outline import FunctionOutline, LoopOutline
from hotloop.ir.schedule import Item, Sweep
from hotloop.ir.source import MAY_OVERLAP, Refusal
from hotloop.measure.attribution import Attribution, attribute
from hotloop.measure.sampling import Profile
from hotloop.measure.sites import Site
from hotloop.schedule.placement import sweeps_in, threaded_from
from hotloop.workflows.common.containment import contained
from hotloop.workflows.common.sources import Sources
from hotloop.workflows.optimizing.hot_loops import hot_loops
from hotloop.workflows.optimizing.spots import Spot, SpotFinder, model_of, site_of
from hotloop.workflows.tuning.pragmas.marks import Lifted

LEAST_SHARE = 0.05
"""Variants are judged by the time of whole runs, in whose noise a cooler loop is lost."""


@dataclass(frozen=True, eq=False)
class Subject:
    function: FunctionOutline
    model: Model
    site: Site
    is_marked: bool = False
    is_vouched_for: bool = False
    """Whether only the mark says that its arrays do not overlap."""
    mark_starts_threads: bool = False

    @property
    def has_threads(self) -> bool:
        """In the user's own build."""
        return self.mark_starts_threads or self.model.nest.is_threaded

    @property
    def frees_all_sums(self) -> bool:
        """Whether its marks allow all that `--reassociate` would, which includes vectors."""
        sums = {one.variable.key for one in self.model.dependences if one.reduction}
        return self.is_marked and bool(sums) and sums <= self.model.nest.shared_sums

    @property
    def line(self) -> int:
        return self.model.nest.body[0].span.line

    @property
    def place(self) -> str:
        return f"{self.function.file.path}:{self.line}"


def sentence(place: str, what: str, refusal: Refusal) -> str:
    is_placed = place.endswith(f":{refusal.line}") or f"line {refusal.line} " in refusal.reason
    line = f" (line {refusal.line})" * (not is_placed)
    remedy = f" To lift that, {refusal.remedy}." * bool(refusal.remedy)
    return f"{place}: {what}: {refusal.reason}{line}.{remedy}"


def marked_subjects(
    sources: Sources, marks: Sequence[Lifted], wanted: Iterable[Lifted], is_active: bool
) -> Iterator[Subject | str]:
    """The outermost of them that can be read, and a sentence on each that cannot."""
    closed: list[Lifted] = []
    for lifted in sorted(wanted, key=lambda one: (one.function.file.path, one.mark.loop.span)):
        if any(_encloses(one, lifted) for one in closed):
            continue
        found = contained(
            partial(_marked, sources, marks, lifted, is_active), lifted.mark.loop.span.line
        )
        if isinstance(found, Subject) or lifted.stands_alone:
            closed.append(lifted)
        yield (
            found
            if isinstance(found, Subject)
            else sentence(lifted.place, "the marked loop is left alone", found)
        )


def _encloses(outer: Lifted, inner: Lifted) -> bool:
    is_beside = outer.function.file == inner.function.file
    return is_beside and outer.mark.loop.span.contains(inner.mark.loop.span)


def _marked(
    sources: Sources, marks: Sequence[Lifted], lifted: Lifted, is_active: bool
) -> Subject | Refusal:
    # The text has changed since, but no line's number has.
    line, functions = lifted.mark.loop.span.line, sources.functions_in([lifted.function.file.path])
    function, loop = next((f, o) for f in functions for o in _all(f.loops) if o.span.line == line)
    nest = sources.read(function, [loop])
    if isinstance(nest, Refusal):
        return nest
    model = model_of(sources, nest, function, [loop])
    if is_vouched_for := isinstance(model, Refusal) and model.cause == MAY_OVERLAP:
        model = build_model(nest, is_vouched_for=True)
    if isinstance(model, Refusal):
        return model
    if is_active and not lifted.is_shared_out:
        private = {name for one in marks if _encloses(lifted, one) for name in one.mark.private}
        outliving = [one.variable for one in model.footprints if one.is_written]
        for variable in outliving:
            if private & {variable.text, variable.text.lower() * nest.dialect.is_fortran}:
                reason = f"it makes `{variable.text}` private, whose value may be used elsewhere"
                return Refusal(reason, line, "declare it inside the loop")
    lines = {one.mark.loop.span.line for one in marks if _encloses(lifted, one)}
    model = within_limit(partial(_with_its_sums, model, lines), line)
    if isinstance(model, Refusal):
        return model
    site = site_of(model, function)
    if isinstance(site, Refusal):
        return site
    starts_threads = is_active and lifted.mark.name != "loop"
    return Subject(function, model, site, True, is_vouched_for, starts_threads)


def _with_its_sums(model: Model, lines: Set[int]) -> Model:
    """A mark lets passes run in any order, so also the terms of a sum over them.

    `lines` are those of the marked loops.
    """

    def sums(scope: Scope, items: Sequence[Item], free: Set[str]) -> Iterator[tuple[str, bool]]:
        for sweep in (one for one in items if isinstance(one, Sweep)):
            folded = (one.variable for one in scope.carried_by(sweep) if one.reduction)
            carried = {one.key for one in folded if not one.axes}
            is_marked = sweep.loop is not None and sweep.loop.span.line in lines
            inside = free | carried if is_marked else free
            yield from ((key, key in inside) for key in carried)
            yield from sums(scope.inside(sweep), sweep.body, inside)

    found = set(sums(Scope.of(model), model.order, frozenset()))
    free = {key for key, _ in found if (key, False) not in found}
    return replace(model, nest=replace(model.nest, shared_sums=model.nest.shared_sums | free))


def _all(loops: Iterable[LoopOutline]) -> Iterator[LoopOutline]:
    for loop in loops:
        yield loop
        yield from _all(loop.inner)


def hot_subjects(
    sources: Sources, profile: Profile, focus: FunctionOutline | None, reassociate: bool
) -> Iterator[Subject | str]:
    """Nests that do not lie inside each other, and a sentence on each hot loop that has none."""
    sampled = sources.functions_in(profile.files_worth_reading())
    functions = sources.reached_from(focus) if focus else sampled
    shares = attribute(profile, list(dict.fromkeys([*sampled, *functions])))
    least = LEAST_SHARE * (shares.function_share(focus) if focus else 1)
    loops = hot_loops(functions, shares, profile, least)
    spots = SpotFinder(sources, shares, least).spots(loops)
    spots = [one for one in spots if len(one.model.nest.body) == 1]
    threaded = [one for one in spots if _is_mostly_parallel(one, shares, reassociate)]
    own = [one for one in spots if shares.own_share(*_outline(one)) >= least / 2]
    chosen: list[Spot] = []
    for group in threaded, own:
        for spot in sorted(group, key=lambda one: sum(other.encloses(one) for other in spots)):
            if not any(spot is one or spot.encloses(one) or one.encloses(spot) for one in chosen):
                chosen.append(spot)
    yield from (Subject(one.owners[0].function, one.model, one.site) for one in chosen)
    for hot in loops:
        if hot.is_hot_itself and hot.obstacles and all(hot not in one.owners for one in chosen):
            place = f"{hot.function.file.path}:{hot.loop.span.line}"
            yield sentence(place, "the hot loop is left alone", hot.obstacles[-1])


def _outline(spot: Spot) -> tuple[FunctionOutline, LoopOutline]:
    function = spot.owners[0].function
    return function, next(one for one in _all(function.loops) if spot.site.span.contains(one.span))


def _is_mostly_parallel(spot: Spot, shares: Attribution, reassociate: bool) -> bool:
    """Not so a time loop that calls the kernel, and has a small parallel loop beside the call."""
    model = spot.model
    task = partial(threaded_from, Scope.of(model), model.order, 0, reassociate, [])
    order = within_limit(task, spot.site.span.line)
    sweeps = () if isinstance(order, Refusal) else sweeps_in(order)
    lines = {one.loop.span.line for one in sweeps if one.threaded and one.loop}
    function, whole = _outline(spot)
    carriers = (one for one in _all([whole]) if one.span.line in lines)
    share = sum(shares.total_share(function, one) for one in carriers)
    return bool(lines) and 2 * share >= shares.total_share(function, whole)
