"""Finds where functions and loops stand, without reading what they do."""

from collections.abc import Iterator
from itertools import pairwise

from clang.cindex import Cursor

from hotloop.frontends.c import cursors, libclang
from hotloop.frontends.c.alignment import MAX_STATEMENT_DEPTH
from hotloop.frontends.c.cxx import scopes
from hotloop.frontends.c.lexer import FileText, Token, directive_words
from hotloop.frontends.c.syntax import LOOPS, Syntax
from hotloop.frontends.c.unit import Function, Unit
from hotloop.ir.dialect import Dialect, Language
from hotloop.ir.outline import FunctionOutline, LoopOutline

_ENDS_IN_STATEMENT = frozenset({"for", "range", "while", "if", "switch", "case", "label"})
_POINTER_HOLDERS = cursors.kinds("VAR_DECL PARM_DECL FIELD_DECL")
_ABOUT_NEXT_FUNCTION = (["pragma", "omp", "declare"], ["pragma", "acc", "routine"])


def outline(
    unit: Unit, function: Function, earlier_preamble: int | None
) -> tuple[FunctionOutline, dict[LoopOutline, Syntax]]:
    text = function.text
    syntax_of: dict[LoopOutline, Syntax] = {}
    blocks = (node for node in function.written.walk() if node.kind == "block")
    followers = {b for block in blocks for a, b in pairwise(block.children) if a.kind in LOOPS}

    def loops(around: Syntax, depth: int) -> Iterator[LoopOutline]:
        pending = list(reversed(around.children)) if depth < MAX_STATEMENT_DEPTH else []
        while pending:
            node = pending.pop()
            if node.kind not in LOOPS:
                pending += reversed(node.children)
            elif libclang.place(node.cursor.location)[0] == function.file:
                span = text.span(node.offset, statement_end(unit, text, node))
                last_line = text.line(span.end - 1)
                inner = tuple(loops(node, depth + 1))
                loop = LoopOutline(span, last_line, inner, node in followers)
                syntax_of.setdefault(loop, node)
                yield loop

    body = function.written.children[-1]
    brace = body.offset
    callees = [cursors.referenced(node.cursor) for node in body.walk() if node.kind == "call"]
    preamble = _preamble(text, function.outermost)
    if preamble is None:
        preamble = text.start if earlier_preamble is None else earlier_preamble
    found = FunctionOutline(
        function.name,
        text.file,
        text.span(function.start, function.end),
        text.line(function.end - 1),
        brace + 1 if text.file.data[brace : brace + 1] == b"{" else None,
        preamble,
        tuple(loops(body, 0)),
        frozenset(
            scopes.title(callee)
            for callee in callees
            if callee is not None and cursors.kind(callee) in cursors.FUNCTIONS
        ),
        Dialect(Language.CXX if unit.is_cxx else Language.C),
        any(_is_indirect(callee, unit.is_cxx) for callee in callees),
    )
    return found, syntax_of


def _is_indirect(callee: Cursor | None, is_cxx: bool) -> bool:
    if callee is None:
        return not is_cxx  # There it is a call that waits for a template's arguments.
    return cursors.kind(callee) in _POINTER_HOLDERS or bool(callee.is_virtual_method())


def statement_end(unit: Unit, text: FileText, node: Syntax) -> int:
    """Clang's ranges leave out the final `;`."""
    end = unit.end(node)
    while node.kind in _ENDS_IN_STATEMENT and node.children:
        node = node.children[-1]
    following = next(text.code_from(end), None)
    if node.kind not in ("block", "empty") and following and following.text == ";":
        return following.end
    return end


def _preamble(text: FileText, start: int) -> int | None:
    """None where the function shares its first line with an earlier declaration."""
    first = start
    open_conditionals = 0
    needs_opening = False
    for token in text.backwards_from(start):
        if text.is_code(token) and token.text in (";", "}"):
            break
        words = directive_words(token)
        if words[:1] == ["endif"]:
            open_conditionals += 1
        elif words[:1] in (["if"], ["ifdef"], ["ifndef"]) and open_conditionals:
            open_conditionals -= 1
            if needs_opening:
                first, needs_opening = token.start, open_conditionals > 0
        elif token.kind not in ("comment", "directive") or words[:3] in _ABOUT_NEXT_FUNCTION:
            first, needs_opening = token.start, open_conditionals > 0
    for token in text.backwards_from(first):
        if not _introduces(text, token, first):
            break
        first = token.start
    return text.line_start(first) if _starts_line(text, first) else None


def _introduces(text: FileText, token: Token, offset: int) -> bool:
    close = text.line(offset) - text.line(token.end) <= 2
    return token.kind == "comment" and close and _starts_line(text, token.start)


def _starts_line(text: FileText, offset: int) -> bool:
    return not text.file.data[text.line_start(offset) : offset].strip()
