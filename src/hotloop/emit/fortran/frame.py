"""What stands around new loops: a comment, the guard with the original loops, and exit values."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from hotloop.analysis.limits import within_limit
from hotloop.analysis.model import Model
from hotloop.emit.fortran.copies import release_lines
from hotloop.emit.fortran.directives import openmp
from hotloop.emit.fortran.guards import guard_lines, needs_variables
from hotloop.emit.fortran.implicit import first_mentions
from hotloop.emit.fortran.labels import OuterLabels, spare_labels
from hotloop.emit.fortran.layout import comment, laid_out
from hotloop.emit.fortran.lines import Line, dedented, read_lines, statements_in
from hotloop.emit.fortran.names import Names
from hotloop.emit.fortran.rows import Kind, as_columns, read_rows
from hotloop.emit.fortran.style import Style
from hotloop.emit.loops.state import UnprintableError
from hotloop.ir.nest import Nest
from hotloop.ir.replacement import FALLBACK
from hotloop.ir.source import Refusal

T = TypeVar("T")


def unless_unprintable(nest: Nest, task: Callable[[], T]) -> T | Refusal:
    try:
        _require_own_lines(nest)
        return within_limit(task, nest.span.line)
    except UnprintableError as error:
        return Refusal(str(error), nest.span.line)


def outer_labels(nest: Nest) -> OuterLabels:
    return OuterLabels.of(nest.file.data, nest.dialect, nest.span.start, nest.span.end)


def framed(model: Model, loops: Sequence[Line], inside: Names, summary: str) -> str:
    """`inside` is what the loops were printed with. Its block may hide the user's counters."""
    style, team = inside.style, model.nest.team
    loops = [openmp("barrier", inside)] * bool(team and team.needs_barrier) + list(loops)
    names = inside
    if inside.block.hides_names:
        names, loops = inside.in_new_block(), inside.block.around(loops)
    lines = [*loops, *_exit_lines(model, names)]
    if model.guard.is_needed:
        if not needs_variables(model.nest, model.guard):
            names, lines = names.in_new_block(), names.block.around(lines)
        before, test = guard_lines(model.guard, names)
        original = [*comment(FALLBACK, style), *_original(model.nest, style)]
        lines = before + style.branch(test, lines, original)
        lines += release_lines(model.guard.copies, names)
    lines = names.block.around(lines)
    return captioned(model, lines, style, summary)


def captioned(model: Model, lines: Sequence[Line], style: Style, summary: str) -> str:
    caption = comment(f"hotloop: {summary}", style)
    if any(line.outline == "block" for line in statements_in(lines)):
        lines = [*first_mentions(model, style), *lines]
    if lines and lines[0].outline == "block" and _follows_directive(model.nest):
        # Since OpenMP 5.1, a region that starts with a BLOCK ends with it.
        lines = [Line(style.word("continue")), *lines]
    return laid_out(caption + outer_labels(model.nest).around(lines, style), style)


def _follows_directive(nest: Nest) -> bool:
    rows = reversed(read_rows(nest.file.data, nest.dialect, 0, nest.span.start))
    last = next((row for row in rows if row.kind in (Kind.STATEMENT, Kind.OPENMP)), None)
    return bool(
        last and last.kind is Kind.OPENMP and not last.code.strip().lower().startswith("end")
    )


def _exit_lines(model: Model, names: Names) -> list[Line]:
    lines = []
    for one in model.exit_values:
        assignment = [Line(f"{one.counter.text} = {names.index(one.value)}")]
        lines += names.style.branch(names.all_of(one.when), assignment) if one.when else assignment
    return lines


def _original(nest: Nest, style: Style) -> list[Line]:
    data, span = nest.file.data, nest.span
    if labels := outer_labels(nest):
        spare = next(spare_labels(data, nest.dialect, labels.shared_end))
        lines = read_lines(data, nest.dialect, span.start, span.end)
        return dedented(labels.taken_from(lines, spare))
    return [Line(as_columns(data[span.start : span.end]), Kind.VERBATIM)]


def _require_own_lines(nest: Nest) -> None:
    """Whole lines are replaced, so they must hold nothing but the nest."""
    data, span = nest.file.data, nest.span
    rows = read_rows(data, nest.dialect, span.start, span.end)
    lines = read_lines(data, nest.dialect, span.start, rows[-1].end)
    first, last = (statements_in(lines)[end] for end in (0, -1))
    before = data[first.start : nest.body[0].span.start]
    is_first = re.fullmatch(rb"(\w+\s*:\s*)?", before) and not rows[0].continues
    is_last = re.fullmatch(rb"\s*(!.*)?", data[span.end : rows[-1].end])
    if not (is_first and is_last) or (last.start or 0) >= nest.body[-1].span.end:
        raise UnprintableError("it shares a line with another statement")
    if any(row.kind is Kind.CONDITIONAL for row in rows):
        raise UnprintableError("it holds lines that only some builds compile")
    labels = outer_labels(nest)
    starts = {node.span.start for node in nest.body[1:]} - {nest.body[0].span.start}
    has_entry = any(
        one.label not in ("", labels.shared_end) for one in lines if one.start in starts
    )
    if has_entry:
        raise UnprintableError("a jump may lead to a label between its loops")
    if labels.entry and labels.entry == labels.shared_end:
        raise UnprintableError("it is the labelled statement that ends the loop around it")
