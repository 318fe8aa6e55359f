"""Which of the user's own loops may carry which directive."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hotloop.analysis.extents import has_few_passes
from hotloop.analysis.model import Model
from hotloop.analysis.scope import Scope
from hotloop.ir.code import Directive
from hotloop.ir.expressions import Call, walk_expression
from hotloop.ir.index import keys_in
from hotloop.ir.nest import Loop, own_expressions, walk_nodes
from hotloop.ir.schedule import Item, Leaf, Sweep, perfect_chain, walk_items
from hotloop.ir.source import Refusal
from hotloop.ir.variables import Role, Storage
from hotloop.transforms.concurrent import parallelize


def threaded_from(
    scope: Scope, items: Sequence[Item], level: int, reassociate: bool, obstacles: list[Refusal]
) -> tuple[Item, ...]:
    """Threads for the outermost loops that can take them, among those at least `level` deep."""
    result: list[Item] = []
    for item in items:
        if isinstance(item, Leaf):
            result.append(item)
            continue
        if len(scope.outer) >= level and not (scope.outer and has_few_passes(scope.model, item)):
            shared = parallelize(scope, item, reassociate)
            if isinstance(shared, Sweep):
                result.append(shared)
                continue
            obstacles.append(shared)
        body = threaded_from(scope.inside(item), item.body, level, reassociate, obstacles)
        result.append(replace(item, body=body))
    return tuple(result)


def in_lanes(scope: Scope, items: Sequence[Item], reassociate: bool) -> tuple[Item, ...]:
    """Vectors for the innermost loops that can take them; around a sum, for the loop outside."""
    result: list[Item] = []
    for item in items:
        if isinstance(item, Leaf):
            result.append(item)
            continue
        body = in_lanes(scope.inside(item), item.body, reassociate)
        is_taken = any(one.vector or one.threaded for one in sweeps_in(body))
        vector = replace(item, vector=True)
        is_free = not (
            is_taken or has_few_passes(scope.model, item) or scope.conflicts(vector, reassociate)
        )
        result.append(vector if is_free else replace(item, body=body))
    return tuple(result)


def sweeps_in(items: Sequence[Item]) -> Iterator[Sweep]:
    return (item for item in walk_items(items) if isinstance(item, Sweep))


def is_all_threaded(items: Sequence[Item]) -> bool:
    """Whether no statement runs outside the threaded loops."""
    return all(
        isinstance(one, Sweep) and (one.threaded or is_all_threaded(one.body)) for one in items
    )


def collapsed(model: Model, directives: Sequence[Directive], count: int) -> list[Directive] | None:
    """Each threaded loop takes in as many of those below it as it can, up to `count` in all."""
    result, taken = [], set()
    for one in directives:
        if one.loop.span in taken:
            continue
        loops = list(_collapsible(model, one))[:count] if one.threads else []
        if len(loops) < 2 or one.threads is None:
            result.append(one)
            continue
        vectors = [other for other in directives if other.vector and other.loop in loops]
        if any(other.loop is not loops[-1] for other in vectors):
            return None
        taken |= {loop.span for loop in loops}
        counters = {loop.counting.counter for loop in loops if loop.counting}
        private = tuple(variable for variable in one.private if variable not in counters)
        threads = replace(one.threads, collapse=len(loops))
        result.append(replace(one, threads=threads, private=private, vector=bool(vectors)))
    return result


def _collapsible(model: Model, directive: Directive) -> Iterator[Loop]:
    """OpenMP works out all their bounds first, and then runs any of their passes at once."""
    scope, sweep = _find(Scope.of(model), model.order, directive.loop)
    sums = {variable for _, variable in directive.reductions}
    variables, loop = model.nest.variables, directive.loop
    hazards = {hazard for key in _bound_keys(loop) for hazard in variables[key].hazards}
    counters: set[str] = set()
    yield loop
    for inner in perfect_chain(sweep)[1:]:
        scope, sweep = scope.inside(sweep), inner
        counters |= {loop.counting.counter.key} if loop.counting else set()
        if inner.loop is None or len(loop.body) != 1 or loop.body[0] is not inner.loop:
            return
        loop, keys = inner.loop, _bound_keys(inner.loop)
        if keys & counters or any(variables[key].hazards - hazards for key in keys):
            return
        if any(not (one.reduction and one.variable in sums) for one in scope.carried_by(inner)):
            return
        yield loop


def _bound_keys(loop: Loop) -> set[str]:
    return set(keys_in(loop.counting.start, loop.counting.test)) if loop.counting else set()


def _find(scope: Scope, items: Sequence[Item], loop: Loop) -> tuple[Scope, Sweep]:
    sweeps = (one for one in items if isinstance(one, Sweep))
    sweep = next(one for one in sweeps if one.loop and one.loop.span.contains(loop.span))
    return (scope, sweep) if sweep.loop is loop else _find(scope.inside(sweep), sweep.body, loop)


def innermost_loops(model: Model) -> list[Loop]:
    """Those that are written as counted loops, which array syntax is not."""
    return [
        node
        for node in walk_nodes(model.nest.body)
        if isinstance(node, Loop) and node.counting and _is_innermost(node)
        if model.nest.file.text(node.span.start, node.span.end).lower().startswith(("for", "do"))
    ]


def _is_innermost(loop: Loop) -> bool:
    return not any(isinstance(node, Loop) for node in walk_nodes(loop.body))


def has_no_memory_dependence(model: Model, directive: Directive) -> bool:
    """What `ivdep` promises. Unlike `omp simd`, it gives no lane a copy of anything."""
    loop = directive.loop
    inside = (one for one in model.actions if loop.span.contains(one.node.span))
    copied = (use.variable for one in inside for use in one.accesses if use.private)
    expressions = (one for node in walk_nodes([loop]) for one in own_expressions(node))
    parts = (part for expression in expressions for part in walk_expression(expression))
    return (
        _is_innermost(loop)
        and not (directive.threads or directive.reductions)
        and all(
            one.storage is Storage.PRIVATE and not one.axes for one in (*copied, *directive.private)
        )
        and not any(isinstance(part, Call) and part.operations is not None for part in parts)
    )


def keeps_nothing_on_host(model: Model, directives: Sequence[Directive]) -> bool:
    """The loops around offloaded ones may only count: what they own would not be mapped."""
    carriers = [one.loop for one in directives if one.threads]
    if carriers == list(model.nest.body):
        return True
    counters = {loop.counting.counter.key for loop in carriers if loop.counting}
    lives = (use.private for one in model.actions for use in one.accesses if use.private)
    temporaries = (one for one in model.nest.variables.values() if one.role is Role.TEMPORARY)
    return all(counters.intersection(life.keys) for life in lives) and all(
        one.type.kind in ("signed", "unsigned") and not one.axes for one in temporaries
    )
