"""Hypothesis strategies for loop nests in the styles that people write."""

from dataclasses import dataclass, replace

from hypothesis import strategies as st

from rewriting import SIGNATURES

COUNTERS = "ijk"


@dataclass(frozen=True)
class Place:
    layout: str
    counter_type: str
    declares_counters: bool
    counters: str = ""
    scalars: tuple[str, ...] = ("s",)
    indices: tuple[str, ...] = ()


@dataclass(frozen=True)
class GeneratedNest:
    body: str
    layout: str
    size_type: str
    result: str
    loops: int


def _subscript(draw, place, likely):
    counters = list(place.counters)
    usual = [counters[likely % len(counters)]] * 6
    unusual = ["0", f"2 * {counters[-1]}", f"{counters[0]} + {counters[-1]}", *place.indices]
    unusual += [f"({counters[-1]} + 1) % (n + 1)", f"({counters[0]} > 0 ? {counters[0]} - 1 : m)"]
    base = draw(st.sampled_from(usual + counters * 2 + unusual))
    return base + draw(st.sampled_from(["", "", "", "", " + 1", " + 2"]))


def _element(draw, place, arrays="abc"):
    array = draw(st.sampled_from(arrays))
    row, column = _subscript(draw, place, -2), _subscript(draw, place, -1)
    if place.layout == "flat":
        return f"{array}[({row}) * w + {column}]"
    if place.layout == "struct":
        return f"{array}->at[({row}) * {array}->pitch + {column}]"
    return f"{array}[{row}][{column}]"


def _value(draw, place):
    first, second = _element(draw, place, "bcbca"), _element(draw, place, "cbcba")
    scalar, counter = draw(st.sampled_from(place.scalars[::-1])), place.counters[-1]
    forms = [
        f"0.5 * {first} - 0.3 * {second}",
        f"0.1 * {first} * sin({second})",
        f"0.25 * {first} + 0.5 * {scalar}",
        f"0.01 * ({counter} % 5) + 0.5 * {first}",
        f"({counter} > 2 ? 0.5 * {first} : 0.7)",
    ]
    return draw(st.sampled_from(forms))


def _statement(draw, place):
    target = _element(draw, place, "aaab")
    if len(place.scalars) > 1 or draw(st.integers(0, 7)) == 7:
        target = draw(st.sampled_from([target, place.scalars[-1]]))
    text = f"{target} {draw(st.sampled_from(['=', '+=', '-=']))} {_value(draw, place)};"
    first, last = place.counters[0], place.counters[-1]
    tests = [
        f"{last} > {first}",
        f"{last} % 2 == 0",
        f"{_element(draw, place)} > 0",
        f"{last} != 3",
    ]
    test = draw(st.sampled_from([None] * 12 + tests))
    return f"if ({test}) {text}" if test else text


def _header(draw, place, counter):
    size, outer = draw(st.sampled_from("nm")), place.counters[-1:] or "1"
    start = f"{place.counter_type + ' ' if place.declares_counters else ''}{counter}"
    forms = [f"{start} = 0; {counter} < {size}; {counter}++"] * 5 + [
        f"{start} = 1; {counter} + 1 < {size}; ++{counter}",
        f"{start} = 0; {counter} < {outer}; {counter}++",
        f"{start} = {outer}; {counter} <= {size}; {counter}++",
        f"{start} = {outer}; {counter} < {size}; {counter} += {draw(st.integers(2, 3))}",
        f"{start} = {size}; {counter} > 0; {counter}--",
    ]
    if place.counter_type in ("int", "long"):
        forms.append(f"{start} = (int){size} - 1; {counter} >= 0; {counter} -= 2")
    return f"for ({draw(st.sampled_from(forms))})"


def _loop(draw, place, depth):
    counter = COUNTERS[len(place.counters)]
    header = _header(draw, place, counter)
    place, lines, closing = replace(place, counters=place.counters + counter), [], []
    extra = draw(st.sampled_from(["", "", "", "sum", "outer sum", "index"]))
    if extra == "index":
        lines.append(f"{place.counter_type} at_{counter} = {counter} + 1;")
        place = replace(place, indices=(*place.indices, f"at_{counter}"))
    elif extra:
        name = f"t_{counter}" if extra == "sum" else "u"
        lines.append(f"{'double ' if extra == 'sum' else ''}{name} = {_element(draw, place)};")
        closing.append(f"{_element(draw, place, 'a')} = 0.5 * {name};")
        place = replace(place, scalars=(*place.scalars, name))
    shapes = ["L", "L", "L", "SL", "LS", "LL"] if depth > 1 else ["S", "S", "SS"]
    for kind in draw(st.sampled_from(shapes)):
        lines += _loop(draw, place, depth - 1) if kind == "L" else [_statement(draw, place)]
    return [f"{header} {{", *(f"    {line}" for line in lines + closing), "}"]


@st.composite
def nests(draw):
    counter_type = draw(st.sampled_from(["int", "int", "size_t", "long", "unsigned"]))
    place = Place(draw(st.sampled_from(list(SIGNATURES))), counter_type, draw(st.booleans()))
    loops = draw(st.sampled_from([1, 1, 1, 2]))
    depth = draw(st.sampled_from([2, 3, 2, 3, 1][: 5 if loops == 1 else 1]))
    lines = ["double s = 0.25, u = 0.5;"]
    results = ["s", "s", "s + u"]
    if not place.declares_counters:
        lines.append(f"{counter_type} i = 91, j = 92, k = 93;")
        results.append("s + i + 100.0 * j + 10000.0 * k")
    for _ in range(loops):
        lines += _loop(draw, place, depth)
    size_type = draw(st.sampled_from([counter_type, "int"]))
    body = "\n".join(f"    {line}" for line in lines)
    return GeneratedNest(body, place.layout, size_type, draw(st.sampled_from(results)), loops)
