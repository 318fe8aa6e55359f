"""Lambdas. One that is kept in a local and only returns an index or an element is an accessor."""

from collections import Counter
from typing import TYPE_CHECKING

from hotloop.frontends.c.cxx import nodes
from hotloop.frontends.c.lexer import closing
from hotloop.frontends.c.syntax import Declared, Syntax

if TYPE_CHECKING:
    from hotloop.frontends.c.unit import Unit


def captured(lambda_: list[Syntax]) -> dict[Declared, Syntax]:
    """The outer variables in its parts, each with a mention."""
    parts = [part for child in lambda_ for part in child.walk()]
    own = {part.declared for part in parts if part.kind == "variable"}
    names = (part for part in parts if part.kind == "name" and part.variable)
    return {name.declared: name for name in names if name.declared not in own}


def lower_lambda(node: Syntax, children: list[Syntax]) -> Syntax:
    """It may use what it captures at any later time."""
    addresses = [
        nodes.address(nodes.name(mention, declared))
        for declared, mention in captured(children).items()
        if not declared.type.const
    ]
    return nodes.refused(node, [*addresses, *children], "makes a lambda")


def sees_the_variables(unit: "Unit", function: Syntax, lambda_: Syntax) -> bool:
    """Whether each name in it has the value that the same name has wherever it is called."""
    text = unit.text_at(lambda_.cursor.location)
    tokens = text.between(lambda_.offset, lambda_.children[-1].offset) if text else []
    words = [token.text for token in tokens if token.kind != "comment"]
    end = closing(words, 0) if words[:1] == ["["] else None
    if end is None:
        return False
    captures = "".join(words[1:end]).split(",")
    if not all(one in ("", "=", "&") or one.removeprefix("&").isidentifier() for one in captures):
        return False
    counts = Counter(node.declared.name for node in function.walk() if node.kind == "variable")
    for variable in captured(lambda_.children):
        name = variable.name
        is_shared = f"&{name}" in captures or ("&" in captures and name not in captures)
        is_copied = variable.is_automatic and not is_shared
        if counts[name] > variable.is_automatic or (is_copied and _may_change(function, variable)):
            return False
    return True


def _may_change(function: Syntax, variable: Declared) -> bool:
    type_ = variable.type
    if type_.is_reference or not (type_.is_arithmetic or type_.kind == "pointer"):
        return True
    if type_.const:
        return False
    for name in function.walk():
        if name.kind == "name" and not name.children and name.declared is variable:
            above = next(node for node in name.ancestors() if node.kind != "paren")
            if above.kind != "implicit" and not _is_copy_in_list(above, name):
                return True
    return False


def _is_copy_in_list(lambda_: Syntax, name: Syntax) -> bool:
    """A capture by reference shows its writes where they are, in the body."""
    return lambda_.kind == "lambda" and name is not lambda_.children[-1]
