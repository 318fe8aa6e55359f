"""Threads, vectors, wavefronts and index-set splitting."""

import pytest

from hotloop.schedule.recipe import Recipe
from hotloop.transforms.concurrent import parallelize, vectorize
from hotloop.transforms.tile import tile
from hotloop.transforms.wavefront import wavefront
from rewriting import kernel, new_code


def test_counters_declared_outside_are_private_and_scalars_are_declared_inside(tmp_path):
    body = """
    int i, j;
    double x;
    for (i = 0; i < n; i++)
        for (j = 0; j < m; j++) {
            x = b[i][j];
            a[i][j] = x * x;
        }"""
    subject = kernel(tmp_path, body)
    patch = subject.printed(parallelize(subject.scope, subject.sweep))
    pragma = "#pragma omp parallel for private(j) if(parallel: (double)n * m > 16666)"
    assert f"{pragma} for (i = 0; i < n; i++)" in new_code(patch)
    assert "{ double x; x = b[i][j];" in new_code(patch)
    assert patch.flags == ("-fopenmp",)
    assert subject.agrees(patch)


def test_vectors_alone_need_no_thread_library(tmp_path):
    subject = kernel(tmp_path, "for (int i = 0; i < n; i++) a[0][i] += b[0][i];")
    patch = subject.printed(vectorize(subject.scope, subject.sweep))
    assert patch.flags == ("-fopenmp-simd",)
    assert subject.agrees(patch, flags=patch.flags)


@pytest.mark.parametrize("rewrite", [parallelize, vectorize])
def test_a_recurrence_is_refused_even_with_reassociation(tmp_path, rewrite):
    subject = kernel(tmp_path, "for (int i = 1; i < n; i++) a[0][i] += a[0][i - 1];")
    refusal = rewrite(subject.scope, subject.sweep, reassociate=True)
    assert refusal.reason.endswith("line 6 reads a value of `a` that line 6 wrote earlier")
    assert refusal.remedy == ""


@pytest.mark.parametrize(
    ("statement", "clause"),
    [
        ("s += b[0][i];", "reduction(+:s)"),
        ("s = s - b[0][i] * c[0][i];", "reduction(+:s)"),
        ("s *= 1 + b[0][i];", "reduction(*:s)"),
        ("s = fmax(s, b[0][i]);", "reduction(max:s)"),
        ("if (b[0][i] < s) s = b[0][i];", "reduction(min:s)"),
        ("a[0][0] += b[0][i];", "reduction(+:a_reg)"),
    ],
)
def test_a_reduction_needs_reassociation(tmp_path, statement, clause):
    subject = kernel(
        tmp_path, f"double s = 0.5; for (int i = 0; i < n; i++) {statement}", result="s"
    )
    assert "--reassociate" in parallelize(subject.scope, subject.sweep).remedy
    shared = parallelize(subject.scope, subject.sweep, reassociate=True)
    assert "cannot run at the same time" in subject.printed(shared).reason
    patch = subject.printed(shared, reassociate=True)
    assert clause in new_code(patch)
    assert subject.agrees(patch, tolerance=1e-12)


@pytest.mark.parametrize(
    "statement", ["s += s * b[0][i];", "a[0][i] = s += b[0][i];", "s = b[0][i] - s;"]
)
def test_a_running_value_that_is_used_is_no_reduction(tmp_path, statement):
    subject = kernel(
        tmp_path, f"double s = 0.5; for (int i = 0; i < n; i++) {statement}", result="s"
    )
    assert "`s`" in parallelize(subject.scope, subject.sweep, reassociate=True).reason


def test_the_tiles_of_a_wavefront_are_independent(tmp_path):
    body = """
    for (int i = 1; i < n; i++)
        for (int j = 1; j < m; j++)
            a[i][j] = 0.5 * a[i - 1][j] - 0.4 * a[i][j - 1];"""
    subject = kernel(tmp_path, body)
    tiled = tile(subject.scope, subject.sweep, (4, 8))
    assert "cannot be shared out to threads" in parallelize(subject.scope, tiled).reason
    waves = wavefront(subject.scope, tiled)
    assert not subject.scope.inside(waves).carried_by(waves.body[0])
    (candidate,) = subject.following(Recipe("keep", band_tiles=(4, 8), threads=True))
    assert "j_tile = wave - 2 * i_tile;" in new_code(candidate.replacement)
    assert subject.agrees(candidate.replacement)


def test_splitting_at_a_pivot_frees_both_sides(tmp_path):
    body = """
    for (int k = 0; k < n; k++)
        for (int j = 0; j < n; j++)
            a[0][j] = 0.5 * a[0][j] + b[k][j] * a[0][k];"""
    subject = kernel(tmp_path, body)
    assert subject.following(Recipe("keep")) == []
    (candidate,) = subject.following(Recipe("keep", split=True))
    assert "#pragma omp simd for (int j = 0; j < k; j++)" in new_code(candidate.replacement)
    assert "a[0][k] = 0.5 * a[0][k] + b[k][k] * a[0][k];" in new_code(candidate.replacement)
    assert subject.agrees(candidate.replacement)


CELLS = """
    enum { VARIABLES = 3 };
    double state[VARIABLES];
    int v;
    for (int i = 0; i < n; i++)
        for (int j = 1; j < m; j++) {
            for (v = 0; v < LENGTH; v++)
                state[v] = b[i + v][j] - SOURCE[i][j - 1];
            a[i][j] = state[0] * state[1] + state[2];
        }"""


@pytest.mark.parametrize(
    ("length", "source", "is_vectorised"),
    [("VARIABLES", "c", True), ("VARIABLES", "a", False), ("3 + m / 100", "c", False)],
)
def test_vectors_go_around_short_loops_of_fixed_length(tmp_path, length, source, is_vectorised):
    subject = kernel(tmp_path, CELLS.replace("LENGTH", length).replace("SOURCE", source))
    made = subject.following(Recipe("keep", outer_vectors=True, threads=True))
    assert len(made) == is_vectorised
    for candidate in made:
        assert "omp simd private(state, v) for (int j" in new_code(candidate.replacement)
        assert "VARIABLES == 3" in candidate.replacement.text
        assert subject.agrees(candidate.replacement)


def test_an_array_that_is_private_only_for_this_value_of_a_macro_stays_right_for_others(tmp_path):
    body = """
#define FILLED 4
    double q[4] = {1, 1, 1, 1};
    for (int i = 0; i < n; i++) {
        for (int v = 0; v < FILLED; v++) q[v] = b[i][v];
        a[i][0] = q[0] * q[3];
    }"""
    (candidate,) = kernel(tmp_path, body).following(Recipe("keep", threads=True, vector=False))
    assert "private(q)" in candidate.replacement.text
    changed = kernel(tmp_path, body.replace("FILLED 4", "FILLED 3"))
    assert not changed.agrees(candidate.replacement)
    assert "private" not in candidate.replacement.text.partition("the original loop")[2]
