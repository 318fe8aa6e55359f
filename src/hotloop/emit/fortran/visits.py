"""Fortran that walks the memory that a nest may write, to show it to the check."""

from hotloop.analysis.footprints import Footprint
from hotloop.analysis.model import Model
from hotloop.analysis.outputs import outputs
from hotloop.emit.fortran.frame import unless_unprintable
from hotloop.emit.fortran.guards import in_stages
from hotloop.emit.fortran.layout import laid_out
from hotloop.emit.fortran.lines import Line
from hotloop.emit.fortran.loops import loop_lines, visit_call
from hotloop.emit.fortran.names import Local, Names
from hotloop.emit.loops.scan import make_observer
from hotloop.emit.loops.walks import Run, written_runs
from hotloop.ir.replacement import Replacement
from hotloop.ir.source import Refusal
from hotloop.ir.variables import Variable


def print_visit(model: Model) -> tuple[Replacement, list[Variable], list[Variable]] | Refusal:
    """Code that shows the check all the memory that the nest may write.

    With it come the variables in that memory, and the local scalars that it writes.
    """
    written = outputs(model)

    def task() -> tuple[Replacement, list[Variable], list[Variable]]:
        names = Names.of(model.nest)
        lines = [
            line
            for number, footprint in enumerate(written.in_memory)
            for line in _lines(model, footprint, number, names)
        ]
        for stage in reversed(in_stages(model.nest, model.guard.tests)):
            lines = names.style.branch(names.all_of(stage), lines)
        text = laid_out(names.block.around(lines), names.style)
        return Replacement(text), [one.variable for one in written.in_memory], written.scalars

    return unless_unprintable(model.nest, task)


def _lines(model: Model, footprint: Footprint, number: int, names: Names) -> list[Line]:
    if not footprint.is_scattered:
        runs = written_runs(footprint, model.context, are_adjacent=True)
        return [line for run in runs for line in _visits(run, footprint.variable, number, names)]
    code, names = make_observer(model, footprint.variable, number), names.in_new_block()
    return names.block.around(loop_lines(model, code, names, may_reuse=False))


def _visits(run: Run, variable: Variable, number: int, names: Names) -> list[Line]:
    controls = []
    for key, span in run.walk.counters:
        name = names.fresh("hotloop_row", names.integer_type())
        controls.append(f"{name} = {names.index(span.least)}, {names.index(span.greatest)}")
        names = names.with_counter(key, Local(name))
    ends = names.element(variable, run.first), names.element(variable, run.last)
    lines = [visit_call(number, variable, *ends, run.length, names)]
    if run.walk.tests is not None:
        lines = names.style.branch(names.all_of(run.walk.tests), lines)
    for control in reversed(controls):
        lines = names.style.construct("do", control, lines)
    return lines
