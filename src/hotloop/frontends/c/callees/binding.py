"""Ties a callee's parameters to the values and the memory that one call gives them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from hotloop.frontends.c import declarators, paths
from hotloop.frontends.c.callees.names import Names
from hotloop.frontends.c.callees.summaries import Summary, Touch, loads
from hotloop.frontends.c.ctype import CType
from hotloop.frontends.c.paths import Element, Member, Path, UnreadableError
from hotloop.frontends.c.syntax import PLACES, Declared, Syntax
from hotloop.frontends.c.usage import Usage, is_constant_reference


@dataclass(frozen=True)
class Memory:
    """What an argument points to, or the struct that it copies."""

    path: Path
    node: Syntax
    is_element: bool
    """Whether the callee's subscripts carry on from the last step."""
    may_leave_row: bool = False
    """As `&a[0][0]` does, which programs use for the whole of `a`."""


class Binding:
    def __init__(
        self,
        usage: Usage,
        names: Names,
        definitions: Mapping[Syntax, Syntax],
        call: Syntax,
        summary: Summary,
    ) -> None:
        self.call, self.summary = call, summary
        self.name = call.callee.name if call.callee else ""
        self.arguments: list[Syntax | Memory] = []
        self.values: dict[Declared, Syntax] = {}
        self.memories: dict[Declared, Memory] = {}
        self._usage, self._names, self._definitions = usage, names, definitions
        given = call.children[1:]
        if summary.operations is None:
            self.arguments += given
            return
        if len(given) != len(summary.parameters):
            raise UnreadableError("has another number of parameters")
        for parameter, argument in zip(summary.parameters, given, strict=True):
            bound = self._bound(parameter, argument)
            self.arguments.append(bound)
            if isinstance(bound, Memory):
                self.memories[parameter] = bound
            else:
                self.values[parameter] = bound
        for parameter, memory in self.memories.items():
            if any(touch.path.root is parameter for touch in summary.touches):
                self._require_fit(parameter, memory)

    def moved(self, path: Path) -> Path | None:
        """One of the callee's paths as the caller's. None if the caller gave a value for it."""
        if path.root in self.values:
            return None
        memory = self.memories.get(path.root)
        if memory is None:
            return self._names.imported(Path(path.root, path.steps, path.type, None))
        own, rest = memory.path.steps, path.steps
        if path.root.type.kind == "pointer":
            first, last, rest = rest[0], own[-1] if own else None, rest[1:]
            if memory.is_element and isinstance(first, Element) and isinstance(last, Element):
                own = (*own[:-1], replace(last, terms=last.terms + first.terms))
        return self._names.imported(Path(memory.path.root, own + rest, path.type, None))

    def _bound(self, parameter: Declared, argument: Syntax) -> Syntax | Memory:
        wanted, bare = parameter.type, argument.bare
        touches = [touch for touch in self.summary.touches if touch.path.root is parameter]
        if wanted.kind == "record":
            if bare.type.kind != "record":
                raise UnreadableError(f"takes `{parameter.name}` as another type")
            if bare.kind not in PLACES and not any(loads(touch.path) for touch in touches):
                return argument
            return Memory(paths.place(bare, self._definitions), argument, False)
        if wanted.kind != "pointer":
            if (wanted.kind, wanted.size) != (argument.type.kind, argument.type.size):
                raise UnreadableError(f"takes `{parameter.name}` as another type")
            return argument
        if is_constant_reference(bare):
            if any(touch.writes or _has_offset(touch) for touch in touches):
                raise UnreadableError(f"does more than read the constant `{parameter.name}`")
            return bare.children[0]
        if _is_null(argument) or bare.kind == "string":
            return argument
        if bare.kind != "address":
            return Memory(paths.pointee(bare, self._definitions), argument, True)
        path = paths.place(bare.children[0], self._definitions)
        is_element = bool(path.steps) and isinstance(path.steps[-1], Element)
        return Memory(path, argument, is_element, may_leave_row=is_element)

    def _require_fit(self, parameter: Declared, memory: Memory) -> None:
        path, wanted = memory.path, parameter.type.element or parameter.type
        given, depth = path.type, 1
        while wanted.kind == given.kind == "array" and wanted.element and given.element:
            if not self._has_length(parameter, wanted, path, given, depth):
                raise UnreadableError(f"may take `{path.root.name}` with rows of another length")
            wanted, given, depth = wanted.element, given.element, depth + 1
        if self._is_base(parameter, wanted, given):
            return
        # A record that is incomplete here has no size.
        sizes = {size for size in (wanted.size, given.size) if size >= 0}
        if wanted.canonical != given.canonical or len(sizes) > 1:
            raise UnreadableError(f"takes `{path.root.name}` as another type")

    def _is_base(self, parameter: Declared, wanted: CType, given: CType) -> bool:
        """C++ converts no other class unasked. Only the first object lies at the right place."""
        touches = (one for one in self.summary.touches if one.path.root is parameter)
        return (
            self._usage.unit.is_cxx
            and wanted.kind == given.kind == "record"
            and not any(_has_offset(replace(one, offsets=one.offsets[:1])) for one in touches)
        )

    def _has_length(
        self, parameter: Declared, wanted: CType, path: Path, given: CType, depth: int
    ) -> bool:
        if wanted.count is not None:
            return wanted.count == given.count
        length = self.summary.row_lengths.get((parameter, depth))
        argument = self.values.get(length) if length else None
        if argument is None or any(isinstance(step, Member) for step in path.steps):
            return False
        written = declarators.written_size(self._usage, path.root, len(path.steps) + depth - 1)
        if written is None:
            return False
        word, size = written
        if size.variable:
            return size.variable is argument.variable and size.type.size <= argument.type.size
        text = self._usage.function.text
        is_same_word = next(text.code_from(argument.offset)).text == word
        return is_same_word and argument.value == given.count


def _has_offset(touch: Touch) -> bool:
    return any(offset is None or offset.polynomial.terms for offset in touch.offsets)


def _is_null(node: Syntax) -> bool:
    while node.kind in ("paren", "implicit", "cast"):
        node = node.children[-1]
    return node.type.canonical.endswith("nullptr_t") or (node.kind == "literal" and not node.value)
