"""C that shows the check all the memory that a nest may write."""

from hotloop.analysis.limits import within_limit
from hotloop.analysis.model import Model
from hotloop.analysis.outputs import outputs
from hotloop.emit.c.helpers import definitions_for
from hotloop.emit.c.layout import Layout
from hotloop.emit.c.loops import LoopPrinter
from hotloop.emit.c.memory import visit_lines
from hotloop.emit.c.names import Names
from hotloop.emit.loops.scan import make_observer
from hotloop.emit.loops.state import UnprintableError
from hotloop.ir.replacement import Replacement
from hotloop.ir.source import Refusal
from hotloop.ir.variables import Variable


def print_visit(model: Model) -> tuple[Replacement, list[Variable], list[Variable]] | Refusal:
    return within_limit(lambda: _print(model), model.nest.span.line)


def _print(model: Model) -> tuple[Replacement, list[Variable], list[Variable]] | Refusal:
    nest, written = model.nest, outputs(model)
    layout, names = Layout.of(nest), Names(nest)
    lines: list[str] = []
    try:
        for number, footprint in enumerate(written.in_memory):
            if footprint.is_scattered:
                code = make_observer(model, footprint.variable, number)
                printer = LoopPrinter(nest, layout, code, own_counters=True)
                lines += layout.block("", printer.lines(code, names))
            else:
                lines += visit_lines(footprint, number, model.context, names, layout)
    except UnprintableError as error:
        return Refusal(str(error), nest.span.line)
    if model.guard.tests:
        lines = layout.block(f"if ({names.all_of(model.guard.tests)})", lines)
    visit = Replacement("\n".join(lines), tuple(map(layout.definition, definitions_for(lines))))
    return visit, [one.variable for one in written.in_memory], written.scalars
