"""What a whole file does with a variable that no other file can name."""

from clang.cindex import LinkageKind

from hotloop.frontends.c import libclang
from hotloop.frontends.c.syntax import Declared, Syntax
from hotloop.frontends.c.unit import Unit
from hotloop.frontends.c.usage import Use, use_of


def mentions_in_unit(unit: Unit, variable: Declared) -> list[Syntax] | None:
    """None unless all uses, in this build or another, stand in functions that can be read."""
    cursor, name = variable.cursor, variable.name
    if cursor.linkage == LinkageKind.EXTERNAL or variable.has_attributes:
        return None
    if any(name in words for words in unit.directives):
        return None
    may_be_pasted = any("##" in words for words in unit.directives)
    found: list[Syntax] = []
    home, declared_at = unit.text_at(cursor.location), libclang.place(cursor.location)[1]
    for text in unit.user_texts:
        places = {token.start: token for token in text.tokens if token.text == name}
        if text is home:
            places.pop(declared_at, None)
        if any(text.is_skipped(token) for token in places.values()):
            return None
        unexplained = set(places)
        for function in (one for one in unit.functions.values() if one.text is text):
            inside = [at for at in places if function.start <= at < function.end]
            if inside or may_be_pasted:
                nodes = [n for n in function.syntax.walk() if n.kind in ("name", "variable")]
                seen = sum(node.declared.name == name for node in nodes)
                if unit.error_in(function) or seen < len(inside):
                    return None
                found += (n for n in nodes if n.kind == "name" and n.declared is variable)
                unexplained.difference_update(inside)
        if unexplained:
            return None
    return found


def is_unreachable(unit: Unit, variable: Declared) -> bool:
    """Whether no pointer can lead to it."""
    mentions = mentions_in_unit(unit, variable)
    return mentions is not None and all(use_of(name) is not Use.ESCAPE for name in mentions)
