import pytest
from hypothesis import given, settings

from cache_oracle import generated, nests_of
from hotloop.analysis.caches import access_count, predict, running, simulate
from hotloop.machine.caches import Cache

CACHES = [Cache("L1", 32768, 8, 64), Cache("L2", 262144, 8, 64)]
LARGE = [Cache("L1", 49152, 12, 64), Cache("L2", 2**20, 16, 64), Cache("L3", 2**25, 16, 64)]
TLB = Cache("TLB", 64 * 4096, 4, 4096)

KERNELS = {
    "product": """
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++)
            c[i][j] += a[i][k] * b[k][j];""",
    "tiled": """
        for (int ii = 0; ii < n; ii += 24) for (int jj = 0; jj < n; jj += 24)
        for (int kk = 0; kk < n; kk += 24)
            for (int i = ii; i < ii + 24 && i < n; i++) for (int j = jj; j < jj + 24 && j < n; j++)
            for (int k = kk; k < kk + 24 && k < n; k++)
                c[i][j] += a[i][k] * b[k][j];""",
    "elimination": """
        for (int k = 0; k < n; k++) for (int i = k + 1; i < n; i++) {
            a[i][k] /= a[k][k];
            for (int j = k + 1; j < n; j++) a[i][j] -= a[i][k] * a[k][j];
        }""",
    "triangle under a test": """
        for (int t = 0; t < 20; t++) for (int j = 0; j < n; j++) for (int i = 0; i < n; i++)
            if (i > j) a[i][j] = b[j][i];""",
    "periodic stencil": """
        for (int t = 0; t < 20; t++) for (int i = 1; i < n - 1; i++) for (int j = 0; j < n; j++)
            b[i][j] = a[i - 1][j] + a[i + 1][j] + a[i][j + 1 < n ? j + 1 : 0];""",
    "ring buffer": """
        for (int t = 0; t < 20; t++) for (int i = 0; i < n; i++) for (int j = n - 1; j >= 0; j--)
            b[i % 2][j] = b[(i + 1) % 2][j] + a[i][j];""",
    "transposed": """
        for (int j = 0; j < n; j++) for (int i = 0; i < n; i++) b[j][i] = a[i][j];""",
}


def kernel(folder, name):
    header = "void f(int n, int w, double a[][w], double b[][w], double c[][w])"
    return nests_of(folder, f"{header} {{{KERNELS[name]}\n}}")


@pytest.fixture
def always_sampling(monkeypatch):
    monkeypatch.setattr(running, "_SHORT_RUN", -1)


def assert_close(predicted, exact, share, slack=0):
    assert predicted.source == "sampled"
    for level, misses in exact.misses.items():
        found, margin = predicted.misses[level], share * misses.total + slack
        assert found.total == pytest.approx(misses.total, abs=margin), level
        assert found.cold == pytest.approx(misses.cold, abs=share * misses.cold + slack), level


@pytest.mark.usefixtures("always_sampling")
@pytest.mark.parametrize("name", KERNELS)
def test_sampling_agrees_with_simulation(tmp_path, name):
    nests, values = kernel(tmp_path, name), {"n": 250, "w": 260}
    predicted = predict(nests, values, CACHES, TLB, effort=0.3)
    exact = simulate(nests, values, CACHES, TLB)

    assert_close(predicted, exact, 0.04)
    assert predicted.accesses == exact.accesses
    for level in "L1", "L2":
        margin = 0.05 * exact.misses[level].total
        for found, array in zip(predicted.arrays, exact.arrays, strict=True):
            own, expected = found.misses[level], array.misses[level]
            assert own.total == pytest.approx(expected.total, abs=margin)
            assert own.write_backs == pytest.approx(expected.write_backs, abs=margin)


@pytest.mark.usefixtures("always_sampling")
@pytest.mark.parametrize(("pitch", "conflicts"), [(512, True), (520, False), (701, False)])
def test_a_pitch_that_is_a_power_of_two_causes_conflicts(tmp_path, pitch, conflicts):
    nests, values = kernel(tmp_path, "transposed"), {"n": 300, "w": pitch}
    predicted, exact = predict(nests, values, CACHES, effort=0.3), simulate(nests, values, CACHES)

    assert_close(predicted, exact, 0.03)
    for movement in predicted, exact:
        misses = movement.misses["L1"]
        assert (misses.conflict > 0.7 * misses.total) == conflicts
        assert misses.capacity < 0.05 * misses.total


@pytest.mark.slow
@settings(max_examples=60)
@given(generated(depths=(3, 2)))
def test_sampling_agrees_on_generated_nests(tmp_path_factory, nest):
    nests = nests_of(tmp_path_factory.mktemp("nest"), nest.c)
    values, caches = {"n": 150, "m": 131, "w": 310}, [Cache("L1", 8192, 4, 64), CACHES[1]]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(running, "_SHORT_RUN", -1)
        predicted = predict(nests, values, caches)

    assert_close(predicted, simulate(nests, values, caches), 0.1, slack=20)


def words_per_flop(movement, level, n):
    return movement.misses[level].bytes_fetched / 8 / (2 * n**3)


def test_a_naive_product_moves_a_word_for_two_flops(tmp_path):
    n = 20_000
    movement = predict(kernel(tmp_path, "product"), {"n": n, "w": n + 8}, LARGE, TLB)

    assert movement.accesses == 4 * n**3
    assert not movement.is_exact
    assert words_per_flop(movement, "L3", n) == pytest.approx(1 / 2, rel=0.01)
    assert movement.misses["L3"].cold == pytest.approx(3 * n * n / 8, rel=0.005)
    assert max(movement.arrays, key=lambda array: array.misses["L3"].total).name == "b"


def test_a_product_tiled_by_b_moves_a_word_for_b_flops(tmp_path):
    n = 24_000
    movement = predict(kernel(tmp_path, "tiled"), {"n": n, "w": n + 8}, LARGE)

    assert words_per_flop(movement, "L2", n) == pytest.approx(1 / 24, rel=0.02)


def test_the_answer_is_repeatable(tmp_path):
    nests, values = kernel(tmp_path, "elimination"), {"n": 3000, "w": 3000}

    assert predict(nests, values, CACHES, effort=0.1) == predict(nests, values, CACHES, effort=0.1)


def test_a_short_run_is_simulated(tmp_path):
    nests, values = kernel(tmp_path, "product"), {"n": 50, "w": 64}

    assert predict(nests, values, CACHES, TLB) == simulate(nests, values, CACHES, TLB)


def test_few_accesses_in_very_long_loops_are_sampled(tmp_path):
    code = """void f(long n, double *a) {
        for (long i = 0; i < n; i++) for (long j = 0; j < n; j++) for (long k = 0; k < n; k++)
            if (i == j && j == k) a[i] = 0;
    }"""
    movement = predict(nests_of(tmp_path, code), {"n": 80_000}, CACHES, effort=0.1)

    assert (movement.source, movement.accesses) == ("sampled", 80_000)
    assert movement.misses["L1"].total == pytest.approx(10_000, rel=0.01)


def test_large_triangles_are_counted_closely(tmp_path):
    n = 1_000_000
    expected = 3 * n * (n - 1) // 2 + 4 * (n - 1) * n * (2 * n - 1) // 6

    found = access_count(kernel(tmp_path, "elimination"), {"n": n, "w": n})

    assert found == pytest.approx(expected, rel=1e-3)
