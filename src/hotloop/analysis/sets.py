"""The bridge between the IR's indices and conditions and isl's sets and maps."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from math import prod
from operator import or_

import islpy as isl

from hotloop.analysis.limits import TooIntricateError
from hotloop.ir.index import (
    AllOf,
    AnyOf,
    Atom,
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

PARAMETER = isl.dim_type.param
_MOST_CASES = 256
"""Convex pieces of one condition. isl compares them in pairs, without counting that as steps."""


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
                raise TooIntricateError  # Within a division or an extreme, it cannot be split.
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


def _cases(form: Atom | Index | Condition) -> int:
    """At most how many convex pieces isl makes of it."""
    match form:
        case Index(terms):
            return prod(_cases(atom) for atom, _ in terms if not isinstance(atom, str))
        case Floor(inner) | NonNegative(inner) | Zero(inner):
            return _cases(inner)
        case AllOf(parts):
            return prod(map(_cases, parts))
        case AnyOf(options) | Extreme(_, options):
            return sum(map(_cases, options))
        case Choice(test, then, otherwise):
            return _cases(test) * _cases(then) + _cases(negation(test)) * _cases(otherwise)
    return 1


def _merged(condition: Condition) -> isl.Set:
    """Gives up if many pieces are left. Those of a chain of `else if` mostly merge or vanish."""
    if _cases(condition) <= _MOST_CASES:
        return holds(condition)
    if isinstance(condition, NonNegative | Zero):
        raise TooIntricateError
    join = both if isinstance(condition, AllOf) else or_
    whole = holds(type(condition)(()))
    for part in map(_merged, condition.parts):
        whole = join(whole, part).coalesce()
    return whole


def both(first: isl.Set, second: isl.Set) -> isl.Set:
    """Their intersection, for a chain of them in which the pieces could multiply."""
    if first.n_basic_set() * second.n_basic_set() > _MOST_CASES:
        first, second = first.coalesce(), second.coalesce()
        if first.n_basic_set() * second.n_basic_set() > _MOST_CASES:
            raise TooIntricateError
    return first & second


def _braces(
    tuples: str, dimensions: Iterable[str], conditions: Sequence[Condition], hidden: Iterable[str]
) -> str:
    whole = AllOf(tuple(conditions))
    if _cases(whole) > _MOST_CASES:
        _merged(whole)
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
    if len(kept) < 2:
        return tuple(kept)
    earlier, later = list(accumulate(map(holds, kept[:-1]), both, initial=context)), holds()
    for position in reversed(range(len(kept))):
        if implies(both(earlier[position], later), kept[position]):
            del kept[position]
        else:
            later = both(later, holds(kept[position]))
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
        case NonNegative(value) if _cases(value) <= _MOST_CASES:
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
