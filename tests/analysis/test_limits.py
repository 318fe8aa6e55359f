"""Nests that are hard for isl or for counting end soon, in a refusal or a weaker answer."""

import islpy as isl
import pytest

from analyzing import analysed
from hotloop.analysis import dependences, limits, sets
from hotloop.analysis.counts import count_nest
from hotloop.analysis.limits import within_limit
from hotloop.emit.printers import printer_for
from hotloop.ir.index import Index
from hotloop.ir.source import Refusal
from hotloop.machine.host import describe_host
from hotloop.schedule.candidates import Proposer
from hotloop.schedule.recipe import first_recipes
from rewriting import kernel, kernel_from

TOO_INTRICATE = "its bounds and subscripts are too intricate to analyse in time"
SYMBOLS = [f"p{number}" for number in range(24)]
LOOP = "for (long i = 0; i < n; i++)"


def model_of(folder, body):
    symbols = ", ".join(f"long {name}" for name in ("n", *SYMBOLS))
    return kernel_from(folder, f"void f({symbols}, double *restrict a) {{ {body} }}").model


def for_each(text, separator):
    return separator.join(text.format(name) for name in SYMBOLS)


@pytest.mark.parametrize(
    "body",
    [
        f"{LOOP} if ({for_each('i != {}', ' && ')}) a[i] += 1;",
        f"{LOOP} a[{for_each('(i == {} ? 0 : 1)', ' + ')}] += 1;",
        f"{LOOP} for (long j = 0; j < {for_each('(i < {0} ? i : {0})', ' + ')}; j++) a[j] += 1;",
    ],
    ids=["tests", "choices", "minima"],
)
def test_cases_that_double_with_each_symbol_are_refused(tmp_path, body):
    assert model_of(tmp_path, body).reason == TOO_INTRICATE


def test_many_cases_that_merge_are_not(tmp_path):
    skipped = " && ".join(f"i != {number}" for number in range(12))
    (footprint,) = model_of(tmp_path, f"{LOOP} if ({skipped}) a[i] += 1;").footprints
    assert footprint.hull(sets.holds())[0].least == Index.of(12)


def test_a_chain_of_temporaries_that_doubles_becomes_data(tmp_path):
    chain = "".join(f"long t{k + 1} = t{k} + t{k} / 2;" for k in range(30))
    model = model_of(tmp_path, f"{LOOP} {{ long t0 = i; {chain} a[t30] += 1; }}")
    assert [one.opaque_axes for one in model.footprints] == [{0}]


def test_a_formula_that_doubles_with_each_loop_is_unknown(tmp_path):
    pairs = enumerate(zip(SYMBOLS[::2], SYMBOLS[1::2], strict=True))
    loops = "".join(f"for (long i{k} = {low}; i{k} <= {high}; i{k}++)" for k, (low, high) in pairs)
    counts = count_nest(model_of(tmp_path, f"{loops} a[i0] += 1;").nest, by_array=False)
    assert counts.flops.bound == "unknown"


def test_too_many_pairs_are_refused_with_their_number(tmp_path, monkeypatch):
    monkeypatch.setattr(dependences, "MOST_PAIRS", 11)
    refusal = model_of(tmp_path, f"{LOOP} {{ a[i] += 1; a[i] *= 2; }}")
    assert refusal.reason == "more than 11 pairs of its reads and writes share a variable"


def test_the_clock_stops_steps_that_grow_ever_slower(monkeypatch):
    sums = "e = 100003a + 200003b + 300007c + 400009d and 0 <= a, b, c, d < n"
    points = isl.Set(f"[n, e] -> {{ : exists a, b, c, d : {sums} }}")
    monkeypatch.setattr(limits, "TIME_LIMIT_S", 0.05)
    assert within_limit(points.compute_divs, 7) == Refusal(TOO_INTRICATE, 7)
    assert not isl.Set("{ [x] : x > 0 }").is_empty()


def test_an_alarm_at_the_very_end_of_a_task_spares_the_next(monkeypatch):
    monkeypatch.setattr(limits, "TIME_LIMIT_S", 1e-6)
    for _ in range(20):
        within_limit(lambda: None, 1)
        assert not any(isl.Set("{ [x] : x > 0 }").is_empty() for _ in range(100))


def test_running_out_at_any_step_is_a_refusal(monkeypatch):
    affine, found = isl.Aff("[n] -> { [(3n + 1)] }"), set()
    for limit in *range(1, 200), 10_000:
        monkeypatch.setattr(limits, "OPERATION_LIMIT", limit)
        found.add(within_limit(lambda: sets.index_of(affine), 7))
    assert found == {Refusal(TOO_INTRICATE, 7), Index.of("n") * 3 + 1}


def test_an_inner_task_does_not_lift_the_limit(monkeypatch):
    def outer():
        within_limit(lambda: None, 1)
        return [isl.Set("{ [x] : x > 0 }") for _ in range(100)]

    monkeypatch.setattr(limits, "OPERATION_LIMIT", 1000)
    assert within_limit(outer, 7) == Refusal(TOO_INTRICATE, 7)


@pytest.fixture
def unlimited_calls(monkeypatch):
    calls = []

    def watched(method):
        def call(*arguments):
            calls.extend([method] * (not isl.DEFAULT_CONTEXT.get_max_operations()))
            return method(*arguments)

        return call

    for kind in isl.Set, isl.Map:
        for name in "is_empty", "is_subset", "coalesce", "project_out", "__and__":
            monkeypatch.setattr(kind, name, watched(getattr(kind, name)))
    return calls


def test_analyze_and_the_candidates_call_isl_only_under_a_limit(
    tmp_path, monkeypatch, unlimited_calls
):
    monkeypatch.chdir(tmp_path)
    body = "for (int j = 0; j < m; j++) for (int i = j; i < n; i++) a[i][j] += b[i][j];"
    model = kernel(tmp_path, body).model
    recipes = first_recipes(model, describe_host(), threads=True, reassociate=False)
    assert any(map(Proposer(model).make, recipes))
    assert not isinstance(printer_for(model.nest).print_visit(model), Refusal)
    assert not (model.writes_depend_on_data)
    assert not (model.relies_on_callers)
    assert analysed(model.nest.file.data.decode(), n=40, m=30, w=50).loops[0].flops.value == 765
    assert unlimited_calls == []
