import pytest

from hotloop.analysis.caches import UNSET, predict, predict_code, running
from hotloop.emit.loops.scan import make_loops
from hotloop.machine.caches import Cache
from hotloop.schedule.arrange import arrange
from hotloop.schedule.notes import Notes
from hotloop.schedule.recipe import Recipe
from rewriting import kernel

CACHES = [Cache("L1", 8192, 8, 64), Cache("L2", 131072, 8, 64)]
PRODUCT = """for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++)
    c[i][j] += a[i][k] * b[k][j];"""
STENCIL = """for (int t = 0; t < m; t++) {
    for (int i = 1; i < n; i++) for (int j = 1; j < n; j++) b[i][j] = a[i - 1][j] + a[i + 1][j + 1];
    for (int i = 1; i < n; i++) for (int j = 1; j < n; j++) a[i][j] = b[i][j - 1] + b[i + 1][j];
}"""
VALUES = {"n": 203, "m": 30, "w": 216}
BLOCKED = Recipe("block", (4, 8, 96, 32))
TIME_TILED = Recipe("reorder", band_tiles=(8, 16))


def rewritten(folder, body, recipe):
    model, order = arrange(kernel(folder, body).model, recipe, Notes())
    return model, make_loops(model, order, False)


def test_the_same_order_gives_the_same_misses(tmp_path):
    model = kernel(tmp_path, STENCIL).model
    after = predict_code(model, make_loops(model, model.order, False), VALUES, CACHES)

    assert after.arrays == predict([model.nest], VALUES, CACHES).arrays


@pytest.mark.parametrize(
    ("body", "recipe"), [(PRODUCT, Recipe("tile", (32,))), (STENCIL, TIME_TILED)]
)
def test_tiles_make_the_same_accesses_with_fewer_misses(tmp_path, body, recipe):
    model, code = rewritten(tmp_path, body, recipe)
    before = predict([model.nest], VALUES, CACHES, effort=2)
    after = predict_code(model, code, VALUES, CACHES, effort=2)

    assert after.misses["L2"].cold == before.misses["L2"].cold
    assert after.accesses == before.accesses
    assert after.misses["L2"].total < before.misses["L2"].total / 3


def test_a_register_block_is_not_in_memory_but_its_panel_is(tmp_path):
    model, code = rewritten(tmp_path, PRODUCT, BLOCKED)
    arrays = {one.name: one for one in predict_code(model, code, VALUES, CACHES, effort=2).arrays}

    assert arrays["a"].accesses == 203**3
    assert arrays["c"].accesses < 203**3 / 4
    assert arrays["b_panel"].misses["L1"].cold == 32 * 8 * 8 // 64


@pytest.mark.parametrize(("body", "recipe"), [(PRODUCT, BLOCKED), (STENCIL, TIME_TILED)])
def test_sampling_follows_rewritten_loops(tmp_path, monkeypatch, body, recipe):
    model, code = rewritten(tmp_path, body, recipe)
    exact = predict_code(model, code, VALUES, CACHES, effort=2)
    monkeypatch.setattr(running, "_SHORT_RUN", -1)
    sampled = predict_code(model, code, VALUES, CACHES)

    assert (exact.source, sampled.source) == ("simulated", "sampled")
    for level, misses in exact.misses.items():
        assert sampled.misses[level].total == pytest.approx(misses.total, rel=0.1)


def test_a_missing_size_is_refused(tmp_path):
    assert predict_code(*rewritten(tmp_path, PRODUCT, BLOCKED), {}, CACHES).cause == UNSET
