"""Gives the calls in a region their effects, on the same arrays as the region's own references."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from hotloop.analysis.private_variables import MOST_ELEMENTS
from hotloop.frontends.c.arrays import Arrays, Hidden
from hotloop.frontends.c.callees.binding import Binding, Memory
from hotloop.frontends.c.callees.sifting import stays_in_rows
from hotloop.frontends.c.callees.sites import CallingIntegers, offsets_of
from hotloop.frontends.c.callees.statics import is_unreachable
from hotloop.frontends.c.callees.summaries import Level, Touch, in_words, loads
from hotloop.frontends.c.cxx.wording import require_one_meaning
from hotloop.frontends.c.paths import Element, Member, Path, UnreadableError
from hotloop.frontends.c.syntax import Syntax
from hotloop.ir.expressions import Effect, Reference
from hotloop.ir.index import Condition, Index, NonNegative, Zero
from hotloop.ir.variables import Axis, Storage, Variable


@dataclass
class _Touches:
    named: list[tuple[Touch, Hidden]] = field(default_factory=list)
    nameless: list[Touch] = field(default_factory=list)


class Effects:
    """Must be made before the arrays answer their first question."""

    def __init__(self, integers: CallingIntegers, arrays: Arrays) -> None:
        self._integers, self._arrays = integers, arrays
        self._symbols = integers.symbols
        self._roles = roles = integers.symbols.roles
        self._calls: dict[Syntax, _Touches | UnreadableError] = {}
        for node in (node for loop in roles.loops for node in roles.evaluated(loop)):
            if node.kind == "call":
                try:
                    self._calls[node] = self._gathered(roles.binding(node))
                except UnreadableError as error:
                    self._calls[node] = error
        for found in self._calls.values():
            for _, hidden in found.named if isinstance(found, _Touches) else ():
                arrays.include(hidden)

    def of(self, call: Syntax, facts: list[Condition]) -> tuple[Effect, ...]:
        """Appends to `facts`."""
        found = self._found(call)
        effects = [_effect(touch, self._stranger(touch), ()) for touch in found.nameless]
        for touch, hidden in found.named:
            access = self._arrays.access(hidden)
            facts += (*access.facts, *(fact for level in touch.levels for fact in level.facts))
            reference = Reference(access.variable, access.subscripts)
            effects.append(_effect(touch, reference, touch.levels))
        return tuple(dict.fromkeys(effects))

    def declared_variable(self, call: Syntax, memory: Memory) -> Variable | None:
        """The array or number that an argument names, of which new code may pass a copy."""
        root = memory.path.root
        for _, hidden in self._found(call).named:
            if hidden.path.root is root and _is_declared(hidden.path):
                return self._arrays.access(hidden).variable
        return None

    def _found(self, call: Syntax) -> _Touches:
        found = self._calls.get(call) or UnreadableError("has a call that is not understood")
        if isinstance(found, UnreadableError):
            raise found
        return found

    def _gathered(self, binding: Binding) -> _Touches:
        found, names = _Touches(), self._roles.names
        opening = f"calls {binding.name}, which"
        try:
            touches = list(self._integers.site(binding).touches())
        except UnreadableError as error:
            raise UnreadableError(f"{opening} {error}") from error
        for touch in (*touches, *self._idle(binding, touches)):
            path, root = touch.path, touch.path.root
            require_one_meaning(path)
            if names.is_in_pragma(root):
                raise UnreadableError(f"{opening} would not see a thread's copy of `{root.name}`")
            if root in self._roles.inside and any(isinstance(s, Member) for s in path.steps):
                raise UnreadableError(f"{opening} takes the loop's own struct `{root.name}`")
            if names.can_name(path):
                is_lost = self._may_overrun(binding.call, touch)
                offsets = (None,) * len(path.steps) if is_lost else touch.offsets
                found.named.append((touch, Hidden(path, dict(enumerate(offsets)))))
            elif touch.writes or (root.is_automatic and not loads(path)):
                verb = "changes" if touch.writes else "reads"
                raise UnreadableError(f"{opening} {verb} `{in_words(path)}`, nameless here")
            elif not self._is_steady(binding, path):
                found.nameless.append(touch)
        return found

    def _may_overrun(self, call: Syntax, touch: Touch) -> bool:
        """Callees take `t[0]` for all of `t`, and no guard tests the rows of a private copy."""
        path, roles = touch.path, self._roles
        if len(path.steps) < 2 or not _is_declared(path):
            return False
        is_small = 0 < path.root.type.size <= MOST_ELEMENTS * path.type.size
        if path.root not in roles.inside and not (is_small and roles.is_scratch(path)):
            return False
        variables = self._symbols.variables.items()
        known: list[Condition] = [
            Zero(Index.of(key) - one.value) for key, one in variables if one.value is not None
        ]
        for above in (call, *call.ancestors()):
            if counter := self._integers.ranges.get(above):
                for sign, end in (1, counter.lowest), (-1, counter.highest):
                    if end is not None and (index := self._integers.index(end)) is not None:
                        known.append(NonNegative((Index.of(counter.key) - index) * sign))
        return not stays_in_rows(touch, known)

    def _idle(self, binding: Binding, touches: list[Touch]) -> Iterator[Touch]:
        """An array that the callee ignores must still be declared for the call."""
        for memory in binding.memories.values():
            path = memory.path
            if _is_declared(path) and all(touch.path.root is not path.root for touch in touches):
                offsets = offsets_of(self._integers, path)
                while path.type.kind == "array" and path.type.element:
                    steps = (*path.steps, Element(path.type))
                    path = replace(path, steps=steps, type=path.type.element)
                    offsets.append(None)
                if path.type.is_arithmetic:
                    yield Touch(path, tuple(offsets), False, (Level(certain=False),))

    def _is_steady(self, binding: Binding, path: Path) -> bool:
        """Whether nothing in the region can change memory for which it has no name."""
        root = path.root
        if loads(path):
            return False
        if root.type.const:
            return True
        unit = binding.summary.units.get(root)
        return bool(unit and root not in self._roles.mentions and is_unreachable(unit, root))

    def _stranger(self, touch: Touch) -> Reference:
        """No guard can test it, so it counts as overlapping all that the rules of C allow."""
        path = touch.path
        is_apart = not loads(path) and self._roles.names.is_foreign(path.root)
        variable = Variable(
            "",
            in_words(path),
            path.type.scalar(),
            storage=Storage.OWN if is_apart else Storage.POINTER,
            axes=(Axis(),),
            is_addressable=False,
        )
        return Reference(self._symbols.add(("nameless", path.shape), variable), (None,))


def _effect(touch: Touch, reference: Reference, levels: tuple[Level, ...]) -> Effect:
    is_certain = len(levels) == len(touch.levels) and all(level.certain for level in levels)
    return Effect(
        reference,
        touch.writes,
        is_certain and None not in reference.subscripts,
        tuple(key for level in levels for key in level.counters),
        tuple(condition for level in levels for condition in level.conditions),
    )


def _is_declared(path: Path) -> bool:
    return all(isinstance(step, Element) and not step.loads for step in path.steps)
