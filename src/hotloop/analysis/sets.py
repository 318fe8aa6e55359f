"""The bridge between the IR's indices and conditions and isl's sets and maps."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import TypeVar

import islpy as isl

from hotloop.ir.index import (
    AllOf,
    AnyOf,
    Choice,
    Condition,
    Extreme,
    Floor,
    Index,
    NonNegative,
    Zero,
    condition_keys,
    negation,
)
from hotloop.ir.source import Refusal

T = TypeVar("T")

PARAMETER = isl.dim_type.param
OPERATION_LIMIT = 20_000_000
"""isl's steps for one task. Counting steps, not seconds, gives the same answer on any machine."""


def within_limit(task: Callable[[], T], line: int) -> T | Refusal:
    context = isl.DEFAULT_CONTEXT
    context.set_max_operations(OPERATION_LIMIT)
    context.reset_operations()
    try:
        return task()
    except isl.Error:
        if not _is_exhausted():
            raise
        return Refusal("its bounds and subscripts are too intricate to analyse in time", line)
    finally:
        context.set_max_operations(0)


def _is_exhausted() -> bool:
    """The message cannot tell: running out while reading a set is reported as a syntax error."""
    try:
        isl.Set("{ [x] : x > 0 }")
    except isl.Error:
        return True
    return False


def index_text(index: Index) -> str:
    terms = []
    for atom, factor in index.terms:
        match atom:
            case str():
                text = atom
            case Floor():
                text = f"floor(({index_text(atom.dividend)})/{atom.divisor})"
            case Extreme():
                text = f"{atom.kind}({', '.join(map(index_text, atom.choices))})"
            case Choice():
                raise ValueError("a choice must be split into its cases first")
        terms.append(f"{factor}*{text}" if isinstance(atom, str) else f"{factor}*({text})")
    return " + ".join([*terms, str(index.constant)])


def condition_text(condition: Condition) -> str:
    match condition:
        case NonNegative(value) | Zero(value) if choice := value.first_choice:
            factor = dict(value.terms)[choice]
            rest = value - Index.of(choice) * factor
            arms = (choice.test, choice.then), (negation(choice.test), choice.otherwise)
            cases = (AllOf((test, type(condition)(rest + arm * factor))) for test, arm in arms)
            return condition_text(AnyOf(tuple(cases)))
        case NonNegative(value):
            return f"{index_text(value)} >= 0"
        case Zero(value):
            return f"{index_text(value)} = 0"
        case AllOf(parts):
            return f"({' and '.join(map(condition_text, parts)) or 'true'})"
        case AnyOf(parts):
            return f"({' or '.join(map(condition_text, parts)) or 'false'})"


def _braces(
    tuples: str, dimensions: Iterable[str], conditions: Sequence[Condition], hidden: Iterable[str]
) -> str:
    whole = AllOf(tuple(conditions))
    keys = condition_keys(whole)
    unknowns = sorted(keys.intersection(hidden))
    parameters = sorted(keys.difference(dimensions, unknowns))
    text = condition_text(whole)
    if unknowns:
        text = f"exists ({', '.join(unknowns)} : {text})"
    return f"[{', '.join(parameters)}] -> {{ {tuples} : {text} }}"


@lru_cache(maxsize=4096)
def holds(*conditions: Condition) -> isl.Set:
    """Where all the conditions hold, with every key as a parameter."""
    return isl.Set(_braces("", (), conditions, ()))


def somewhere(conditions: Sequence[Condition], hidden: Iterable[str]) -> isl.Set:
    """Where the conditions hold for some value of the hidden keys."""
    return without(holds(*conditions), hidden)


def without(points: isl.Set, keys: Iterable[str]) -> isl.Set:
    for key in keys:
        position = points.find_dim_by_name(PARAMETER, key)
        if position >= 0:
            points = points.project_out(PARAMETER, position, 1)
    return points


def points(
    dimensions: Sequence[str],
    conditions: Sequence[Condition],
    hidden: Iterable[str] = (),
    name: str = "",
) -> isl.Set:
    return isl.Set(_braces(f"{name}[{', '.join(dimensions)}]", dimensions, conditions, hidden))


