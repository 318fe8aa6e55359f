"""Chooses the printer for a nest's language."""

from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Protocol, cast

from hotloop.analysis.model import Model
from hotloop.ir.code import Code, Directive
from hotloop.ir.index import Condition
from hotloop.ir.nest import Nest
from hotloop.ir.replacement import Change, Replacement
from hotloop.ir.source import Edit, Refusal
from hotloop.ir.variables import Variable


class Printer(Protocol):
    def print_nest(self, model: Model, code: Sequence[Code], summary: str) -> Replacement | Refusal:
        """A comment, the guard, the new loops, and the original ones if the guard fails."""

    def print_in_place(
        self, model: Model, directives: Sequence[Directive], summary: str
    ) -> Replacement | Refusal:
        """The user's own text, with our directives instead of theirs."""

    def print_visit(
        self, model: Model
    ) -> tuple[Replacement, list[Variable], list[Variable]] | Refusal:
        """Code that shows the check all the memory that the nest may write.

        With it come the variables in that memory, and the local scalars that it writes.
        """

    def print_tests(self, nest: Nest, tests: Iterable[Condition]) -> str:
        """Their conjunction, for the report."""

    def file_edits(self, changes: Sequence[Change]) -> list[Edit]:
        """For nests of one file."""


def printer_for(nest: Nest) -> Printer:
    package = "fortran" if nest.dialect.is_fortran else "c"
    return cast(Printer, import_module(f"hotloop.emit.{package}"))
