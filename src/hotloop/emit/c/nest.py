"""The text that replaces a nest: a comment, the guard, the new loops, and the original ones."""

import re
from collections.abc import Iterable, Sequence

from hotloop.analysis.limits import within_limit
from hotloop.analysis.model import Model
from hotloop.emit.c.copies import allocation_lines
from hotloop.emit.c.helpers import definitions_for
from hotloop.emit.c.layout import LINE_WIDTH, Layout, line_prefix, relative_lines
from hotloop.emit.c.loops import LoopPrinter
from hotloop.emit.c.memory import apart_tests, range_lines
from hotloop.emit.c.names import Names
from hotloop.emit.loops.state import UnprintableError
from hotloop.ir.code import Code, For, flags_for, walk_code
from hotloop.ir.index import Condition
from hotloop.ir.nest import Nest
from hotloop.ir.replacement import FALLBACK, Replacement
from hotloop.ir.source import Refusal, SourceFile, Span
from hotloop.ir.variables import Role, Variable

HAS_THREADS = "HOTLOOP_THREADS > 1"


def print_nest(model: Model, code: Sequence[Code], summary: str) -> Replacement | Refusal:
    try:
        return within_limit(lambda: _print(model, code, summary), model.nest.span.line)
    except UnprintableError as error:
        return Refusal(str(error), model.nest.span.line)


def print_tests(nest: Nest, tests: Iterable[Condition]) -> str:
    return Names(nest).all_of(tests)


def _print(model: Model, code: Sequence[Code], summary: str) -> Replacement:
    nest = model.nest
    layout, names = Layout.of(nest), Names(nest)
    printer = LoopPrinter(nest, layout, code)
    lines = printer.lines(code, names) + _exit_lines(model, names)
    if model.guard.is_needed:
        lines, is_statement = (
            guarded(model, lines, names, layout),
            not (model.guard.overlaps.with_rows or model.guard.copies),
        )
    else:
        unused = _unused(model, printer.reused)
        is_statement = len(code) == 1 and isinstance(code[0], For) and not model.exit_values
        is_statement &= not unused and len(nest.body) == 1
        lines = unused + lines
    if nest.team and nest.team.needs_barrier:
        lines, is_statement = ["#pragma omp barrier", *lines], False
    if not is_statement or "//" in lines[-1] or is_unbraced_body(nest.file, nest.span):
        lines = layout.block("", lines)
    definitions = tuple(map(layout.definition, definitions_for(lines)))
    text = in_margin(nest, layout, [f"/* hotloop: {summary} */", *lines])
    flags = flags_for(one for one in walk_code(code) if isinstance(one, For))
    return Replacement(text, definitions, flags)


def in_margin(nest: Nest, layout: Layout, lines: Sequence[str]) -> str:
    # A pragma before the loop may stand further left than the loop does.
    prefix = line_prefix(nest.file, nest.span.start)
    lead = layout.margin[len(prefix) :] if layout.margin.startswith(prefix) else ""
    text = layout.newline.join(layout.margin + line if line else "" for line in lines)
    return lead + text[len(layout.margin) :]


def is_unbraced_body(file: SourceFile, span: Span) -> bool:
    before = re.sub(
        rb"(?s)/\*.*?\*/|//[^\n]*", b"", file.data[max(0, span.start - 2000) : span.start]
    )
    return bool(re.search(rb"(\)|\belse)\s*$", before))


def guarded(model: Model, fast: list[str], names: Names, layout: Layout) -> list[str]:
    nest, guard = model.nest, model.guard
    tests = [HAS_THREADS] * guard.wants_threads + [names.condition(test) for test in guard.tests]
    tests = _packed(tests) + apart_tests(guard.overlaps, names)
    before: list[str] = []
    if guard.overlaps.with_rows:
        ranges, is_apart = names.fresh("ranges"), names.fresh("apart")
        gather = [
            f"struct hotloop_ranges {ranges} = {{0, 0, 0, 0}};",
            *range_lines(guard.overlaps, ranges, model.context, names, layout),
            f"{is_apart} = hotloop_none_clash(&{ranges});",
        ]
        before = [f"int {is_apart} = 0;", *_if(tests, gather, layout)]
        tests = [is_apart]
    if guard.copies:
        declarations, allocations = allocation_lines(guard.copies, names)
        before += declarations + (_if(tests, allocations, layout) if tests else allocations)
        tests = _packed([copy.variable.text for copy in guard.copies])
    after = [f"free({copy.variable.text});" for copy in guard.copies]
    original = relative_lines(nest.file.text(nest.span.start, nest.span.end), layout.margin)
    otherwise = layout.block("else", [f"/* {FALLBACK} */", *original])
    return before + layout.chained(_if(tests, fast, layout), otherwise) + after


def _packed(tests: list[str]) -> list[str]:
    lines: list[str] = []
    for test in tests:
        if lines and len(lines[-1]) + len(test) < LINE_WIDTH - 10:
            lines[-1] += f" && {test}"
        else:
            lines.append(test)
    return lines


def _if(tests: list[str], body: list[str], layout: Layout) -> list[str]:
    if not tests:
        return layout.block("", body)
    header = [f"{'    ' if n else 'if ('}{test} &&" for n, test in enumerate(tests)]
    return header[:-1] + layout.block(header[-1].removesuffix(" &&") + ")", body)


def _exit_lines(model: Model, names: Names) -> list[str]:
    return [
        (f"if ({names.all_of(one.when)}) " if one.when else "")
        + f"{one.counter.text} = {names.index(one.value)};"
        for one in model.exit_values
    ]


def _unused(model: Model, reused: list[Variable]) -> list[str]:
    """Keeps the compiler quiet about variables whose work the new code's own have taken over."""
    shared = {use.variable for one in model.actions for use in one.accesses if not use.private}
    shared |= {copy.original for copy in model.guard.copies}
    idle = dict.fromkeys(
        variable.text
        for variable in model.nest.variables.values()
        if variable.role is not Role.SYMBOL
        and not (variable.declared_inside or variable.live_after)
        and variable not in (*reused, *shared)
    )
    return [" ".join(f"(void){name};" for name in idle)] if idle else []