@lru_cache(maxsize=4096)
def relation(
    source: tuple[str, tuple[str, ...]],
    target: tuple[str, tuple[str, ...]],
    conditions: tuple[Condition, ...],
    hidden: tuple[str, ...] = (),
) -> isl.Map:
    """A map between two named tuples of keys."""
    tuples = " -> ".join(f"{name}[{', '.join(keys)}]" for name, keys in (source, target))
    return isl.Map(_braces(tuples, source[1] + target[1], conditions, hidden))


def implies(context: isl.Set, condition: Condition) -> bool:
    return context.is_subset(holds(condition))


def overlap(first: isl.Set, second: isl.Set) -> bool:
    return not (first & second).is_empty()


def not_implied(context: isl.Set, conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    """The conditions, less those that follow from the context and the others."""
    kept = [part for part in dict.fromkeys(conditions) if not implies(context, part)]
    for condition in reversed(kept.copy()):
        others = [other for other in kept if other != condition]
        if others and implies(context & holds(*others), condition):
            kept = others
    return tuple(kept)


def index_of(affine: isl.Aff, inputs: Sequence[str] = ()) -> Index:
    """A fractional expression is rounded down, which is what it means inside isl's divisions."""
    denominator = affine.get_denominator_val()
    whole = affine.scale_val(denominator)
    total = Index.of(whole.get_constant_val().to_python())
    for kind in (PARAMETER, isl.dim_type.in_, isl.dim_type.div):
        for position in range(whole.dim(kind)):
            factor = whole.get_coefficient_val(kind, position).to_python()
            if not factor:
                continue
            if kind == isl.dim_type.div:
                total += index_of(whole.get_div(position), inputs) * factor
            elif kind == PARAMETER:
                total += Index.of(str(whole.get_dim_name(kind, position))) * factor
            else:
                total += Index.of(inputs[position]) * factor
    return total // denominator.to_python()


def pieces(parameters: isl.Set) -> list[tuple[NonNegative | Zero, ...]]:
    """The convex pieces of a set of parameters, each as its constraints."""
    return [
        tuple(
            (Zero if constraint.is_equality() else NonNegative)(index_of(constraint.get_aff()))
            for constraint in piece.get_constraints()
        )
        for piece in parameters.compute_divs().get_basic_sets()
    ]


def conditions_of(parameters: isl.Set, context: isl.Set) -> tuple[Condition, ...]:
    """Short conditions that describe the set, given that the context holds."""
    found = pieces(parameters.coalesce().gist(context).coalesce())
    return found[0] if len(found) == 1 else (AnyOf(tuple(AllOf(piece) for piece in found)),)


def conjuncts(condition: Condition) -> tuple[Condition, ...]:
    """Splits `a and b`, and `i <= min(a, b)` too, so that each bound stands alone."""
    match condition:
        case AllOf(parts):
            return tuple(piece for part in parts for piece in conjuncts(part))
        case AnyOf((only,)):
            return conjuncts(only)
        case NonNegative(value):
            for atom, factor in value.terms:
                if isinstance(atom, Extreme) and (atom.kind == "min") == (factor > 0):
                    rest = value - Index.of(atom) * factor
                    split = (NonNegative(rest + choice * factor) for choice in atom.choices)
                    return conjuncts(AllOf(tuple(split)))
    return (condition,)


def multiple(value: Index, step: int) -> Condition:
    return Zero(value - Index.of(Floor(value, step)) * step)


def as_multiple(condition: Condition) -> tuple[Index, int] | None:
    """The value and the step, if the condition has the form that `multiple` gives."""
    if isinstance(condition, Zero):
        for atom, _ in condition.value.terms:
            if isinstance(atom, Floor) and condition == multiple(atom.dividend, atom.divisor):
                return atom.dividend, atom.divisor
    return None


def maps_of(union: isl.UnionMap) -> list[isl.Map]:
    found: list[isl.Map] = []
    union.foreach_map(found.append)
    return [one for one in found if not one.is_empty()]
