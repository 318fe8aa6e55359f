"""The parts of a struct, for a callee that copies it whole."""

from collections.abc import Iterator
from dataclasses import replace

from clang.cindex import CursorKind, Type, TypeKind

from hotloop.frontends.c import libclang
from hotloop.frontends.c.callees.summaries import in_words
from hotloop.frontends.c.paths import Element, Member, Path, UnreadableError
from hotloop.frontends.c.unit import Unit

LONGEST_ARRAY = 32


def scalars_in(unit: Unit, path: Path) -> Iterator[tuple[Path, tuple[int, ...]]]:
    """Each with the offsets of the steps that lead on to it."""
    type_ = path.type
    if type_.is_arithmetic or type_.kind == "pointer":
        yield path, ()
        return
    for inner, offset in _parts(unit, path):
        for scalar, offsets in scalars_in(unit, inner):
            yield scalar, (offset, *offsets)


def _parts(unit: Unit, path: Path) -> list[tuple[Path, int]]:
    type_ = path.type
    if type_.element and type_.count and type_.count <= LONGEST_ARRAY:
        element = replace(path, steps=(*path.steps, Element(type_)), type=type_.element)
        return [(element, offset) for offset in range(type_.count)]
    owner = next(declared for declared in reversed(path.shape) if declared)
    record = innermost(owner.cursor.type)
    if type_.kind == "record" and libclang.unqualified_spelling(record) == type_.canonical:
        kinds = map(libclang.kind_number, libclang.children(record.get_declaration()))
        fields = [unit.tree.declared(cursor) for cursor in record.get_fields()]
        is_plain = all(one.name and not (one.oddity or one.type.volatile) for one in fields)
        if is_plain and CursorKind.CXX_BASE_SPECIFIER.value not in kinds:
            return [
                (replace(path, steps=(*path.steps, Member(one)), type=one.type), 0)
                for one in fields
            ]
    raise UnreadableError(f"copies `{in_words(path)}`, whose parts are not all plain")


def innermost(type_: Type) -> Type:
    """Behind all pointers, references and arrays."""
    type_ = type_.get_canonical()
    for inner in (type_.get_pointee(), type_.get_array_element_type()):
        if inner._kind_id != TypeKind.INVALID.value:
            return innermost(inner)
    return type_
