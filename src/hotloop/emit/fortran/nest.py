"""The text that replaces a nest."""

from collections.abc import Iterable, Sequence

from hotloop.analysis.model import Model
from hotloop.emit.fortran.frame import framed, unless_unprintable
from hotloop.emit.fortran.loops import loop_lines
from hotloop.emit.fortran.names import Names
from hotloop.ir.code import Code, For, flags_for, walk_code
from hotloop.ir.index import Condition
from hotloop.ir.nest import Nest
from hotloop.ir.replacement import Change, Replacement
from hotloop.ir.source import Edit, Refusal


def print_nest(model: Model, code: Sequence[Code], summary: str) -> Replacement | Refusal:
    """A comment, the guard, the new loops, and the original ones if the guard fails."""

    def task() -> Replacement:
        names = Names.of(model.nest)
        # In a team, a variable that is not ours may be one that all threads share.
        loops = loop_lines(model, code, names, may_reuse=model.nest.team is None)
        text = framed(model, loops, names, summary)
        return Replacement(text, (), flags_for(c for c in walk_code(code) if isinstance(c, For)))

    return unless_unprintable(model.nest, task)


def print_tests(nest: Nest, tests: Iterable[Condition]) -> str:
    return Names.of(nest).all_of(tests)


def file_edits(changes: Sequence[Change]) -> list[Edit]:
    """Each replacement declares what it needs, so nothing goes before the routine."""
    return [Edit(c.nest.span.start, c.nest.span.end, c.replacement.text) for c in changes]
