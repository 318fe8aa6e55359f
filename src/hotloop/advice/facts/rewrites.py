"""Which rewrites are legal for a nest, by the checks that `optimize` makes, and for which array."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from hotloop.advice.facts.tally import Fact
from hotloop.analysis.accesses import Access
from hotloop.analysis.actions import Action
from hotloop.analysis.limits import within_limit
from hotloop.analysis.model import Model
from hotloop.analysis.scope import Scope
from hotloop.analysis.strides import Stride, loop_name, stride
from hotloop.ir.nest import Loop, walk_nodes
from hotloop.ir.schedule import Item, Leaf, Sweep, actions_in, is_innermost, walk_items
from hotloop.ir.source import Refusal
from hotloop.schedule.arrange import arrange
from hotloop.schedule.notes import Notes, Rewrite
from hotloop.schedule.recipe import Recipe, Tail
from hotloop.transforms.concurrent import parallelize, vectorize
from hotloop.transforms.distribute import distribute
from hotloop.transforms.hoist import hoist

_TILE, _JAM, _STRIP = 32, 4, 256
_Chains = dict[int, tuple[Sweep, ...]]
"""By action, the sweeps around it from the outermost on."""


def rewrite_facts(model: Model) -> list[Fact]:
    """Of the outermost loop. Inner loops have more to say as nests of their own."""
    nest = _Nest(model)
    steps = (
        nest.strides,
        nest.interchange,
        nest.tiling,
        nest.time_tiling,
        nest.jamming,
        nest.hoisting,
        nest.threads,
        nest.vectors,
        nest.splitting,
    )
    return [fact for step in steps for fact in _within_limit(step(), model)]


def fusion_facts(model: Model) -> list[Fact]:
    """Of several loops side by side."""
    return _within_limit(_Nest(model).fusion(), model)


def _within_limit(facts: Iterator[Fact], model: Model) -> list[Fact]:
    found = within_limit(lambda: list(facts), model.nest.span.line)
    return [] if isinstance(found, Refusal) else found


def places_of(model: Model) -> dict[int, int]:
    """By action, the offset of the innermost loop that its time goes to."""
    loops = [node for node in walk_nodes(model.nest.body) if isinstance(node, Loop)]
    return {
        action.number: max(
            (loop.span.start for loop in loops if loop.span.contains(action.node.span)), default=0
        )
        for action in model.actions
    }


def _chains(items: Sequence[Item], outer: tuple[Sweep, ...] = ()) -> _Chains:
    found: _Chains = {}
    for item in items:
        if isinstance(item, Leaf):
            found[item.action] = outer
        else:
            found |= _chains(item.body, (*outer, item))
    return found


class _Nest:
    def __init__(self, model: Model) -> None:
        self._model, self._places, self._written = model, places_of(model), _chains(model.order)
        self._root = next((item for item in model.order if isinstance(item, Sweep)), None)
        self._uses = [
            (action, access)
            for action in model.actions
            for access in action.accesses
            if access.subscripts and not access.private and action.depth and not action.has_loop
        ]

    def _fact(self, name: str, action: Action, access: Access | None = None) -> Fact:
        return Fact(name, self._places[action.number], access.variable.text if access else "")

    def _everywhere(self, name: str, variable: str = "") -> Iterator[Fact]:
        return (Fact(name, place, variable) for place in self._places.values())

    def _arranged(self, recipe: Recipe, purpose: Rewrite, model: Model | None = None) -> _Chains:
        notes = Notes()
        result = arrange(model or self._model, replace(recipe, vector=False), notes)
        return _chains(result[1]) if result and notes.has(purpose) else {}

    def _long(self, chains: _Chains) -> list[tuple[Action, Access]]:
        return [
            (action, access)
            for action, access in self._uses
            if stride(action, access, chains[action.number][-1]) is Stride.LONG
        ]

    def _reused(self) -> list[tuple[Action, Access]]:
        """What the inner loop walks, and the outermost one comes back to, for other results."""
        return [
            (action, access)
            for action, access in self._uses
            if stride(action, access, self._written[action.number][0]) is Stride.NONE
            and stride(action, access, self._written[action.number][-1]) is not Stride.NONE
            and None not in access.subscripts
            and not self._only_repeats(action)
        ]

    def _only_repeats(self, action: Action) -> bool:
        """Whether the outermost loop is a time loop: it moves through no array that this uses."""
        key = action.at.keys[0]
        return not any(
            index and key in index.keys
            for other, access in self._uses
            if self._places[other.number] == self._places[action.number]
            for index in access.subscripts
        )

    def strides(self) -> Iterator[Fact]:
        for action, access in self._long(self._written):
            yield self._fact("walks_across_rows", action, access)

    def interchange(self) -> Iterator[Fact]:
        before = self._long(self._written)
        if not any(action.depth > 1 for action, _ in before):
            return
        model = self._model
        unordered = tuple(one for one in model.dependences if not one.reduction)
        # Within strips, a scalar between the loops can be given a copy for each iteration.
        recipes = Recipe("reorder"), Recipe("strip", (_STRIP,), strip_first=True)
        for version, recipe in product(dict.fromkeys([model.dependences, unordered]), recipes):
            chains = self._arranged(
                recipe, Rewrite.INTERCHANGE, replace(model, dependences=version)
            )
            if cured := self._cured(before, chains) if chains else []:
                for action, access in cured:
                    yield self._fact("can_interchange", action, access)
                    yield self._order(action, chains[action.number])
                    if version is not model.dependences:
                        yield self._fact("interchange_reorders_sum", action)
                return

    def _cured(
        self, before: list[tuple[Action, Access]], chains: _Chains
    ) -> list[tuple[Action, Access]]:
        """Trading one long stride for another, as in a transposition, cures nothing."""
        after = self._long(chains)

        def arrays(uses: list[tuple[Action, Access]], action: Action) -> int:
            place = self._places[action.number]
            own = (use for one, use in uses if self._places[one.number] == place)
            return len({(use.variable, use.subscripts) for use in own})

        def walks(action: Action) -> bool:
            """A time loop or a loop over tiles has no stride at all, and is no better inside."""
            last = chains[action.number][-1]
            steps = (stride(action, use, last) for one, use in self._uses if one is action)
            return any(step in (Stride.UNIT, Stride.SHORT) for step in steps)

        return [
            (action, access)
            for action, access in before
            if (action, access) not in after
            and arrays(after, action) < arrays(before, action)
            and walks(action)
        ]

    def _order(self, action: Action, chain: Sequence[Sweep]) -> Fact:
        inner = loop_name(self._model, chain[-1])
        return Fact("better_inner_loop", self._places[action.number], text=inner)

    def tiling(self) -> Iterator[Fact]:
        long = [u for u in self._long(self._written) if u[0].depth > 1]
        long = [(action, access) for action, access in long if not self._only_repeats(action)]
        reused = self._reused()
        chains = self._arranged(Recipe("tile", (_TILE,)), Rewrite.TILE) if long or reused else {}
        still_long = self._long(chains) if chains else []
        for name, uses in (
            ("can_tile_for_stride", [use for use in long if use in still_long]),
            ("can_tile_for_reuse", reused if chains else []),
        ):
            for action, access in uses:
                if sum(sweep.is_tiles for sweep in chains[action.number]) >= action.depth - 1 > 0:
                    yield self._fact(name, action, access)

    def time_tiling(self) -> Iterator[Fact]:
        uses = [use for use in self._uses if use[0].depth > 1 and self._only_repeats(use[0])]
        if uses and self._arranged(Recipe("keep", band_tiles=(_TILE, _TILE)), Rewrite.SKEW):
            yield from (self._fact("can_skew", *use) for use in uses)

    def jamming(self) -> Iterator[Fact]:
        uses = [use for use in self._reused() if use[0].depth == 2]
        chains = self._arranged(Recipe("jam", (_JAM,)), Rewrite.UNROLL_AND_JAM) if uses else {}
        for action, access in uses if chains else ():
            if chains[action.number][-1].unrolled_from:
                yield self._fact("can_jam", action, access)

    def hoisting(self) -> Iterator[Fact]:
        hoisted = hoist(self._model)
        if isinstance(hoisted, Refusal):
            return
        depths = {action.node.span: action.depth for action in self._model.actions}
        moved = {one.node.span for one in hoisted.actions if one.depth < depths[one.node.span]}
        for action in self._model.actions:
            if action.node.span in moved:
                yield self._fact("can_hoist", action)
                line = str(action.node.span.line)
                yield Fact("invariant_line", self._places[action.number], text=line)

    def threads(self) -> Iterator[Fact]:
        if self._root is None or self._model.nest.is_threaded:
            return
        scope = Scope.of(self._model)
        if not isinstance(parallelize(scope, self._root), Refusal):
            name = "can_parallelize"
        elif not isinstance(parallelize(scope, self._root, reassociate=True), Refusal):
            name = "can_parallelize_sum"
        else:
            return
        for action in self._model.actions:
            if action.depth:
                yield self._fact(name, action)
                if action.depth + action.has_loop > 1:
                    yield self._fact("parallel_loop_is_outer", action)

    def vectors(self) -> Iterator[Fact]:
        root, scope = self._root, Scope.of(self._model)
        if root is None or not is_innermost(root) or any(a.has_loop for a in self._model.actions):
            return
        carried = scope.carried_by(root)
        for dependence in carried:
            is_float = dependence.variable.type.kind in ("float", "complex")
            if dependence.reduction and is_float:
                yield from self._everywhere("carries_sum", dependence.variable.text)
            elif dependence.flows and not dependence.reduction:
                yield from self._everywhere("carries_value", dependence.variable.text)
        steps = [stride(action, access, root) for action, access in self._uses]
        if steps.count(Stride.LONG) + steps.count(Stride.SHORT) <= steps.count(Stride.UNIT) / 2:
            yield from self._everywhere("is_contiguous")
        if not isinstance(vectorize(scope, root), Refusal):
            yield from self._everywhere("can_vectorize")
            for pair in self._model.guard.overlaps.regions:
                yield from self._everywhere("may_overlap", pair.footprint.variable.text)
        elif not isinstance(vectorize(scope, root, reassociate=True), Refusal):
            yield from self._everywhere("can_vectorize_sum")
        parts = distribute(scope, root, split_statements=True)
        if len(parts) > 1:
            yield from self._everywhere("can_distribute")
            free = [part for part in parts if not scope.carried_by(part)]
            if carried and 2 * len(actions_in(free)) >= len(self._model.actions):
                yield from self._everywhere("can_part_from_recurrence")
        tail = Recipe("keep", tail=Tail(1, 1024))
        if carried and self._arranged(tail, Rewrite.SPLIT_SERIAL_PART):
            yield from self._everywhere("can_split_serial_part")

    def splitting(self) -> Iterator[Fact]:
        is_deep = any(action.depth > 1 for action in self._model.actions)
        if is_deep and self._arranged(Recipe("keep", split=True), Rewrite.SPLIT_INDEX_SET):
            yield from self._everywhere("can_split_index_set")

    def fusion(self) -> Iterator[Fact]:
        notes = Notes()
        result = arrange(self._model, Recipe("keep", fuse=True, vector=False), notes)
        chains = _chains(result[1]) if result else {}
        contracted = {
            array
            for item in walk_items(result[1] if result else ())
            if isinstance(item, Sweep)
            for array in item.contracted
        }
        for action, access in self._uses if chains else ():
            if any(
                use.variable == access.variable
                and chains[other.number][0] is chains[action.number][0]
                and self._written[other.number][0] is not self._written[action.number][0]
                for other, use in self._uses
            ):
                yield self._fact("can_fuse", action, access)
                if access.variable in contracted:
                    yield self._fact("can_contract", action, access)
