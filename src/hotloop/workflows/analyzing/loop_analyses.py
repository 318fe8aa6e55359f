"""Puts what is known of one loop into the report."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from hotloop.analysis.caches import UNSET, Tally
from hotloop.analysis.caches.tracing import ASSUMED_TRIPS
from hotloop.analysis.counts import TRIPS, Amount
from hotloop.analysis.counts.vectors import use_of
from hotloop.analysis.roofline import Work
from hotloop.ir.source import Refusal, SourceFile, Span
from hotloop.machine.model import LEVELS, Machine
from hotloop.report import analyze as report
from hotloop.report.roofline import MissReport, RooflineReport
from hotloop.workflows.analyzing import traffic
from hotloop.workflows.analyzing.movements import Hierarchy, Moved
from hotloop.workflows.analyzing.subjects import Subject

_SAID_BY_COUNTS = re.compile("The length of the loop|may touch more than")
_LONGEST_TEXT = 200
_SCALES = (1 / 4, 1 / 2, 2, 4)
_SCALING_EFFORT = 0.1
_LEAST_SIZE = 8
"""A smaller symbol is a lower bound or a number of components rather than a size."""


@dataclass(frozen=True)
class Describer:
    hierarchy: Hierarchy
    machine: Machine | None
    flags: Sequence[str]
    exact: bool

    def loop(self, subject: Subject, moved: Moved | Refusal) -> dict[str, Any]:
        """The fields of a `LoopAnalysis`, but for its place."""
        counts, quantities, file = subject.counts, subject.quantities, subject.nest.file
        statements = (
            report.StatementAnalysis(
                line=file.data.count(b"\n", 0, one.span.start) + 1,
                text=_first_words(file, one.span),
                **costs(subject, one.flops, one.bytes),
            )
            for one in counts.statements
        )
        symbols = _symbols(subject)
        notes = [*counts.notes, *subject.stale_constants]
        notes += (
            f"The loop on line {one.name.removeprefix(TRIPS)} depends on data, and is taken to "
            f"have {one.value} iterations. Give their mean with --set {one.name}=N."
            for one in symbols
            if one.given_by == "assumption"
        )
        fields: dict[str, Any] = {
            **costs(subject, counts.flops, counts.bytes),
            "footprint": quantities.of(counts.footprint),
            "symbols": symbols,
            "statements": list(statements),
            "arrays": self._arrays(subject, moved),
            "roofline": self._roofline(subject, moved),
        }
        if isinstance(moved, Refusal):
            return fields | self.unknown(moved) | _why_not(moved, symbols) | {"notes": notes}
        notes += (one for one in moved.movement.assumptions if not _SAID_BY_COUNTS.search(one))
        references = (
            report.ReferenceAnalysis(
                text=one.text,
                array=one.array,
                line=one.line,
                writes=one.writes,
                **self._movement(one, moved),
            )
            for one in moved.movement.references
            if self.exact
        )
        more = {"notes": list(dict.fromkeys(notes)), "references": list(references)}
        return fields | self._movement(moved.movement, moved) | more

    def unknown(self, refusal: Refusal) -> dict[str, Any]:
        return self._movement(None, refusal) | _why_not(refusal, ())

    def _movement(self, tally: Tally | None, moved: Moved | Refusal) -> dict[str, Any]:
        if tally is None or isinstance(moved, Refusal):
            return {"misses": {cache.name: MissReport() for cache in self.hierarchy.caches}}
        return {
            "misses": traffic.miss_reports(tally, moved.origin),
            "stack_distance": traffic.distance_report(tally, moved.origin),
        }

    def _arrays(self, subject: Subject, moved: Moved | Refusal) -> list[report.ArrayAnalysis]:
        fold = str.lower if subject.nest.dialect.is_fortran else str
        tallies = (
            {} if isinstance(moved, Refusal) else {fold(a.name): a for a in moved.movement.arrays}
        )
        return [
            report.ArrayAnalysis(
                name=array.name,
                bytes=subject.quantities.of(array.loaded + array.stored),
                stored_bytes=subject.quantities.of(array.stored),
                footprint=subject.quantities.of(array.footprint),
                **self._movement(tallies.get(fold(array.name)), moved),
            )
            for array in subject.counts.arrays
        ]

    def _roofline(self, subject: Subject, moved: Moved | Refusal) -> RooflineReport | None:
        flops = subject.quantities.value(subject.counts.flops)
        volume = subject.quantities.value(subject.counts.past_registers) or 0
        if self.machine is None or flops is None or isinstance(moved, Refusal):
            return None
        levels = traffic.bytes_by_source(moved.movement, self.hierarchy.caches)
        work = Work(flops, {LEVELS[0]: volume, **levels})
        return traffic.roofline_report(self.machine, work, use_of(subject.nest, self.flags))

    def scaling(self, subject: Subject, moved: Moved) -> list[report.ScaledCosts]:
        """With all the sizes that its data depends on scaled together."""
        named = subject.symbols.named
        sizes = {
            name: value
            for name in sorted(subject.quantities.names(subject.counts.footprint))
            if (value := named.get(name) or 0) >= _LEAST_SIZE and not name.startswith(TRIPS)
        }
        rows = [self._scaled(subject, moved, sizes)] if sizes else []
        for scale in _SCALES if sizes else ():
            scaled = {name: int(value * scale) for name, value in sizes.items()}
            other = replace(subject, sizes=subject.sizes.changed(scaled))
            (result,) = self.hierarchy.predicted([other], _SCALING_EFFORT)
            if isinstance(result, Moved) and not other.stale_constants:
                rows.append(self._scaled(other, result, scaled))
        return sorted(rows, key=lambda row: list(row.sizes.values())) if len(rows) > 1 else []

    def _scaled(
        self, subject: Subject, moved: Moved, sizes: Mapping[str, int]
    ) -> report.ScaledCosts:
        return report.ScaledCosts(
            sizes=sizes,
            flops=subject.quantities.value(subject.counts.flops),
            footprint=subject.quantities.value(subject.counts.footprint),
            misses=traffic.miss_reports(moved.movement, moved.origin),
            roofline=self._roofline(subject, moved),
        )


def costs(subject: Subject, flops: Amount, volume: Amount) -> dict[str, Any]:
    quantities = subject.quantities
    return {
        "flops": quantities.of(flops),
        "bytes": quantities.of(volume),
        "intensity": quantities.ratio(flops, volume),
    }


def _symbols(subject: Subject) -> list[report.SymbolReport]:
    symbols, found = subject.symbols, []
    needed = set().union(*map(subject.quantities.names, subject.amounts))
    for name, value in symbols.named.items():
        given_by: Literal["user", "source", "assumption"] | None = "source"
        if name in symbols.given:
            given_by = "user"
        elif value is None:
            value, given_by = (
                (ASSUMED_TRIPS, "assumption") if name.startswith(TRIPS) else (None, None)
            )
        if name in needed or given_by == "user":
            found.append(report.SymbolReport(name=name, value=value, given_by=given_by))
    return found


def _why_not(refusal: Refusal, symbols: Sequence[report.SymbolReport]) -> dict[str, Any]:
    unset = [one.name for one in symbols if one.value is None]
    if refusal.cause == UNSET and unset:
        names = ", ".join(f"`{name}`" for name in unset)
        options = shlex.join(word for name in unset for word in ("--set", f"{name}=1000"))
        return {"reason": f"its cache misses depend on {names}", "remedy": f"add {options}"}
    return {"reason": refusal.reason, "remedy": refusal.remedy or None}


def _first_words(file: SourceFile, span: Span) -> str:
    """A statement whole, but only the first line of a loop or a branch."""
    text = file.text(span.start, span.end).strip()
    if re.match(r"(?i)(\w+\s*:\s*)?(for|while|if|do|else|switch|select)\b", text):
        text = text.partition("\n")[0]
    text = re.sub(r" (?=[,)\]])", "", " ".join(re.sub(r"&\s*\n\s*&?", " ", text).split()))
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 3]}..."
