"""Draws loop nests in the styles that people write, in a notation between C and Fortran.

`a{i; j}` is an element of data, with its fastest subscript last. `at[i]`, `starts[i]` and
`mask[i; j]` are integers that the nest only reads. Subscripts start at `base`.
"""

import re
from dataclasses import dataclass, replace
from random import Random


@dataclass(frozen=True)
class Assign:
    target: str
    operator: str
    """One of `=`, `+`, `-`, `*`, `max` and `min`."""
    value: str


@dataclass(frozen=True)
class If:
    test: str
    body: list
    otherwise: list | None = None


@dataclass(frozen=True)
class Loop:
    counter: str
    low: str
    high: str
    """One more than the greatest value."""
    step: int
    body: list
    has_threads: bool = False


@dataclass(frozen=True)
class Counter:
    name: str
    size: str
    margin: int = 0
    """How far it stays above the first subscript."""

    def __str__(self):
        return self.name


def plus(text, number):
    head, constant = re.fullmatch(r"(.*?)((?:^-?| [+-] )\d+)?", str(text)).groups("0")
    total = int(constant.replace(" ", "")) + number
    if not head:
        return str(total)
    return f"{head} {'-+'[total > 0]} {abs(total)}" if total else head


class Drawing:
    """Each family is a well-known shape, in which every bound and subscript may come out odd."""

    def __init__(self, random: Random, base: int, is_c: bool):
        self.random, self.base, self.is_c = random, base, is_c
        self.oddness = self.pick(0, 0.03, 0.1, 0.25)

    def nests(self):
        families = [self.free] * 3 + [self.product, self.stencil, self.streams] * 2
        return self.pick(*families, self.passes, self.elimination, self.sparse, self.buffered)()

    def pick(self, *choices):
        return self.random.choice(choices)

    def maybe(self, chance=0.5):
        return self.random.random() < chance

    def is_odd(self, factor=1):
        return self.maybe(self.oddness * factor)

    def counters(self, names, margin=0):
        return [Counter(name, self.pick("n", "m"), margin) for name in names]

    def loop(self, counter, body, *outer, low=None, high=None):
        low = low or str(self.base + counter.margin)
        high = high or plus(counter.size, self.base - counter.margin)
        if outer and self.is_odd(2):
            other = self.pick(*outer)
            above = plus(other, max(0, counter.margin - other.margin) + self.pick(0, 1))
            low, high = self.pick(
                (above, high),
                (low, plus(other, self.pick(0, 1))),
                (above, f"imin({plus(other, 5)}, {high})"),
                (f"imax({plus(other, -3)}, {low})", high),
            )
        elif self.is_odd(0.5):
            high = self.pick(str(self.base + 5), plus(f"{counter.size} / 2", self.base))
        step = self.pick(-1, -1, 2, 3, -2) if self.is_odd(1.5) else 1
        if self.is_odd(0.7):
            body = list(body)
            body.insert(self.random.randint(0, len(body)), self.statement([*outer, counter]))
        return Loop(counter.name, low, high, step, body)

    def nest(self, counters, body, *outer):
        for depth in reversed(range(len(counters))):
            body = [self.loop(counters[depth], body, *outer, *counters[:depth])]
        return body[0]

    def index(self, counter, *others, offset=0):
        if not self.is_odd():
            return plus(counter, offset)
        other, name, base = self.pick(counter, *others), counter.name, self.base
        forms = [plus(name, self.random.randint(-counter.margin, 2))] * 5 + [other.name] * 2
        forms += [
            str(base + self.pick(0, 1)),
            plus(f"2 * {name}", -base),
            plus(f"{name} + {other}", -base),
            plus(f"({plus(name, -base)}) / 2", base),
            plus(f"mod({plus(name, 1 - base)}, 4)", base),
            f"imax({plus(name, -1)}, {base})",
            f"at[{name}]",
        ]
        if self.is_c:
            forms += [f"({name} > 0 ? {name} - 1 : m)", f"({name} + 1) % (n + 1)"]
        return self.pick(*forms)

    def element(self, array, *counters, offsets=(0, 0, 0)):
        pairs = zip(counters, offsets, strict=False)
        return f"{array}{{{'; '.join(self.index(c, *counters, offset=o) for c, o in pairs)}}}"

    def either_way(self, array, row, column):
        return self.element(array, *self.pick((row, column), (row, column), (column, row)))

    def any_element(self, counters, arrays):
        array = self.pick(*arrays)
        if array in "xyz":
            return self.element(array, self.pick(*counters))
        usual = [counters[-2:][0], counters[-1]]
        return self.element(array, *self.pick(usual, self.random.choices(counters, k=2)))

    def value(self, counters):
        first, second = (self.any_element(counters, "bcbcayz") for _ in range(2))
        last = counters[-1]
        forms = [
            f"0.5 * {first} - 0.3 * {second}",
            f"0.1 * {first} * sin({second})",
            f"0.2 * {first} + 0.5 * {self.pick('s', 'u')}",
            f"0.1 * mod({last}, 5) + 0.5 * {first}",
            f"{first} / (2 + abs({second}))",
            f"0.3 * sqrt(abs({first}))",
        ]
        return self.pick(*forms, *[f"({last} > 2 ? 0.5 * {first} : 0.7)"] * self.is_c)

    def test(self, counters):
        first, last = counters[0], counters[-1]
        return self.pick(
            f"{last} > {first}",
            f"mod({last}, 2) == 0",
            f"{last} != 3",
            f"{last} + 2 < {last.size}",
            f"mask[{first}; {last}] > 0",
            f"{self.any_element(counters, 'abcz')} > 0",
        )

    def statement(self, counters):
        target = self.any_element(counters, "aaabx")
        target = self.pick("s", "u") if self.maybe(0.15) else target
        operator = self.pick("=", "=", "+", "+", "-", "max")
        return self.under_test(Assign(target, operator, self.value(counters)), counters)

    def under_test(self, statement, counters):
        if not self.is_odd() or isinstance(statement, If):
            return statement
        other = [replace(statement, value=self.value(counters))] if self.maybe(0.3) else None
        return If(self.test(counters), [statement], other)

    def free(self):
        self.oddness += 0.1

        def draw(counters, depth):
            (counter,) = self.counters("ijk"[len(counters)], self.pick(0, 0, 1))
            inside, body = [*counters, counter], []
            for kind in (
                self.pick("L", "L", "SL", "LS", "LL") if depth > 1 else self.pick("S", "SS")
            ):
                body.append(draw(inside, depth - 1) if kind == "L" else self.statement(inside))
            if self.maybe(0.2):
                body.insert(0, Assign("u", "=", self.any_element(inside, "bc")))
                body.append(Assign(self.any_element(inside, "ax"), "=", "0.5 * u"))
            return self.loop(counter, body, *counters)

        return self.pick(
            lambda: [draw([], self.pick(1, 2, 2, 3))], lambda: [draw([], 2), draw([], 2)]
        )()

    def product(self):
        i, j, k = self.counters("ijk")
        target = self.element("a", i, j)
        left, right = self.pick("bc", "bc", "bc", "bb", "ba", "ac")
        term = f"0.1 * {self.either_way(left, i, k)} * {self.either_way(right, k, j)}"
        if self.maybe(0.2):
            term += f" + {self.element('z', self.pick(i, j, k))} * {self.either_way('c', i, k)}"
        update = self.under_test(Assign(target, self.pick("+", "+", "-", "min"), term), [i, j, k])
        start = Assign(target, *self.pick(("=", "0"), ("*", "0.5")))
        shape = self.pick("perfect", "dot", "rows", "scalar")
        if shape == "perfect":
            return [self.nest(self.random.sample([i, j, k], 3), [update])]
        if shape == "rows":
            body = [self.loop(j, [start], i), self.nest([k, j], [update], i)]
        elif shape == "dot":
            body = [self.loop(j, [start, self.loop(k, [update], i, j)], i)]
        else:
            total = [Assign("u", "=", "0"), self.loop(k, [Assign("u", "+", term)], i, j)]
            body = [self.loop(j, [*total, Assign(target, self.pick("=", "+"), "0.5 * u")], i)]
        is_parallel = not self.oddness and "a" not in left + right and shape != "scalar"
        return [replace(self.loop(i, body), has_threads=is_parallel and self.maybe())]

    def passes(self):
        """Over one matrix, with vectors: along its rows and across them."""
        i, j = self.counters("ij")

        def update(target, source):
            along, across = self.pick((i, j), (j, i))
            term = f"0.1 * {self.either_way('b', i, j)} * {self.element(source, across)}"
            return Assign(self.element(target, along), "+", term)

        first, second = update("x", "z"), update("y", self.pick("x", "z"))
        outer = Assign(self.element("b", i, j), "+", f"z{{{i}}} * z{{{j}}}")
        return self.pick(
            [self.nest([i, j], [first, second])],
            [self.loop(i, [self.loop(j, [first], i), self.loop(j, [second], i)])],
            [self.nest([i, j], [first]), self.nest([i, j], [second])],
            [self.nest([i, j], [outer]), self.nest([i, j], [first])],
        )

    def stencil(self):
        rank = self.pick(1, 1, 2, 2, 2, 2, 2, 3)
        margin = self.pick(1, 1, 2) if rank < 3 else 1
        space = self.counters("ijk"[:rank], margin)
        first, second = ("xy", "ab", "ef")[rank - 1]
        time = Counter("t", self.pick("n", "m", "5", "5"))

        def sweep(target, source):
            def neighbour():
                offsets = [self.pick(0, self.random.randint(-margin, margin)) for _ in space]
                return self.element(source, *space, offsets=offsets)

            terms = " + ".join(neighbour() for _ in range(self.pick(1, 2, 3)))
            update = Assign(self.element(target, *space), self.pick(*"==-"), f"0.3 * ({terms})")
            return self.nest(space, [self.under_test(update, space)])

        pairs = self.pick([(first, first)], [(second, first), (first, second)])
        sweeps = [sweep(*pair) for pair in pairs]
        edges = []
        if rank == 2 and self.maybe(0.25):
            edges = [self.loop(space[1], [Assign(f"a{{{self.base}; j}}", "=", "z{t}")])]
        return [self.loop(time, edges + sweeps)] if rank == 1 or self.maybe(0.8) else sweeps

    def elimination(self):
        i, j, k = (Counter(name, "n") for name in "ijk")
        ij, ik, kj = self.element("a", i, j), self.element("a", i, k), self.element("a", k, j)
        update = Assign(ij, "-", f"0.1 * {ik} * {self.pick(kj, self.element('a', j, k))}")
        divide = Assign(ij, "=", f"{ij} / (2 + abs(a{{j; j}}))")
        shape = self.pick("left", "right", "paths", "solve")
        if shape == "left":
            body = [self.loop(j, [self.loop(k, [update], high="j"), divide], high="i")]
            body += [self.loop(j, [self.loop(k, [update], high="i")], low="i")] * self.maybe()
            return [self.loop(i, body)]
        if shape == "right":
            scale = Assign(ik, "=", f"{ik} / (2 + abs(a{{k; k}}))")
            rows = self.loop(i, [scale, self.loop(j, [update], low="k + 1")], low="k + 1")
            return [self.loop(k, [rows])]
        if shape == "paths":
            path = f"abs({ik}) + abs({kj})"
            shorter = If(f"{path} < {ij}", [Assign(ij, "=", path)])
            return [self.nest([k, i, j], [self.pick(shorter, Assign(ij, "min", path))])]
        term = Assign("x{i}", "-", f"0.1 * {self.either_way('b', i, j)} * {self.element('x', j)}")
        body = [Assign("x{i}", "=", "z{i}"), self.loop(j, [term], high="i")]
        return [self.loop(i, [*body, Assign("x{i}", "*", "0.5")])]

    def streams(self):
        """Elementwise work, with what holds it up: sums, scatters, branches and temporaries."""
        space = self.counters(self.pick("i", "ij", "ij"))
        target, source, other = (
            self.element(name, *space) for name in ("xyz", "abc")[len(space) - 1]
        )
        last = space[-1]
        work = Assign("u", "=", f"sin({source}) * sqrt(abs({other}))")
        store = Assign(target, "=", "0.5 * u")
        shape = self.pick("sum", "scatter", "branch", "temporary", "scratch", "filter", "cells")
        if shape == "temporary":
            fill = self.loop(last, [Assign(f"row{{{last}}}", "=", f"0.5 * {source}")])
            use = [Assign(target, "+", f"row{{{last}}} * {other}")]
            return (
                [self.nest(space[:1], [fill, replace(fill, body=use)])]
                if space[1:]
                else [fill, replace(fill, body=use)]
            )
        if shape == "filter":
            step = [Assign(target, "=", f"{source} + 0.5 * u"), Assign("u", "=", target)]
            rows = [Assign("u", "=", "0"), self.loop(last, step)]
            return [self.nest(space[:1], rows)] if space[1:] else rows[1:]
        one, two = f"row{{{self.base}}}", f"row{{{self.base + 1}}}"
        mixed = f"{source} * {self.pick('z{k}', other, self.any_element(space, 'ax'))}"
        body = {
            "sum": [work, store, Assign("s", self.pick("+", "+", "max"), "u")],
            "scatter": [work, Assign(f"w{{at[{last}]}}", "+", "u")],
            "branch": [work, If("u > 0", [Assign("s", "+", "u")], self.pick(None, [store]))],
            "cells": [
                Loop("k", str(self.base), str(self.base + 2), 1, [Assign("row{k}", "=", mixed)]),
                Assign(target, "=", f"{one} - {two}"),
            ],
            "scratch": [
                Assign(one, "=", source),
                Assign(two, "=", other),
                Assign(target, "=", f"{one} * {two}"),
            ],
        }[shape]
        return [self.nest(space, [*body[:-1], self.under_test(body[-1], space)])]

    def buffered(self):
        """Rows that pass through a work array."""
        i, j, k = self.counters("ijk")
        k = replace(k, size=j.size) if self.maybe(0.8) else k
        work, first = self.pick("x", "x", "row"), str(self.base)
        self.oddness *= work != "row"  # It starts undefined, so all of it must be filled.
        cell, source = self.element(work, j), self.either_way("b", i, j)
        store = self.loop(j, [Assign(self.either_way("a", i, j), self.pick(*"=+"), cell)], i)
        fill = self.under_test(Assign(cell, "=", f"0.5 * {source}"), [i, j])
        term = f"0.1 * {self.element(self.pick(*'ab'), i, k)} * {self.either_way('c', k, j)}"
        step = Assign(cell, "=", f"{source} - 0.5 * {work}{{j - 1}}")
        body = self.pick(
            [self.loop(j, [fill], i), store],
            [self.loop(j, [fill, self.loop(k, [Assign(cell, "+", term)], i, j)], i), store],
            [
                Assign(f"{work}{{{first}}}", "=", "z{i}"),
                self.loop(j, [step], i, low=plus(first, 1)),
                replace(store, step=-1 if work == "x" else 1),  # Else it may start past the end.
            ],
        )
        nests = [self.loop(i, body)]
        if self.maybe(0.3):
            nests.append(self.loop(i, [self.loop(j, [fill], i), store]))
        return [self.loop(Counter("t", "3"), nests)] if self.maybe(0.3) else nests

    def sparse(self):
        i, j, k = self.counters("ijk")
        rows = {"low": "starts[i]", "high": "starts[i + 1]"}
        gather = self.loop(k, [Assign("u", "+", "y{k} * z{at[k]}")], **rows)
        scatter = self.loop(k, [Assign("w{at[k]}", "+", "y{k} * z{i}")], **rows)
        columns = self.loop(j, [Assign("a{i; j}", "+", "y{k} * b{at[k]; j}")])
        body = self.pick(
            [Assign("u", "=", "0"), gather, Assign("x{i}", "=", "u")],
            [scatter],
            [self.loop(k, [columns], **rows)],
            [self.loop(j, [Assign(self.element("a", j, i), "=", "b{at[j]; i}")], i)],
        )
        return [self.loop(i, body)]
