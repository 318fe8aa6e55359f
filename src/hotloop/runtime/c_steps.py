"""An array program as two C functions: one tests all its requirements, the other does the work."""

import re
from collections.abc import Collection, Sequence

from hotloop.frontends.python.fusion import cost_of
from hotloop.frontends.python.program import (
    ONE,
    Allocate,
    Apply,
    Assign,
    Branch,
    Element,
    Let,
    Repeat,
    Require,
    Step,
    Storage,
    index_text,
    loads,
    parts,
    read_by,
    walk_steps,
    written_by,
)
from hotloop.ir.index import AllOf, Condition, NonNegative, Zero
from hotloop.runtime.c_elements import Formulas, borrowed_name, c_type, is_borrowed, stride
from hotloop.runtime.c_nests import Nest, block

_LEAST_SHARED_WORK = 2**18
"""In operations. Below this, waking the threads costs more than they gain."""
_ORDERING = ("less", "less_equal", "greater", "greater_equal", "maximum", "minimum", "clip")
_LETS = {
    "mul": "{0} * {1}",
    "floordiv": "hl_floor({0}, {1})",
    "mod": "{0} - hl_floor({0}, {1}) * {1}",
}


class Functions:
    """The C functions of one kernel. Each takes those of the kernel's names that it mentions."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._types: dict[str, str] = {}

    def declare(self, name: str, kind: str = "long") -> None:
        self._types[name] = kind

    def declare_storage(self, storage: Storage) -> None:
        self.declare(storage.name, c_type(storage.dtype) + (" *restrict" if storage.shape else ""))
        for number in range(len(storage.shape)):
            self.declare(f"{storage.name}_s{number}")

    def add(self, name: str, result: str, body: list[str], own: Collection[str] = ()) -> str:
        """Returns a call to the new function."""
        words = dict.fromkeys(re.findall(r"\b[a-z]\w*", "\n".join(body)))
        taken = [word for word in words if word in self._types and word not in own]
        parameters = ", ".join(f"{self._types[word]} {word}" for word in taken)
        self.lines += [*block(f"static {result} {name}({parameters or 'void'})", body), ""]
        return f"{name}({', '.join(taken)})"


def borrowed_calls(steps: Sequence[Step]) -> list[Apply]:
    values = (step.value for step in walk_steps(steps) if isinstance(step, Assign))
    calls = (p for value in values for p in parts(value) if isinstance(p, Apply) and is_borrowed(p))
    return list({borrowed_name(call): call for call in calls}.values())


def orders_floats(steps: Sequence[Step]) -> bool:
    """Vector code raises the flag `invalid` where it orders a NaN, of which NumPy does not warn."""
    for step in walk_steps(steps):
        if isinstance(step, Assign):
            calls = [(p.function, p.operands[0]) for p in parts(step.value) if isinstance(p, Apply)]
            calls.append((step.fold, step.value))
            if any(name in _ORDERING and value.dtype.kind == "f" for name, value in calls):
                return True
    return False


def own_names(steps: Sequence[Step]) -> list[str]:
    """The loop counters and named indices."""
    named = (step for step in walk_steps(steps) if isinstance(step, Repeat | Let))
    return [step.counter if isinstance(step, Repeat) else step.key for step in named]


def check_lines(steps: Sequence[Step]) -> list[str]:
    """Returns 0 where a requirement fails. Both arms of a test on array elements must pass."""
    lines: list[str] = []
    for step in dict.fromkeys(s for s in steps if not isinstance(s, Assign | Allocate)):
        match step:
            case Require(condition):
                lines.append(f"if (!{_condition(condition)}) return 0;")
            case Let():
                lines.append(_let(step))
            case Repeat(counter, start, stop, stride) if body := check_lines(step.body):
                if not _holds_between_ends(step):
                    lines += block(_loop_head(step), body)
                    continue
                span = (stop - start) * (1 if stride > 0 else -1)
                last = start + (span - 1) // abs(stride) * stride
                for end in (start, last):
                    at_end = [f"const long {counter} = {index_text(end)};", *body]
                    lines += block(f"if ({index_text(span)} > 0)", at_end)
            case Branch(test, then, otherwise):
                arms = check_lines(then), check_lines(otherwise)
                if isinstance(test, Element):
                    lines += arms[0] + arms[1]
                elif any(arms):
                    lines += block(f"if ({_condition(test)})", arms[0]) + block("else", arms[1])
    return lines


def dense_strides(storage: Storage) -> list[str]:
    """Assignments to the strides of a new array."""
    lines, inner = [], "1"
    for number in reversed(storage.order):
        if (name := stride(storage, number)).isidentifier():
            lines.append(f"{name} = {inner};")
        if storage.shape[number] != ONE:
            inner = f"{name} * {index_text(storage.shape[number])}"
    return lines


class Work:
    """Temporaries are allocated where NumPy would, and freed after their last use."""

    def __init__(self, functions: Functions, kept: Collection[Storage]) -> None:
        self._functions = functions
        self._kept = kept
        self._nests = 0

    def lines(self, steps: Sequence[Step]) -> list[str]:
        last_use: dict[Storage, int] = {}
        for number, step in enumerate(steps):
            if isinstance(step, Allocate) and step.storage not in self._kept:
                last_use[step.storage] = number
            elif last_use:
                used = read_by([step]).union(written_by([step]))
                last_use |= dict.fromkeys(used & last_use.keys(), number)
        lines = []
        for number, step in enumerate(steps):
            lines += self._step(step)
            done = (storage.name for storage, last in last_use.items() if last == number)
            lines += [f"free({name}), {name} = NULL;" for name in done]
        return lines

    def _step(self, step: Step) -> list[str]:
        match step:
            case Allocate(storage) if storage not in self._kept:
                size = " * ".join([f"{storage.dtype.itemsize}.0", *map(index_text, storage.shape)])
                allocation = f"if (!({storage.name} = hl_allocate({size}))) goto no_memory;"
                return [allocation, *dense_strides(storage)]
            case Assign():
                return self._assignment(step)
            case Let():
                return [_let(step)]
            case Repeat():
                return block(_loop_head(step), self.lines(step.body))
            case Branch(test, then, otherwise):
                formulas = Formulas()
                text = formulas.name(test) if isinstance(test, Element) else _condition(test)
                arms = block(f"if ({text})", self.lines(then)) + block(
                    "else", self.lines(otherwise)
                )
                return block("", formulas.lines + arms)
        return []

    def _assignment(self, step: Assign) -> list[str]:
        """A nest is a function of its own, so that its pointers can be `restrict`."""
        nest = Nest(step)
        if nest.shared is None:
            return block("", nest.lines()) if step.fold else nest.lines()
        self._nests += 1
        call = self._functions.add(f"nest{self._nests}", "void", nest.lines())
        cost = cost_of(step.value) + len(set(loads(step.value))) + 1
        work = " * ".join([f"{cost}.0", *map(index_text, step.extents)])
        extent = index_text(step.extents[nest.shared])
        return [f"HL_SHARE(threads, {extent}, {work} >= {_LEAST_SHARED_WORK}, {call})"]


def _holds_between_ends(loop: Repeat) -> bool:
    """Affine requirements that hold in the first pass and the last hold in all."""
    for step in walk_steps(loop.body):
        if isinstance(step, Require):
            condition = step.condition
            if not (isinstance(condition, NonNegative | Zero) and condition.value.is_affine):
                return False
        elif isinstance(step, Branch):
            if not isinstance(step.test, Element):
                return False
        elif isinstance(step, Let | Repeat):
            return False
    return True


def _loop_head(loop: Repeat) -> str:
    counter, test = loop.counter, "<" if loop.step > 0 else ">"
    start, stop = index_text(loop.start), index_text(loop.stop)
    return f"for (long {counter} = {start}; {counter} {test} {stop}; {counter} += {loop.step})"


def _let(step: Let) -> str:
    value = _LETS[step.operator].format(f"({index_text(step.left)})", f"({index_text(step.right)})")
    return f"const long {step.key} = {value};"


def _condition(condition: Condition) -> str:
    if isinstance(condition, NonNegative | Zero):
        return f"({index_text(condition.value)} {'==' if isinstance(condition, Zero) else '>='} 0)"
    joiner = " && " if isinstance(condition, AllOf) else " || "
    return f"({joiner.join(map(_condition, condition.parts))})"
