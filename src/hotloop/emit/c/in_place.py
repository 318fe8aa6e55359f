"""The user's loops as they stand, with pragmas before them."""

import re
from collections.abc import Sequence
from itertools import pairwise

from hotloop.analysis.elementwise import allowing_same_arrays
from hotloop.analysis.model import Model
from hotloop.emit.c.helpers import definitions_for
from hotloop.emit.c.layout import Layout, indentation, line_prefix, relative_lines, without_comments
from hotloop.emit.c.memory import apart_tests
from hotloop.emit.c.names import Names
from hotloop.emit.c.nest import guarded, in_margin, is_unbraced_body
from hotloop.emit.c.offload import OffloadPrinter
from hotloop.emit.c.pragmas import loop_clauses, loop_pragma
from hotloop.ir.code import Directive, flags_for
from hotloop.ir.nest import Loop, Nest
from hotloop.ir.replacement import Replacement
from hotloop.ir.source import Edit, Refusal, SourceFile
from hotloop.toolchain.text_files import decoded

_HEADER = re.compile(r"for\s*\(([^;,]*);([^;]*);([^;,()]*)\)")


def print_in_place(
    model: Model, directives: Sequence[Directive], summary: str
) -> Replacement | Refusal:
    offload = next((one.offload for one in directives if one.offload), None)
    model = model if offload else allowing_same_arrays(model)
    nest, guard = model.nest, model.guard
    layout, names = Layout.of(nest), Names(nest)
    if not all(_takes(nest, one) for one in directives):
        reason = "OpenMP does not take its header as it is written"
        return Refusal(reason, nest.span.line, "write it like `for (i = 0; i < n; i++)`")
    # Where the guard only decides on threads, the loop need not be written twice.
    in_clause = not guard.overlaps.with_rows and all(
        not one.vector and not one.reductions and one.loop in nest.body
        for one in directives
        if one.needs_proof
    )
    in_clause &= not (offload or nest.team)
    # That an array may be private can rest on the guard, and its clause holds on one thread too.
    in_clause &= not (guard.tests and any(v.axes for one in directives for v in one.private))
    # No exception can leave a parallel region, even one with a single thread.
    in_clause &= not nest.may_throw
    tests = [*map(names.condition, guard.tests), *apart_tests(guard.overlaps, names)]
    edits = [_removal(nest.file, span.start, span.end) for span in nest.directives]
    device = OffloadPrinter(offload, names) if offload else None
    pragmas = [
        (one.loop.span.start, _pragma(one, names, tests * in_clause, device)) for one in directives
    ]
    if device and offload and (offload.by_pointer or directives[0].loop not in nest.body):
        pragmas.insert(0, (nest.body[0].span.start, device.data_pragma()))
    for at, pragma in pragmas:
        line_end = layout.newline + indentation(nest.file, at)
        edits.append(Edit(at, at, line_end.join([*pragma, ""])))
    start = nest.span.start
    piece = SourceFile(nest.file.path, nest.file.data[start : nest.span.end])
    moved = (Edit(edit.start - start, edit.end - start, edit.text) for edit in edits)
    text = decoded(piece.edited(moved))
    declarations = device.declarations if device else []
    lines = [*declarations, *relative_lines(text, layout.margin)]
    if is_branch := guard.is_needed and not in_clause:
        lines = guarded(model, lines, names, layout)
    if has_barrier := bool(nest.team and nest.team.needs_barrier):
        lines = ["#pragma omp barrier", *lines]
    is_several = guard.overlaps.with_rows or has_barrier or is_unbraced_body(nest.file, nest.span)
    is_several = is_several or bool(declarations and not is_branch)
    if is_branch or is_several:
        lines = layout.block("", lines) if is_several else lines
        text = in_margin(nest, layout, [f"/* hotloop: {summary} */", *lines])
    else:
        comment = in_margin(nest, layout, [f"/* hotloop: {summary} */"])
        text = comment + layout.newline + layout.margin + text
    definitions = tuple(map(layout.definition, definitions_for(lines)))
    plain = ("\n".join(_pragma(one.unconditional, names, (), device)) for one in directives)
    shown = re.sub(r"\\\n *", "", "\n".join(plain)).splitlines()
    return Replacement(text, definitions, flags_for(directives), tuple(shown))


def _pragma(
    directive: Directive, names: Names, tests: Sequence[str], device: OffloadPrinter | None
) -> list[str]:
    if directive.hints:
        return [f"#pragma {hint}" for hint in directive.hints]
    threads, lanes = directive.threads, directive.lanes
    private = [variable.text for variable in directive.private]
    sums = [(operator, variable.text) for operator, variable in directive.reductions]
    if directive.offload and device:
        return device.target_pragma(directive, loop_clauses(threads, private, sums, lanes))
    return loop_pragma(threads, directive.vector, private, sums, names, tests, lanes)


def _takes(nest: Nest, directive: Directive) -> bool:
    return (
        all(_is_canonical(nest, loop) for loop in directive.loops)
        and all(_is_whole_body(nest, *pair) for pair in pairwise(directive.loops))
        and _has_room(nest, directive)
    )


def _is_whole_body(nest: Nest, outer: Loop, inner: Loop) -> bool:
    """By the text, since the IR leaves out the statements that only name an index."""
    before = without_comments(nest.file.text(outer.span.start, inner.span.start))
    after = without_comments(nest.file.text(inner.span.end, outer.span.end))
    header = _HEADER.match(before)
    rest = "".join((before[header.end() if header else 0 :] + after).split())
    return rest in ("", "{}")


def _removal(file: SourceFile, start: int, end: int) -> Edit:
    """Up to what follows, which then stands where the directive stood."""
    return Edit(start, len(file.data) - len(file.data[end:].lstrip()), "")


def _has_room(nest: Nest, directive: Directive) -> bool:
    span = directive.loop.span
    if span.start == nest.span.start:
        return True
    # With `-fopenmp-simd`, gcc takes a pragma that it ignores for the whole body.
    is_body = directive.loop not in nest.body and is_unbraced_body(nest.file, span)
    is_body &= directive.offload is None
    return not line_prefix(nest.file, span.start).strip() and not (directive.threads and is_body)


def _is_canonical(nest: Nest, loop: Loop) -> bool:
    """`for (i = a; i < b; i++)` and its kin, with `b` of no wider sign than the counter."""
    text = without_comments(nest.file.text(loop.span.start, loop.span.end))
    header = _HEADER.match(text)
    if header is None or loop.counting is None or loop.facts:
        return False
    start, test, step = (part.strip() for part in header.groups())
    name = re.escape(loop.counting.counter.text)
    return bool(
        re.match(rf"([\w:\s]+\s)?{name}\s*=", start)
        and re.fullmatch(rf"{name}\s*[<>]=?(->|[^<>=&|?^,])+", test)
        and re.fullmatch(rf"(\+\+|--)\s*{name}|{name}\s*(\+\+|--|[-+]=\s*\w+)", step)
    )
