"""Calls of the user's procedures and statement functions, with their effects at the call."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hotloop.frontends.fortran.array_syntax import presence_facts
from hotloop.frontends.fortran.arrays import Selection, Triplet, is_assumed_shape, whole
from hotloop.frontends.fortran.binding import dummy_names, result_name
from hotloop.frontends.fortran.commons import counterpart
from hotloop.frontends.fortran.expressions import Expressions, type_of
from hotloop.frontends.fortran.integers import fixed_place
from hotloop.frontends.fortran.paths import Path
from hotloop.frontends.fortran.places import Link, Place, name_of
from hotloop.frontends.fortran.procedures import called_name, candidates, paired
from hotloop.frontends.fortran.scopes import Entity
from hotloop.frontends.fortran.summaries import Summary, Touch
from hotloop.frontends.fortran.terms import Term, UnreadableError
from hotloop.frontends.fortran.units import Unit
from hotloop.frontends.fortran.variables import scalar_type
from hotloop.ir.expressions import (
    Call,
    Effect,
    Expression,
    Operation,
    Reference,
    Store,
    Unknown,
    walk_expression,
)
from hotloop.ir.index import Condition, Index, condition_keys, extreme, substitute_condition
from hotloop.ir.variables import Axis, Role, ScalarType, values_as_built

_NAMES_WITH_A_MEANING = ("fmin", "fmax", "fminf", "fmaxf")


def read_call(expressions: Expressions, call: Term, is_subroutine: bool = False) -> Expression:
    roles, name = expressions.variables.roles, called_name(call)
    if call.kind != "apply" and not is_subroutine:
        raise UnreadableError(f"passes the procedure `{call.words}`")
    entity = roles.program.scope_at(name).find(name.text) if name.kind == "name" else None
    if entity and entity.sort == "formula":
        return _formula(expressions, entity, call)
    units = candidates(roles.meanings, name)
    if entity and entity.sort == "generic":
        units = [unit for unit in units if _accepts(expressions, unit, call)]
    if len(units) != 1 or (units[0].kind == "subroutine") != is_subroutine:
        raise UnreadableError(f"calls `{name.words}`, whose effects are not known")
    try:
        return _Site(expressions, roles.summary_of(units[0]), call).expression()
    except UnreadableError as error:
        raise UnreadableError(f"calls `{name.words}`, which {error}") from error


def _accepts(expressions: Expressions, unit: Unit, call: Term) -> bool:
    """Whether a specific procedure of a generic one fits the arguments."""
    meanings = expressions.variables.roles.meanings
    try:
        actuals = paired(meanings, unit, call)
    except UnreadableError:
        return False
    dummies = meanings.program.scope_of(unit).entities
    if any(dummies[n] not in actuals and not dummies[n].has("optional") for n in dummy_names(unit)):
        return False
    for dummy, actual in actuals.items():
        wanted, rank = meanings.type_of(dummy), meanings.rank(dummy)
        if path := meanings.path(actual):
            fits = (meanings.type_of(path[-1].entity), meanings.path_rank(path)) == (wanted, rank)
        else:
            with expressions.apart() as seen:
                given = type_of(expressions.read(actual))
            if seen.sections or not seen.is_elemental:
                raise UnreadableError(f"passes an array's value to the generic `{call.root.words}`")
            fits = bool(wanted.kind) and not rank and _is_same(given, scalar_type(wanted))
        if not fits:
            return False
    return True


def _is_same(one: ScalarType, other: ScalarType) -> bool:
    return (one.kind, one.size) == (other.kind, other.size)


def _formula(expressions: Expressions, formula: Entity, call: Term) -> Expression:
    """What its body reads besides its arguments has no text at the call."""
    integers, variables = expressions.integers, expressions.variables
    head, body = formula.definition
    placeholders = variables.roles.program.scope_at(head).entities
    operands = tuple(expressions.read(argument) for argument in call.arguments)
    values = [integers.plain(argument) for argument in call.arguments]
    saved = dict(integers.known)
    for name, value in zip(head.arguments, values, strict=False):
        if value and variables.roles.meanings.type_of(placeholders[name.text]).base == "integer":
            integers.known[placeholders[name.text]] = value
    parts = list(walk_expression(expressions.read(body)))
    integers.known = saved
    effects: list[Effect] = []
    for part in parts:
        if isinstance(part, Unknown):
            raise UnreadableError(f"calls `{call.root.words}`, which {part.reason}")
        if isinstance(part, Call):
            effects += part.effects
        elif isinstance(part, Reference) and len(part.subscripts) == len(part.variable.axes):
            place = variables.places.get(part.variable.key)
            if place and not place[0].entity.has("placeholder"):
                effects.append(Effect(Reference(part.variable, part.subscripts), False, True))
    _require_no_counter(effects, f"calls `{call.root.words}`, which ")
    type_ = scalar_type(variables.roles.meanings.type_of(formula))
    operations = sum(isinstance(part, Operation | Call) for part in parts)
    return Call(_function_name(formula.name), operands, type_, tuple(effects), None, operations)


def _function_name(name: str) -> str:
    return name + "_" * (name in _NAMES_WITH_A_MEANING)


def _require_no_counter(effects: Sequence[Effect], opening: str = "") -> None:
    for variable in (effect.reference.variable for effect in effects):
        if variable.role is Role.COUNTER:
            raise UnreadableError(f"{opening}uses the counter `{variable.text}` unseen")


class _Site:
    """Puts the callee's summary into the caller's terms."""

    def __init__(self, expressions: Expressions, summary: Summary, call: Term) -> None:
        self._expressions, self._summary = expressions, summary
        self._arrays, self._variables = expressions.arrays, expressions.variables
        self._roles = self._variables.roles
        self._meanings = self._roles.meanings
        self._operands: list[Expression] = []
        self._results: list[Reference] = []
        self._effects: list[Effect] = []
        self._values: dict[Entity, Index] = {}
        self._selections: dict[Entity, Selection] = {}
        for dummy, actual in paired(self._meanings, summary.unit, call).items():
            self._pass(dummy, actual)

    def expression(self) -> Expression:
        """A scalar that a subroutine assigns appears as the target of a store."""
        summary, unit = self._summary, self._summary.unit
        effects = [*self._effects, *filter(None, map(self._effect, summary.touches))]
        _require_no_counter(effects)
        type_ = self._variables.integer
        if unit.kind == "function":
            if self._results or any(effect.writes for effect in effects):
                raise UnreadableError("changes more than its result")
            result = self._roles.program.scope_of(unit).entities[result_name(unit)]
            if self._meanings.rank(result) or result.has("pointer", "allocatable"):
                raise UnreadableError("returns an array or a pointer")
            type_ = scalar_type(self._meanings.type_of(result))
        found: Expression = Call(
            _function_name(unit.name),
            tuple(self._operands),
            type_,
            tuple(dict.fromkeys(effects)),
            operations=summary.operations,
        )
        for target in self._results:
            found = Store(target, "", found)
        return found

    def _pass(self, dummy: Entity, actual: Term) -> None:
        expressions, meanings = self._expressions, self._meanings
        wanted, path = meanings.type_of(dummy), meanings.path(actual)
        is_written = self._summary.writes(dummy)
        if path and meanings.type_of(path[-1].entity) != wanted:
            raise UnreadableError(f"takes `{actual.words}` as another type")
        if path and dummy.has("optional", "allocatable", "pointer"):
            self._require_presence(path)
        if path and (meanings.rank(dummy) or wanted.base == "type"):
            self._pass_memory(dummy, expressions.selection(actual, path))
            return
        with expressions.apart() as seen:
            value = expressions.read(actual)
        if not meanings.rank(dummy) and (seen.sections or not seen.is_elemental):
            raise UnreadableError(f"takes `{actual.words}` element by element")
        if is_written and not (path and isinstance(value, Reference)):
            raise UnreadableError(f"assigns to `{actual.words}`, which is no variable")
        if is_written and isinstance(value, Reference):
            self._results.append(value)
        if not is_written or dummy not in self._summary.outputs:
            index = expressions.integers.index(actual) if wanted.base == "integer" else None
            self._operands.append(expressions.evaluating(index, value))
            if index is not None:
                self._values[dummy] = index

    def _require_presence(self, path: Path) -> None:
        """Such a dummy takes what is not there, whose bounds or value a guard must not ask for."""
        meanings, entity = self._meanings, path[-1].entity
        is_asked = meanings.rank(entity) or meanings.type_of(entity).base == "integer"
        subscripts = (one for part in path for one in part.subscripts or ())
        is_fixed = not path[-1].subscripts and all(map(self._roles.is_invariant, subscripts))
        if is_asked and is_fixed and not self._roles.is_summary:
            place = fixed_place(path, len(path))
            if (facts := presence_facts(self._variables, place)) is None:
                raise UnreadableError(f"takes `{name_of(place)}`, which may not be there")
            self._expressions.integers.facts += facts

    def _pass_memory(self, dummy: Entity, selection: Selection) -> None:
        self._selections[dummy] = selection
        is_derived = self._meanings.type_of(dummy).base == "type"
        if dummy.has("value") or (
            dummy.has("intent(out)") and (is_derived or dummy.has("allocatable"))
        ):
            raise UnreadableError(f"copies or resets all of `{name_of(selection.place)}`")
        rank, is_section = self._meanings.rank(dummy), bool(selection.triplets)
        if (is_section and not rank) or (rank and not selection.picks):
            raise UnreadableError(f"takes `{name_of(selection.place)}` with another rank")
        is_copied = is_section and not self._is_contiguous(selection)
        is_copied &= dummy.has("contiguous") or not is_assumed_shape(dummy)
        if is_derived:
            if is_copied:
                raise UnreadableError(f"gets a copy of `{name_of(selection.place)}`")
            self._operands += selection.operands
            return
        self._operands.append(self._arrays.passed(selection))
        if is_copied:
            # The compiler packs it into a temporary, and unpacks that afterwards.
            self._effects.append(self._arrays.effect(selection, False, is_certain=False))
            if not dummy.has("intent(in)") and not selection.place[0].entity.has("parameter"):
                self._effects.append(self._arrays.effect(selection, True, is_certain=False))

    def _is_contiguous(self, selection: Selection) -> bool:
        last, count = selection.place[-1], len(selection.triplets)
        entity = last.entity
        is_loose = is_assumed_shape(entity) or entity.has("associate")
        if self._arrays.rank(last) < count or (
            is_loose and not entity.has("allocatable", "contiguous")
        ):
            return False
        slowest, *others = selection.picks[-count:]
        axes = self._arrays.axes(selection.place)[len(selection.picks) - len(others) :]
        is_dense = isinstance(slowest, Triplet) and slowest.stride == 1
        return is_dense and all(p == whole(axis) for p, axis in zip(others, axes, strict=True))

    def _is_own(self, root: Entity) -> bool:
        return root.scope.unit is self._summary.unit and root.has("dummy")

    def _moved(self, place: Place) -> Place | None:
        """None for a scalar argument, or one that is absent or is an expression."""
        root = place[0].entity
        if self._is_own(root):
            selection = self._selections.get(root)
            return selection.place + place[1:] if selection else None
        root = counterpart(self._meanings, root, self._roles.scope)
        return (Link(root, self._roles.spelling_of(root)), *place[1:])

    def _effect(self, touch: Touch) -> Effect | None:
        original = self._summary.place(touch)
        place = self._moved(original)
        if place is None:
            return None
        if touch.writes and not self._roles.is_summary and not self._variables.is_visible(place):
            raise UnreadableError(f"changes `{name_of(place)}`, and that has no name here")
        values: dict[str, Index] = {}
        counters: list[str] = []
        when: list[Condition] = []
        is_certain = True
        for level in touch.levels:
            own = {key: self._arrays.fresh_counter() for key in level.counters}
            inside = values | {key: Index.of(new) for key, new in own.items()}
            conditions = [self._condition(one, inside) for one in level.conditions or ()]
            if level.conditions is None or None in conditions:
                is_certain = False
                continue
            values = inside
            counters += own.values()
            when += filter(None, conditions)
        subscripts = [self._index(one, values) for one in touch.subscripts]
        if selection := self._selections.get(original[0].entity):
            dummy = original[0].entity
            axes = touch.variable.axes[: self._meanings.rank(dummy)]
            subscripts[: len(axes)] = self._in_actual(dummy, selection, axes, subscripts)
        reference = Reference(self._arrays.variable(place), tuple(subscripts))
        is_certain &= None not in subscripts
        return Effect(reference, touch.writes, is_certain, tuple(counters), tuple(when))

    def _in_actual(
        self,
        dummy: Entity,
        selection: Selection,
        axes: Sequence[Axis],
        subscripts: Sequence[Index | None],
    ) -> list[Index | None]:
        picks = list(selection.picks)
        positions = [
            subscript - lower
            if subscript and (lower := self._index(whole(axis).first, {}))
            else None
            for subscript, axis in zip(subscripts, axes, strict=False)
        ]
        lengths = [triplet.length for triplet in selection.triplets]
        if axes and not selection.triplets:
            # An element starts a sequence, which may run on into the rest of the array.
            rank = self._arrays.rank(selection.place[-1])
            if not rank:
                raise UnreadableError(f"takes `{name_of(selection.place)}` with another rank")
            lengths = [one.extent for one in self._arrays.axes(selection.place)[-len(axes) :]]
            if None in positions or rank < len(axes) or not self._has_rows(axes, lengths):
                return [*(_scalar(pick) for pick in picks[:-rank]), *[None] * rank]
            picks[-len(axes) :] = (Triplet(_scalar(pick), None, 1) for pick in picks[-len(axes) :])
        elif not is_assumed_shape(dummy) and not self._has_rows(axes, lengths):
            positions = [None] * len(lengths)
        remaining = iter(positions)
        return [p.at(next(remaining, None)) if isinstance(p, Triplet) else p for p in picks]

    def _has_rows(self, axes: Sequence[Axis], lengths: Sequence[Index | None]) -> bool:
        """Whether the dummy array divides the memory as the actual one does."""
        known = values_as_built(self._variables.all.values())
        extents = (self._index(axis.extent, {}) for axis in axes[1:])
        return len(axes) == len(lengths) and all(
            extent and length and extent.substitute(known) == length.substitute(known)
            for extent, length in zip(extents, lengths[1:], strict=True)
        )

    def _condition(self, condition: Condition, counters: dict[str, Index]) -> Condition | None:
        values = dict(self._translations(condition_keys(condition), counters))
        is_whole = len(values) == len(condition_keys(condition))
        return substitute_condition(condition, values) if is_whole else None

    def _index(self, index: Index | None, counters: dict[str, Index]) -> Index | None:
        if index is None:
            return None
        values = dict(self._translations(index.keys, counters))
        return index.substitute(values) if len(values) == len(index.keys) else None

    def _translations(
        self, keys: frozenset[str], counters: dict[str, Index]
    ) -> Iterator[tuple[str, Index]]:
        for key in sorted(keys):
            if value := counters.get(key) or self._symbol(key):
                yield key, value

    def _symbol(self, key: str) -> Index | None:
        summary = self._summary
        symbol = summary.variables.get(key)
        if symbol is None or symbol.role is not Role.SYMBOL:
            return None
        if key in summary.inquiries:
            return Index.of(symbol.value) if symbol.value is not None else self._asked(key)
        original = summary.places[key]
        root = original[0].entity
        if self._is_own(root) and len(original) == 1:
            return self._values.get(root)
        place = self._moved(original)
        if place and self._is_nameable(place, 0):
            variable = self._variables.scalar(place)
            return Index.of(variable.key) if variable.role is Role.SYMBOL else None
        return None if symbol.value is None else Index.of(symbol.value)

    def _is_nameable(self, place: Place, rank: int) -> bool:
        is_local = place[0].entity.scope.unit is self._summary.unit
        is_visible = self._variables.is_visible(place) or (self._roles.is_summary and not is_local)
        return is_visible and len(self._arrays.axes(place)) == rank

    def _asked(self, key: str) -> Index | None:
        """The value of `size(x, 1)` and its kin."""
        asked = self._summary.inquiries[key]
        root = asked.place[0].entity
        if self._is_own(root) and len(asked.place) == 1 and not root.has("allocatable", "pointer"):
            triplets = self._selections[root].triplets if root in self._selections else []
            is_known = asked.function == "size" and is_assumed_shape(root) and triplets
            length = triplets[-asked.dimension].length if is_known else None
            return length and extreme("max", (length, Index()))
        place = self._moved(asked.place)
        if place and self._is_nameable(place, self._meanings.rank(place[-1].entity)):
            return self._expressions.integers.inquiry(replace(asked, place=place))
        return None


def _scalar(pick: Index | Triplet | None) -> Index | None:
    return None if isinstance(pick, Triplet) else pick
