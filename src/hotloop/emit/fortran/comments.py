"""Lets the user's comments follow the statements that they stood at."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from hotloop.emit.fortran.lines import Line
from hotloop.emit.fortran.rows import Kind, read_rows
from hotloop.ir.nest import Nest, Node


class Comments:
    def __init__(self, nest: Nest, nodes: Iterable[Node]) -> None:
        ordered = sorted(nodes, key=lambda node: node.span.start)
        self._before: dict[int, list[Line]] = {}
        self._after: dict[int, str] = {}
        for row in read_rows(nest.file.data, nest.dialect, nest.span.start, nest.span.end):
            is_whole = row.kind is Kind.COMMENT
            text = row.text.strip() if is_whole else row.remark
            at = row.start + (0 if is_whole else row.last)
            is_inside = any(node.span.start <= at < node.span.end for node in ordered)
            if len(text) < 2 or is_inside or not ordered:
                continue
            ending = [node for node in ordered if row.start < node.span.end <= at]
            later = [node for node in ordered if node.span.start >= at]
            if ending:
                self._after[id(ending[-1])] = text
            elif later or is_whole:
                line = Line(text, Kind.COMMENT, is_flush=is_whole and not row.text[0].isspace())
                self._before.setdefault(id((later or ordered[-1:])[0]), []).append(line)

    def attached(self, node: Node, lines: Sequence[Line]) -> list[Line]:
        """Only the first copy of a statement gets them."""
        *first, last = lines
        if remark := self._after.pop(id(node), ""):
            earlier = last.remarks[:-1] or ("",) * last.text.count("\n")
            last = replace(last, remarks=(*earlier, remark))
        return [*self._before.pop(id(node), []), *first, last]
