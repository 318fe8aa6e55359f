"""Words for a C++ type that are valid in a function, the user's own where possible."""

from collections.abc import Sequence

from hotloop.frontends.c import libclang
from hotloop.frontends.c.ctype import CType, read_type
from hotloop.frontends.c.cxx import scopes
from hotloop.frontends.c.cxx.tokens import after_angles
from hotloop.frontends.c.syntax import Declared
from hotloop.frontends.c.usage import Usage

_QUALIFIERS = frozenset(
    {"const", "constexpr", "static", "extern", "register", "mutable", "inline", "typename"}
)
_CONTAINERS = ("vector", "array", "valarray", "span", "unique_ptr", "shared_ptr")


def number_words(words: Sequence[str]) -> list[str]:
    """From the words of a declaration, those that start at the type of its numbers."""
    words = [word for word in words if word not in _QUALIFIERS]
    while True:
        inner = words[3:] if words[:3] == ["std", ":", ":"] else words
        if inner[1:2] != ["<"] or inner[0] not in _CONTAINERS:
            return words
        words = inner[2:]


def numbers_of(type_: CType) -> CType:
    inner = type_.element or type_.item
    return numbers_of(inner) if inner else type_


def qualified_words(usage: Usage, declared: Declared, words: Sequence[str]) -> str | None:
    """`std::size_t` or `T`, if it declares a number in this very function."""
    if declared not in usage.declarations or not declared.type.is_arithmetic:
        return None
    at: int | None = 0
    while at is not None and at < len(words) and words[at].isidentifier():
        at = after_angles(words, at + 1) if list(words[at + 1 : at + 2]) == ["<"] else at + 1
        if at is not None and list(words[at : at + 2]) == [":", ":"]:
            at += 2
            continue
        is_whole = at is not None and list(words[at : at + 1]) == [declared.name]
        is_plain = {"auto", "<", *usage.typedef_names}.isdisjoint(words[:at])
        return "".join(words[:at]) if is_whole and is_plain else None
    return None


def means_the_same(usage: Usage, declared: Declared, word: str, wanted: CType) -> bool:
    """Whether a word from a declaration elsewhere is that type here too."""
    if declared in usage.declarations or word in usage.unit.macros.definitions:
        return True
    typedef = usage.unit.types.get(word)
    function = usage.function.written.cursor
    if typedef is None or not typedef.location < function.location:
        return False
    # A class or a namespace around the function may have its own type of that name.
    holders = (scope.specialized_template or scope for scope in scopes.around(function))
    is_hidden = any(one.spelling == word for scope in holders for one in libclang.children(scope))
    return not is_hidden and read_type(typedef.type).canonical == wanted.canonical


def deduced(type_: CType, example: str | None) -> str:
    """A `+` drops `const`, but also widens what is narrower than `int`."""
    if example is None or type_.is_narrow or not type_.is_arithmetic:
        return scopes.type_name(type_.canonical)
    return f"__typeof__(+{example})"


def pointer_words(pointer: CType, numbers: str | None) -> str:
    """`numbers` are the user's words for the numbers that it points to, if it does."""
    target = pointer.element or pointer
    words = numbers if target.is_arithmetic else None
    if pointer.is_reference:
        return f"{'const ' * target.const}{words or 'auto'} &"
    if target.is_arithmetic:
        return f"{'const ' * target.const}{words or target.canonical} *"
    return f"__typeof__({scopes.type_name(pointer.canonical)})"
