"""Takes the user's steps one after another.

Declarations change first, in the scratch copy, which is then read again. No layout changes a
dependence, so the steps on loops mean the same afterwards.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from hotloop.analysis.limits import within_limit
from hotloop.analysis.model import Model, build_model, with_nest
from hotloop.errors import InputError
from hotloop.ir.layout import Hindrance, Relayout
from hotloop.ir.nest import Nest
from hotloop.ir.outline import LoopOutline
from hotloop.ir.source import MAY_OVERLAP, Refusal
from hotloop.measure.program import BuildError, Program
from hotloop.transforms.copy_in import copy_in
from hotloop.transforms.layout import relaid
from hotloop.workflows.common.containment import contained
from hotloop.workflows.common.layouts import contents_with
from hotloop.workflows.common.sources import Sources
from hotloop.workflows.what_if import arrays
from hotloop.workflows.what_if.messages import ArrayStep, Taken
from hotloop.workflows.what_if.readings import Place, Reading, accepted, explained


@dataclass
class Draft:
    """The program after some steps."""

    program: Program
    place: Place
    reading: Reading
    contents: dict[Path, bytes] = field(default_factory=dict)
    """Of the files in which a declaration has changed."""
    by_hand: list[ArrayStep] = field(default_factory=list)
    """What can be predicted, but not done."""
    copies: list[ArrayStep] = field(default_factory=list)
    originals: dict[Path, bytes] = field(default_factory=dict)
    """Of the files in `contents`, as they were read."""
    _has_tried_linking: bool = False

    @property
    def nest(self) -> Nest:
        """With the changes that are only predicted."""
        return self._by_hand(self.reading.nest)

    def _by_hand(self, nest: Nest) -> Nest:
        for step in self.by_hand:
            nest = accepted(relaid(nest, step.array, arrays.change_of(step)))
        return nest

    def store(self, step: ArrayStep) -> Taken:
        before = self.nest
        accepted(relaid(before, step.array, arrays.change_of(step)))
        earlier = [one for one in (*self.copies, *self.by_hand) if one.array == step.array]
        if earlier and (step.copies or earlier[0].copies):
            raise InputError(f"a copy of `{step.array}` can only be its one change of layout")
        if step.copies:
            self.copies.append(step)
            return Taken(description=arrays.described(step, before))
        found = "it rests on a change before it" if earlier else self._declare(step)
        if isinstance(found, Relayout):
            return Taken(description=arrays.described(step, before, found.names))
        self.by_hand.append(step)
        return Taken(description=arrays.described(step, before), hindrance=found)

    def _declare(self, step: ArrayStep) -> Relayout | str:
        self._find_if_whole()
        reading, span, change = self.reading, self.reading.nest.span, arrays.change_of(step)
        task = partial(reading.sources.relayout, reading.function, span, step.array, change)
        found = contained(task, span.line)
        if isinstance(found, Refusal):
            return self._explained(found)
        if isinstance(contents := contents_with([found]), Refusal):
            return self._explained(contents)
        self.contents |= {file.path: data for file, data in contents.items()}
        self.originals = {file.path: file.data for file in contents} | self.originals
        self.program.amend(self.contents)
        self._read_again()
        return found

    def _find_if_whole(self) -> None:
        """Unless the files link, code that was not read may use their arrays and call them."""
        if not self._has_tried_linking and self.program.is_whole and not _links(self.program):
            self.program.is_whole = False
            self._read_again()
        self._has_tried_linking = True

    def _read_again(self) -> None:
        self.reading = Reading.of(Sources(self.program), self.place, len(self.reading.loops))

    def _explained(self, refusal: Refusal) -> str:
        file = refusal.file if isinstance(refusal, Hindrance) else self.place.path
        return self.program.mirror.in_users_terms(explained(refusal, f"{file}:"))

    def _proved(self, loops: Sequence[LoopOutline]) -> Model | Refusal:
        """A test at run time comes first, and else the callers must show that nothing overlaps."""
        reading = self.reading
        nest = reading.sources.read(reading.function, loops) if loops else reading.nest
        model = nest if isinstance(nest, Refusal) else build_model(nest)
        if isinstance(model, Model) or model.cause != MAY_OVERLAP:
            return model
        self._find_if_whole()
        reading = self.reading
        nest = reading.sources.read(reading.function, loops or reading.loops, whole_program=True)
        return nest if isinstance(nest, Refusal) else build_model(nest)

    def model(self, loops: Sequence[LoopOutline] = ()) -> Model | Refusal:
        """Of its own nest, or of the `loops` of a longer one."""
        proved = self._proved(loops)
        if isinstance(proved, Refusal):
            return proved
        return within_limit(lambda: self._relaid(proved), proved.nest.span.line)

    def _relaid(self, proved: Model) -> Model | Refusal:
        model: Model | Refusal = proved
        if self.copies:
            variables = [one.variable for one in proved.footprints]
            wanted = [
                (one.key, tuple(step.numbers if step.kind == "transpose" else range(len(one.axes))))
                for step in self.copies
                for one in variables
                if one.text == step.array
            ]
            model = copy_in(proved, wanted)
        if self.by_hand and isinstance(model, Model):
            model = with_nest(model, self._by_hand(model.nest))
        return model


def _links(program: Program) -> bool:
    try:
        program.build(flags=["-O0"])
    except BuildError:
        return False
    return True
