"""Guesses which ceilings of the roofline a nest can reach as it is written and compiled."""

import platform
from collections import Counter
from collections.abc import Iterator, Sequence

from hotloop.analysis.counts.operations import flops_of, is_floating
from hotloop.analysis.roofline import Use
from hotloop.ir.expressions import (
    Call,
    Expression,
    Operation,
    Reference,
    Store,
    Unknown,
    children,
    walk_expression,
)
from hotloop.ir.nest import Declaration, Loop, Nest, Node, inner_nodes, own_expressions, walk_nodes
from hotloop.machine.model import DOUBLE_BYTES

_FREE_SUMS = ("-ffast-math", "-Ofast", "-fassociative-math", "-funsafe-math-optimizations")
_OLD_TARGETS = ("-march=x86-64", "-march=x86-64-v2")


def use_of(nest: Nest, flags: Sequence[str]) -> Use:
    """On one core. The deepest loops with arithmetic decide, and the best of them counts."""
    level = next((flag[2:] for flag in reversed(flags) if flag.startswith("-O")), "0")
    wants = level in ("2", "3", "fast") or (level != "0" and "-ftree-vectorize" in flags)
    may_vectorize = wants and {"-fno-tree-vectorize", "-fno-vectorize"}.isdisjoint(flags)
    targets = (one for one in flags if one.startswith(("-march=", "-mcpu=", "-mfma", "-mavx512")))
    has_fma = platform.machine() != "x86_64" or any(one not in _OLD_TARGETS for one in targets)
    may_fuse = has_fma and level in ("2", "3", "fast", "s")
    may_fuse &= {"-mno-fma", "-ffp-contract=off"}.isdisjoint(flags)
    frees_sums = bool(nest.shared_sums) or not set(_FREE_SUMS).isdisjoint(flags)
    loops = _deepest(nest)
    parts = [part for loop in loops for part in _parts(loop)]
    types = (part.variable.type for part in parts if isinstance(part, Reference))
    sizes = Counter(one.size // (1 + (one.kind == "complex")) for one in types if is_floating(one))
    return Use(
        simd=may_vectorize and any(_is_independent(loop, frees_sums) for loop in loops),
        fma=may_fuse and any(map(_adds_a_product, parts)),
        element_bytes=max(sizes, key=sizes.__getitem__, default=DOUBLE_BYTES),
    )


def _parts(loop: Loop) -> list[Expression]:
    wholes = (whole for node in walk_nodes(loop.body) for whole in own_expressions(node))
    return [part for whole in wholes for part in walk_expression(whole)]


def _deepest(nest: Nest) -> list[Loop]:
    def loops(nodes: Sequence[Node], depth: int) -> Iterator[tuple[int, Loop]]:
        for node in nodes:
            if isinstance(node, Loop) and any(map(flops_of, _parts(node))):
                yield depth, node
            yield from loops(inner_nodes(node), depth + isinstance(node, Loop))

    found = list(loops(nest.body, 0))
    return [loop for depth, loop in found if depth == max(depth for depth, _ in found)]


def _is_independent(loop: Loop, frees_sums: bool) -> bool:
    """Whether no iteration waits for the one before it."""
    parts = _parts(loop)
    if loop.counting is None or any(isinstance(part, Unknown) for part in parts):
        return False
    key, step, assigned = loop.counting.counter.key, loop.counting.step, set()
    assigned |= {n.variable.key for n in walk_nodes(loop.body) if isinstance(n, Declaration)}
    for store in (part for part in parts if isinstance(part, Store)):
        target = store.target
        if None in target.subscripts:
            return False
        if any(one and key in one.keys for one in target.subscripts):
            reads = (part for part in parts if isinstance(part, Reference))
            if any(_is_behind(read, target, key, step) for read in reads):
                return False
        elif target.variable.key not in assigned and is_floating(target.variable.type):
            reads = (one for one in walk_expression(store.value) if isinstance(one, Reference))
            own = (target.variable, target.subscripts)
            is_sum = store.operator or any((one.variable, one.subscripts) == own for one in reads)
            if is_sum and not frees_sums:
                return False
            assigned.add(target.variable.key)
    return True


def _is_behind(read: Reference, written: Reference, key: str, step: int) -> bool:
    """Whether an earlier iteration of this loop alone wrote the element."""
    if read.variable != written.variable or len(read.subscripts) != len(written.subscripts):
        return False
    pairs = zip(read.subscripts, written.subscripts, strict=True)
    gaps = [(new - old, new.factor(key)) for old, new in pairs if old and new and old != new]
    return bool(gaps) and all(not gap.terms and gap.constant * by * step > 0 for gap, by in gaps)


def _adds_a_product(part: Expression) -> bool:
    if isinstance(part, Call):
        return flops_of(part) > 1
    if not isinstance(part, Store | Operation) or part.operator not in ("+", "-"):
        return False
    inner = (one for child in children(part) for one in walk_expression(child))
    return any(
        isinstance(one, Operation) and one.operator == "*" and flops_of(one) for one in inner
    )
