"""Reduces rewritten loops to their accesses."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import assert_never

from hotloop.analysis.caches.steps import Step, Touch, When
from hotloop.analysis.caches.tracing import Spot, Tracer
from hotloop.ir.code import (
    Advance,
    Buffer,
    Code,
    Copy,
    Declare,
    Evaluate,
    For,
    If,
    InOrder,
    Let,
    Observe,
    Place,
    Run,
)
from hotloop.ir.expressions import Expression, Reference
from hotloop.ir.index import AllOf, Choice, Index
from hotloop.ir.nest import Nest
from hotloop.ir.variables import Axis, Variable


class CodeTracer(Tracer):
    def __init__(self, nest: Nest, values: Mapping[str, int]) -> None:
        super().__init__(nest, values)
        self._buffers: dict[Buffer, Variable] = {}
        self._unrolled: frozenset[str] = frozenset()
        self._run: Run | None = None

    def codes(self, codes: Iterable[Code], at: Spot) -> list[Step]:
        return self._codes(codes, at)[0]

    def _codes(self, codes: Iterable[Code], at: Spot) -> tuple[list[Step], Spot]:
        """Also returns what is known afterwards, which an `Advance` changes."""
        steps: list[Step] = []
        for code in codes:
            match code:
                case For():
                    steps += self._for(code, at)
                case If():
                    inner, at = self._if(code, at)
                    steps += inner
                case Let(counter, value, body):
                    steps += self.codes(body, self._with(counter.key, value, at))
                case Advance(key, value):
                    at = self._with(key, value, at)
                case InOrder(body):
                    steps += self.codes(body, at)
                case Copy(target, source):
                    steps += self._place(source, False, at) + self._place(target, True, at)
                case Run():
                    steps += self.nodes([code.node], self._enter(code, at))
                case Evaluate(target, expression, within):
                    steps += self.reads(expression, self._enter(within, at))
                    steps += self._place(target, True, at)
                case Declare() | Observe():
                    pass
                case _:
                    assert_never(code)
        return steps, at

    def _with(self, key: str, value: Index, at: Spot) -> Spot:
        return replace(at, known={**at.known, key: self.index(value, at)})

    def _for(self, loop: For, at: Spot) -> list[Step]:
        around, key = self._unrolled, loop.counter.key
        self._unrolled = around | {key} if loop.unrolled else around - {key}
        ends = self.index(loop.first, at), self.index(loop.last, at)
        steps = self.repeat(key, ends, loop.step, partial(self.codes, loop.body), at)
        self._unrolled = around
        return steps

    def _if(self, code: If, at: Spot) -> tuple[list[Step], Spot]:
        test = self.condition(AllOf(code.conditions), at)
        then, one = self._codes(code.then, at)
        otherwise, other = self._codes(code.otherwise, at)
        known = {
            key: value
            if value == other.known[key]
            else Index.of(Choice(test, value, other.known[key]))
            for key, value in one.known.items()
        }
        steps: list[Step] = [When(test, tuple(then), tuple(otherwise))] if then or otherwise else []
        return steps, replace(at, known=known)

    def _enter(self, run: Run, at: Spot) -> Spot:
        self._run = run
        counters = {key: self.index(value, at) for key, value in run.counters.items()}
        return replace(at, known={**at.known, **counters}, counters=tuple(counters))

    def reads(self, expression: Expression, at: Spot) -> list[Step]:
        for part, place in self._run.values if self._run else ():
            if part == expression:
                return self._place(place, False, at)
        return super().reads(expression, at)

    def touch(self, reference: Reference, writes: bool, at: Spot) -> list[Step]:
        for element, place in self._run.elements if self._run else ():
            if element == reference:
                return self._place(place, writes, at)
        home = self._run.variables.get(reference.variable.key) if self._run else None
        if home is None or len(reference.subscripts) < len(reference.variable.axes):
            return super().touch(reference, writes, at)
        return self._place(home, writes, at, self.subscripts(reference, at))

    def _place(
        self, place: Place, writes: bool, at: Spot, inner: tuple[Index, ...] = ()
    ) -> list[Step]:
        storage = place.storage
        if isinstance(storage, Buffer):
            # What only unrolled loops index becomes registers.
            if not inner and all(index.keys <= self._unrolled for index in place.subscripts):
                return []
            storage = self._buffer(storage)
        subscripts = (*(self.index(index, at) for index in place.subscripts), *inner)
        if not subscripts or len(subscripts) < len(storage.axes):
            return []
        return [Touch(self.array(storage), subscripts, writes, storage.text, at.line)]

    def _buffer(self, buffer: Buffer) -> Variable:
        if buffer not in self._buffers:
            variable = buffer.variable
            axes = tuple(Axis(extent=Index.of(length)) for length in buffer.shape)
            axes += variable.axes if buffer.whole else ()
            name = variable.text + buffer.suffix
            while any(one.text == name for one in self._buffers.values()):
                name += "'"
            self._buffers[buffer] = replace(variable, text=name, axes=axes)
        return self._buffers[buffer]
