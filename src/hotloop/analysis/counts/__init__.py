"""Operations and data volume of a nest, as formulas. docs/analyze.md has the conventions."""

from hotloop.analysis.counts.events import TRIPS
from hotloop.analysis.counts.formulas import Formula
from hotloop.analysis.counts.tallies import Amount, Bound, NestCounts, count_nest, joined

__all__ = ["TRIPS", "Amount", "Bound", "Formula", "NestCounts", "count_nest", "joined"]
