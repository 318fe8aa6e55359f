"""The user's own words in a declaration, so that a patch follows a change of `DATA_TYPE` or `N`."""

from itertools import takewhile

from hotloop.frontends.c import libclang
from hotloop.frontends.c.ctype import CType
from hotloop.frontends.c.cxx import spelling
from hotloop.frontends.c.lexer import Token, closing
from hotloop.frontends.c.syntax import Declared, Syntax
from hotloop.frontends.c.usage import Usage

_KEYWORDS = frozenset(
    {"char", "short", "int", "long", "signed", "unsigned", "float", "double", "_Bool", "bool"}
    | {"_Complex"}
)
_NOT_TYPE = frozenset({"const", "static", "extern", "register", "auto"})
_MAX_TOKENS = 200
_MAX_MACRO_DEPTH = 8


def _tokens_from(usage: Usage, declared: Declared, *, name: bool) -> list[Token]:
    cursor = declared.cursor
    text = usage.unit.text_at(cursor.location)
    if text is None:
        return []
    start = libclang.place(cursor.location if name else cursor.extent.start)[1]
    return [token for _, token in zip(range(_MAX_TOKENS), text.code_from(start), strict=False)]


def type_words(usage: Usage, declared: Declared) -> str | None:
    """The words for the type that remains when all pointers and arrays are taken away."""
    if declared.is_implied:
        return "long" if declared.type.is_integer and declared.kind == "variable" else None
    written = [token.text for token in _tokens_from(usage, declared, name=False)]
    if not usage.unit.is_cxx:
        return _leading_type(usage, written, declared.type.innermost)
    written, wanted = spelling.number_words(written), spelling.numbers_of(declared.type)
    if written[:1] in ([], ["auto"]):
        return None
    words = _leading_type(usage, written, wanted)
    if words and (
        written[0] in _KEYWORDS or spelling.means_the_same(usage, declared, words, wanted)
    ):
        return words
    return spelling.qualified_words(usage, declared, written)


def _leading_type(usage: Usage, written: list[str], wanted: CType) -> str | None:
    words = [word for word in takewhile(str.isidentifier, written) if word not in _NOT_TYPE]
    keywords = list(takewhile(_KEYWORDS.__contains__, words))
    if keywords:
        # A macro after the keywords could add to the type, as `complex` does.
        rest = words[len(keywords) :]
        complete = not rest or rest[0] not in usage.unit.macros.definitions
        return " ".join(keywords) if complete else None
    if " ".join(words[:2]) == wanted.written and words[0] in ("struct", "enum"):
        return wanted.written
    if not words or words[0] in usage.name_counts:
        return None
    meaning = _expand(usage, words[0], 0)
    if usage.typedef_names.intersection(meaning):  # It may mean another type at the nest.
        return None
    if meaning == [wanted.written]:
        return words[0]
    builtin = _KEYWORDS.issuperset(wanted.written.split())
    same = sorted(set(meaning) - {"int"}) == sorted(set(wanted.written.split()) - {"int"})
    return words[0] if meaning and builtin and same else None


def _expand(usage: Usage, word: str, depth: int) -> list[str]:
    macros = usage.unit.macros
    if depth > _MAX_MACRO_DEPTH or not usage.unit.is_stable_macro(word):
        return [] if word in macros.definitions else [word]
    macro = macros.lookup(word, macros.definitions[word][0][0] + 1)
    if macro is None or macro.parameters is not None:
        return [word + "()"]
    return [part for inner in macro.body for part in _expand(usage, inner, depth + 1)]


def pointer_spelling(usage: Usage, pointer: Declared, *, inside: bool) -> str | None:
    """A full type for a copy of the pointer, without `restrict`."""
    words = type_words(usage, pointer)
    levels: list[CType] = []
    while element := (levels[-1] if levels else pointer.type).element:
        levels.append(element)
    *between, base = levels
    if usage.unit.is_cxx and (pointer.type.is_reference or not words or not base.is_arithmetic):
        return spelling.pointer_words(pointer.type, None if between else words)
    prefix = f"const {words}" if base.const else words
    if words and all(level.kind == "pointer" for level in between):
        stars = "".join("*const " if level.const else "*" for level in reversed(between))
        return f"{prefix} {stars}*"
    if not inside:
        return f"__typeof__((void)0, {pointer.name})"
    sizes = _brackets(usage, pointer)
    if words and all(level.kind == "array" for level in between) and len(sizes) == len(levels):
        brackets = "".join(f"[{' '.join(token.text for token in size)}]" for size in sizes[1:])
        return f"__typeof__({prefix} (*){brackets})"
    return None if any(level.kind == "array" for level in between) else pointer.type.written


def _brackets(usage: Usage, declared: Declared) -> list[list[Token]]:
    """The tokens of each size in `a[n][m]`; for `(*a)[m]`, the first list is empty."""
    tokens = _tokens_from(usage, declared, name=True)
    words = [token.text for token in tokens]
    if words[:1] != [declared.name]:
        return []
    sizes: list[list[Token]] = []
    at = 1
    if words[1:3] == [")", "["]:
        inner = declared.type.element
        if declared.type.kind != "pointer" or inner is None or inner.kind != "array":
            return []
        sizes, at = [[]], 2
    while words[at : at + 1] == ["["] and (end := closing(words, at)):
        sizes.append(tokens[at + 1 : end])
        at = end + 1
    return sizes


def written_size(usage: Usage, declared: Declared, depth: int) -> tuple[str, Syntax] | None:
    """An array size that is one word or number and still means the same in the function."""
    sizes = _brackets(usage, declared)
    if depth >= len(sizes) or len(sizes[depth]) != 1:
        return None
    (token,) = sizes[depth]
    declaration = usage.declarations.get(declared)
    children = declaration.children if declaration else _size_expressions(usage, declared)
    size = next((child for child in children if child.offset == token.start), None)
    if size is None or not size.type.is_integer:
        return None
    if token.kind == "number":
        return token.text, size
    if token.text in usage.unit.macros.definitions:
        constant = size.value is not None and next(size.names(), None) is None
        return (token.text, size) if constant and usage.unit.is_stable_macro(token.text) else None
    variable = size.variable
    if variable is None:
        return None if token.text in usage.name_counts else (token.text, size)
    hidden = usage.name_counts[variable.name] > (variable in usage.declarations)
    return (token.text, size) if usage.is_fixed(variable) and not hidden else None


def _size_expressions(usage: Usage, declared: Declared) -> list[Syntax]:
    """A global's initialiser can be huge, so it is left unread."""
    cursor = declared.cursor
    sizes = (c for c in libclang.children(cursor) if not libclang.is_initializer(c, cursor))
    return [usage.unit.tree.build(size) for size in sizes]
