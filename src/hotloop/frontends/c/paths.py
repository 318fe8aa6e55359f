"""The way from a variable to the memory that an expression names: members, loads and offsets."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

from hotloop.frontends.c.ctype import CType
from hotloop.frontends.c.syntax import PLACES, Declared, Syntax


@dataclass(frozen=True)
class Member:
    field: Declared


@dataclass(frozen=True)
class Element:
    container: CType
    """A pointer, which is loaded, or an array, which is not."""
    terms: tuple[tuple[int, Syntax], ...] = ()
    """The offset as signs and expressions. `*p` and `p->x` have none."""

    @property
    def loads(self) -> bool:
        return self.container.kind == "pointer"


Shape: TypeAlias = tuple[Declared | None, ...]


@dataclass(frozen=True)
class Path:
    root: Declared
    steps: tuple[Member | Element, ...]
    type: CType
    name: Syntax | None
    """The mention of the root; None where a temporary stands in for it."""
    operands: tuple[Syntax, ...] = ()
    """The offsets and the temporary that this expression itself mentions."""

    @property
    def shape(self) -> Shape:
        """Equal for paths that differ only in their offsets."""
        return (self.root, *(s.field if isinstance(s, Member) else None for s in self.steps))


class UnreadableError(Exception):
    """Carries the reason, in words for the user."""


def place(node: Syntax, definitions: Mapping[Syntax, Syntax]) -> Path:
    """`definitions` gives the value of each mention of a temporary."""
    node = node.bare
    match node.kind:
        case "name" if node.declared.kind == "variable":
            return _ordinary(Path(node.declared, (), node.type, node), node.declared)
        case "deref":
            return pointee(node.children[0], definitions)
        case "subscript":
            return _offset(node, 1, definitions)
        case "member":
            base, field = node.children[0], node.declared
            whole = (pointee if base.type.is_address else place)(base, definitions)
            path = replace(whole, steps=(*whole.steps, Member(field)), type=field.type)
            return _ordinary(path, field)
    raise _computed(node)


def _computed(node: Syntax) -> UnreadableError:
    if node.kind == "call" and node.is_lowered and node.callee:
        return UnreadableError(f"calls {node.callee.name}, which is more than an accessor")
    return UnreadableError(node.objection or "reaches memory through a computed address")


def pointee(node: Syntax, definitions: Mapping[Syntax, Syntax]) -> Path:
    """What a pointer expression points to."""
    path = _pointee(node.bare, definitions)
    # Conversions, written or not, must keep the type; `void *` passes for no other.
    # C++ converts a pointer to its base class unasked, and the object stays the same.
    is_base = node.is_lowered and node.bare.kind != "cast" and path.type.kind == "record"
    if node.type.element is None or not (
        node.type.element.canonical == path.type.canonical
        or (is_base and node.type.element.kind == "record")
    ):
        raise UnreadableError(f"reads `{path.root.name}` through a pointer of another type")
    if path.type.volatile or node.type.element.volatile:
        raise UnreadableError(f"uses the volatile or atomic memory behind `{path.root.name}`")
    return path


def _pointee(node: Syntax, definitions: Mapping[Syntax, Syntax]) -> Path:
    if node in definitions:
        return replace(pointee(definitions[node], definitions), name=None, operands=(node,))
    if node.kind in PLACES:
        holder = place(node, definitions)
        if holder.type.element:
            steps = (*holder.steps, Element(holder.type))
            return replace(holder, steps=steps, type=holder.type.element)
    elif node.kind == "binary" and node.operator in ("+", "-"):
        return _offset(node, 1 if node.operator == "+" else -1, definitions)
    elif node.kind == "address":
        target = place(node.children[0], definitions)
        if node.type.is_reference or (target.steps and isinstance(target.steps[-1], Element)):
            return target
        raise UnreadableError(f"takes an address in `{target.root.name}`")
    elif node.kind == "cast" and len(node.children) == 1 and node.children[0].type.is_address:
        return pointee(node.children[0], definitions)
    elif node.kind == "step" and (pointer := node.children[0].variable):
        raise UnreadableError(f"assigns the pointer `{pointer.name}`")
    raise _computed(node)


def _offset(node: Syntax, sign: int, definitions: Mapping[Syntax, Syntax]) -> Path:
    base, amount = node.children
    if amount.type.is_address:
        base, amount = amount, base
    path = pointee(base, definitions)
    last = path.steps[-1] if path.steps else None
    if not isinstance(last, Element) or not amount.type.is_integer:
        raise UnreadableError("reaches memory through a computed address")
    moved = replace(last, terms=(*last.terms, (sign, amount)))
    return replace(path, steps=(*path.steps[:-1], moved), operands=(*path.operands, amount))


def _ordinary(path: Path, declared: Declared) -> Path:
    if declared.type.volatile:
        raise UnreadableError(f"uses the volatile or atomic variable `{declared.name}`")
    if declared.oddity:
        raise UnreadableError(f"uses {declared.oddity} `{declared.name}`")
    if declared.kind == "variable" and not declared.is_automatic and declared.is_alias:
        raise UnreadableError(f"uses `{declared.name}`, which may be another name for a variable")
    return path
