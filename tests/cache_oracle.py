"""Counts cache misses by brute force. It shares nothing with hotloop, not even the IR.

A generated nest is written twice: in C for hotloop, and in Python to list its accesses.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

from hypothesis import strategies as st

from c_reading import parsed

PAGE = 4096
ELEMENTS = {"a": ("double", 8), "b": ("double", 8), "c": ("float", 4)}


def nests_of(folder, code):
    source = parsed(folder, code)
    function = source.functions[-1]
    return [source.read(function, [loop]) for loop in function.loops]


def play(accesses, caches):
    """Takes (owner, address, writes). Returns a count for each (owner, level's name, kind)."""
    sets = [defaultdict(list) for _ in caches]
    recent, dirty = [[] for _ in caches], [set() for _ in caches]
    counts = Counter()
    for owner, address, writes in accesses:
        for cache, own_sets, stack, own_dirty in zip(caches, sets, recent, dirty, strict=True):
            line = address // cache.line
            distance, ways = _moved_to_front(stack, line), own_sets[line % cache.sets]
            if _moved_to_front(ways, line) is not None:
                break
            if len(ways) > cache.ways:
                own_dirty.discard(ways.pop())
            is_near = distance is not None and distance < cache.sets * cache.ways
            kind = "cold" if distance is None else "conflict" if is_near else "capacity"
            counts[owner, cache.name, kind] += 1
        for cache, own_sets, own_dirty in zip(caches, sets, dirty, strict=True):
            line = address // cache.line
            if not writes or line in own_dirty:
                break
            counts[owner, cache.name, "write_backs"] += 1
            if line in own_sets[line % cache.sets]:
                own_dirty.add(line)
    return counts


def stack_distances(accesses, line):
    stack, found = [], defaultdict(list)
    for owner, address, _ in accesses:
        if (distance := _moved_to_front(stack, address // line)) is not None:
            found[owner].append(distance)
    return found


def _moved_to_front(stack, line):
    place = stack.index(line) if line in stack else None
    if place is not None:
        del stack[place]
    stack.insert(0, line)
    return place


@dataclass(frozen=True)
class Generated:
    c: str
    python: str
    mentions: str
    """The arrays, in the order in which the text touches them."""

    def accesses(self, n, m, w):
        """Each with the number of its nest and the name of its array as its owner."""
        listed = []
        exec(self.python, {"n": n, "m": m, "w": w, "touch": lambda *one: listed.append(one)})
        starts, end = {}, PAGE
        for name in dict.fromkeys(self.mentions):
            cells = [row * w + column for _, array, row, column, _ in listed if array == name]
            size = (max(cells, default=0) // w + 1) * w * ELEMENTS[name][1]
            starts[name], end = end, end + -(-size // PAGE) * PAGE
        return [
            ((nest, array), starts[array] + (row * w + column) * ELEMENTS[array][1], writes)
            for nest, array, row, column, writes in listed
        ]


class _Writer:
    def __init__(self, draw):
        self.pick = lambda choices: draw(st.sampled_from(choices))
        self.is_flat = self.pick([False, False, True])
        self.c, self.python, self.mentions, self.nest = [], [], "", 0

    def subscript(self, counters, likely):
        """In C and in Python. Never negative, and below 2 * max(n, m) + 6."""
        first, last = counters[0], counters[-1]
        alike = [counters[likely % len(counters)]] * 8 + [*counters] * 2
        alike += ["0", f"2 * {last}", f"{first} + {last}", f"n + m - {last}", f"{first} % 3"]
        unlike = [
            (f"{last} / 2", f"{last} // 2"),
            (f"({last} > 0 ? {last} - 1 : m)", f"({last} - 1 if {last} > 0 else m)"),
        ]
        forms = self.pick([(one, one) for one in alike] + unlike * (not self.is_flat))
        offset = self.pick(["", "", "", " + 1", " + 2"])
        return forms[0] + offset, forms[1] + offset

    def element(self, counters):
        array = self.pick("abc")
        rows, columns = self.subscript(counters, -2), self.subscript(counters, -1)
        form = "{}[({}) * w + {}]" if self.is_flat else "{}[{}][{}]"
        return array, form.format(array, rows[0], columns[0]), f"{rows[1]}, {columns[1]}"

    def statement(self, counters, margin):
        target, *sources = (self.element(counters) for _ in range(self.pick([2, 3, 3, 5])))
        operator = self.pick(["=", "+="])
        self.c.append(f"{target[1]} {operator} {' + '.join(one[1] for one in sources)};")
        reads = [target] * (operator == "+=") + sources
        for (array, _, place), writes in [*((one, False) for one in reads), (target, True)]:
            self.mentions += array
            self.python.append(f"{margin}touch({self.nest}, '{array}', {place}, {writes})")

    def guarded(self, counters, margin):
        first, last = counters[0], counters[-1]
        tests = [f"{last} > {first}", f"{last} % 2 == 0", f"{last} != 3", f"{first} + {last} < n"]
        if not (test := self.pick([None] * 10 + tests)):
            return self.statement(counters, margin)
        arms = [(f"if ({test})", f"if {test}:"), ("else", "else:")][: self.pick([1, 2])]
        for in_c, in_python in arms:
            self.c.append(in_c)
            self.python.append(margin + in_python)
            self.statement(counters, margin + " ")
        return None

    def loop(self, counters, depth):
        x, size, outer = "ijk"[len(counters)], self.pick("nm"), counters[-1:] or "1"
        header, values = self.pick(
            [(f"0; {x} < {size}; {x}++", size)] * 5
            + [
                (f"0; {x} < {outer}; {x}++", outer),
                (f"{outer}; {x} <= {size}; {x}++", f"{outer}, {size} + 1"),
                (f"{outer}; {x} < {size}; {x} += 3", f"{outer}, {size}, 3"),
                (f"{outer}; {x} < {outer} + 2 && {x} < n; {x}++", f"{outer}, min({outer} + 2, n)"),
                (f"{size}; {x} > 0; {x}--", f"{size}, 0, -1"),
                (f"{outer} - 1; {x} >= 0; {x} -= 2", f"{outer} - 1, -1, -2"),
            ]
        )
        margin = " " * len(counters)
        self.c.append(f"for (int {x} = {header}) {{")
        self.python.append(f"{margin}for {x} in range({values}):")
        for kind in self.pick(["L", "L", "L", "SL", "LS", "LL"] if depth > 1 else ["S", "S", "SS"]):
            if kind == "L":
                self.loop(counters + x, depth - 1)
            else:
                self.guarded(counters + x, margin + " ")
        self.c.append("}")


@st.composite
def generated(draw, depths=(2, 3, 1)):
    writer = _Writer(draw)
    for number in range(writer.pick([1, 2])):
        writer.nest = number
        writer.loop("", writer.pick(depths))
    form = "{} *{}" if writer.is_flat else "{} {}[][w]"
    arrays = ", ".join(form.format(type_, name) for name, (type_, _) in ELEMENTS.items())
    code = "\n".join([f"void kernel(int n, int m, int w, {arrays}) {{", *writer.c, "}\n"])
    return Generated(code, "\n".join(writer.python), writer.mentions)
