"""C types, reduced to what the reader asks about them."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from clang.cindex import Type, TypeKind

from hotloop.frontends.c.libclang import unqualified_spelling
from hotloop.ir.variables import ScalarType

Kind = Literal["signed", "unsigned", "float", "complex", "pointer", "array", "record", "other"]

_NAMES: dict[Kind, str] = {
    "signed": "CHAR_S SCHAR SHORT INT LONG LONGLONG",
    "unsigned": "BOOL CHAR_U UCHAR USHORT UINT ULONG ULONGLONG",
    "float": "FLOAT DOUBLE LONGDOUBLE FLOAT128",
    "complex": "COMPLEX",
    "pointer": "POINTER",
    "array": "CONSTANTARRAY INCOMPLETEARRAY VARIABLEARRAY",
    "record": "RECORD",
}
_KINDS = {TypeKind[name].value: kind for kind, names in _NAMES.items() for name in names.split()}
_POINTER_SIZE = 8
_INT_SIZE = 4


@dataclass(frozen=True)
class CType:
    kind: Kind
    size: int
    """Negative where it is not a constant."""
    written: str
    """Without qualifiers; typedefs are kept, but macros are expanded."""
    canonical: str
    const: bool = False
    volatile: bool = False
    """Atomic types count as well."""
    restrict: bool = False
    element: "CType | None" = None
    count: int | None = None

    @property
    def is_integer(self) -> bool:
        return self.kind in ("signed", "unsigned")

    @property
    def is_arithmetic(self) -> bool:
        return self.kind in ("signed", "unsigned", "float", "complex")

    @property
    def is_address(self) -> bool:
        """libclang reports a value that came from an array parameter as an array."""
        return self.kind in ("pointer", "array")

    @property
    def is_narrow(self) -> bool:
        """Whether arithmetic on it happens in `int` and is then converted back."""
        return self.size < _INT_SIZE

    @property
    def limits(self) -> tuple[int, int]:
        if self.canonical in ("_Bool", "bool"):
            return 0, 1
        values = 1 << 8 * self.size
        return (0, values - 1) if self.kind == "unsigned" else (-values // 2, values // 2 - 1)

    @property
    def innermost(self) -> "CType":
        return self.element.innermost if self.element else self

    def as_parameter(self) -> "CType":
        if self.kind != "array":
            return self
        qualifiers = re.findall(r"\[([^\]]*)", self.written)[:1]
        words = set(" ".join(qualifiers).split())
        return replace(
            self,
            kind="pointer",
            size=_POINTER_SIZE,
            const=False,
            volatile="volatile" in words,
            restrict=not words.isdisjoint({"restrict", "__restrict"}),
            count=None,
        )

    def scalar(self, spelling: str = "") -> ScalarType:
        match self.kind:
            case "signed" | "unsigned" | "float" | "complex":
                return ScalarType(self.kind, self.size, spelling or self.canonical)
            case _:
                return ScalarType("pointer", _POINTER_SIZE, spelling or "const void *")


def read_type(written: Type) -> CType:
    canonical = written.get_canonical()
    plain = canonical
    if canonical._kind_id == TypeKind.ENUM.value:
        plain = canonical.get_declaration().enum_type.get_canonical()
    kind = _KINDS.get(plain._kind_id, "other")
    const = canonical.is_const_qualified()
    volatile = canonical.is_volatile_qualified() or plain._kind_id == TypeKind.ATOMIC.value
    element, count = None, None
    if kind in ("pointer", "array"):
        # The written type keeps the element's typedef, but may be a typedef itself.
        source = written if written._kind_id == canonical._kind_id else canonical
        if kind == "pointer":
            element = read_type(source.get_pointee())
        else:
            element = read_type(source.get_array_element_type())
            const, volatile = const or element.const, volatile or element.volatile
            element = _qualified(element, const, volatile)
            count = size if (size := canonical.get_array_size()) >= 0 else None
    return CType(
        kind,
        -1 if kind == "other" else canonical.get_size(),
        unqualified_spelling(written),
        unqualified_spelling(plain),
        const,
        volatile,
        canonical.is_restrict_qualified(),
        element,
        count,
    )


def _qualified(type_: CType, const: bool, volatile: bool) -> CType:
    """Clang keeps the qualifiers of elements on the outermost array."""
    element = type_.element
    if element and type_.kind == "array":
        element = _qualified(element, const, volatile)
    return replace(type_, const=const, volatile=volatile, element=element)
