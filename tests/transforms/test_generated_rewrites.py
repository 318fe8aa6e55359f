"""Generated nests under generated rewrites, run on awkward sizes and on overlapping arrays."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from generated_nests import nests
from hotloop.ir.schedule import Sweep, nested, perfect_chain
from hotloop.ir.source import Refusal
from hotloop.schedule.recipe import Recipe, Tail
from hotloop.transforms.concurrent import parallelize, vectorize
from hotloop.transforms.distribute import distribute
from hotloop.transforms.fuse import fuse
from hotloop.transforms.interchange import interchange
from hotloop.transforms.skew import as_perfect_nest, permutable_band, skew
from hotloop.transforms.tile import tile
from hotloop.transforms.unroll_and_jam import unroll_and_jam
from hotloop.transforms.wavefront import wavefront
from rewriting import kernel, rewritten_at


def _banded(scope, sweep, size):
    band = permutable_band(scope, sweep)
    if isinstance(band, Refusal):
        return band
    return as_perfect_nest(scope, band) if size % 2 else nested(band[:2], (sweep,))


REWRITES = {
    "interchange": lambda scope, sweep, _: interchange(scope, sweep, (1, 0)),
    "rotate": lambda scope, sweep, _: interchange(scope, sweep, (2, 0, 1)),
    "distribute": lambda scope, sweep, size: distribute(scope, sweep, size % 2 == 0),
    "strip": lambda scope, sweep, size: tile(scope, sweep, [size]),
    "tile": lambda scope, sweep, size: tile(scope, sweep, [size, 2 * size]),
    "skew": lambda scope, sweep, size: skew(scope, sweep, size % 2 + 1),
    "band": _banded,
    "jam": lambda scope, sweep, size: unroll_and_jam(scope, sweep, {0: size}, size % 2),
    "block": lambda scope, sweep, size: unroll_and_jam(scope, sweep, {0: 2, 1: size}),
    "wavefront": lambda scope, sweep, _: wavefront(scope, sweep),
    "threads": lambda scope, sweep, _: parallelize(scope, sweep),
    "vectors": lambda scope, sweep, _: vectorize(scope, sweep),
    "fuse": None,
}
LAST = ("wavefront", "threads", "vectors")
"""These mark a finished shape, so they are applied after the others."""

steps = st.tuples(
    st.sampled_from(list(REWRITES)),
    st.lists(st.integers(0, 2), min_size=1, max_size=3),
    st.integers(2, 5),
)
recipes = st.builds(
    lambda shape, **rest: Recipe(*shape, **rest),
    st.sampled_from(
        [
            ("jam", (3,)),
            ("block", (2, 3, 6, 5)),
            ("reorder",),
            ("tile", (3,)),
            ("strip", (5,)),
            ("keep",),
        ]
    ),
    spread=st.sampled_from(["loops", "statements"]),
    strip_first=st.booleans(),
    band_tiles=st.sampled_from([(), (), (2, 4), (3, 3, 5)]),
    fuse=st.sampled_from([False, False, True]),
    split=st.sampled_from([False] * 5 + [True]),
    hoist=st.sampled_from([False] * 5 + [True]),
    tail=st.sampled_from([None] * 5 + [Tail(1, 4), Tail(2, 40)]),
    straight=st.sampled_from([0] * 5 + [3]),
    threads=st.booleans(),
)


def _apply(name, size):
    def rewrite(scope, items, at):
        sweep, taken = items[at], 1
        is_plain = not any(loop.is_tiles or loop.unrolled_from for loop in perfect_chain(sweep))
        if name not in LAST and not is_plain and name != "distribute":
            return items
        if name != "fuse":
            result = REWRITES[name](scope, sweep, size)
        elif items[at + 1 :] and isinstance(items[at + 1], Sweep) and not items[at + 1].is_tiles:
            result, taken = fuse(scope, sweep, items[at + 1]), 2
        else:
            return items
        if isinstance(result, Refusal):
            return items
        return (
            *items[:at],
            *(result if isinstance(result, list) else [result]),
            *items[at + taken :],
        )

    return rewrite


def check_nest(folder, nest, sequences, chosen, **build):
    subject = kernel(folder, nest.body, nest.layout, nest.size_type, nest.result, nest.loops)
    assume(not isinstance(subject.model, Refusal))
    versions = [candidate.replacement for candidate in subject.following(*chosen)]
    for sequence in sequences:
        order = subject.model.order
        for name, path, size in sorted(
            sequence, key=lambda step: step[0] in LAST and 1 + LAST.index(step[0])
        ):
            order = rewritten_at(subject.scope, order, path, _apply(name, size))
        versions.append(subject.printed(*order))
    versions = [version for version in dict.fromkeys(versions) if not isinstance(version, Refusal)]
    assume(versions)
    subject.agrees(*versions, **build)


cases = given(
    nest=nests(),
    sequences=st.lists(st.lists(steps, min_size=2, max_size=6), min_size=3, max_size=3),
    chosen=st.lists(recipes, min_size=4, max_size=4),
)


@settings(max_examples=25)
@cases
def test_rewritten_nests_give_the_same_bits(tmp_path_factory, nest, sequences, chosen):
    check_nest(tmp_path_factory.mktemp("nest"), nest, sequences, chosen)


@pytest.mark.slow
@settings(max_examples=60)
@cases
def test_rewritten_nests_are_clean_under_sanitizers(tmp_path_factory, nest, sequences, chosen):
    flags = ("-fopenmp", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
    check_nest(tmp_path_factory.mktemp("nest"), nest, sequences, chosen, flags=flags)


@pytest.mark.slow
@settings(max_examples=40)
@cases
def test_rewritten_nests_run_under_clang_without_openmp(tmp_path_factory, nest, sequences, chosen):
    check_nest(
        tmp_path_factory.mktemp("nest"), nest, sequences, chosen, compiler="clang-19", flags=()
    )
