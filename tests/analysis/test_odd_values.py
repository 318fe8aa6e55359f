"""Values that look private, bounded or folded, and may not be."""

import pytest

from hotloop.analysis.reductions import reduction_in
from rewriting import kernel

LOOPS = "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++)"


@pytest.mark.parametrize(
    ("body", "depths"),
    [
        ("d[0] = a[i][j]; b[i][j] = d[0];", {2}),
        ("d[0] = a[i][j]; b[i][j] = d[0] * d[1];", {0}),
        ("if (j == 0) d[0] = 0; d[0] += a[i][j]; b[i][j] = d[0];", {1}),
        ("d[a[i][j] > 0] = 1; b[i][j] = d[0];", {0}),
        ("t = 0; while (t < a[i][j]) t++; b[i][j] = t;", {2}),
        ("for (; a[i][j] < 0; t = j) a[i][j]++; b[i][j] = t;", {0}),
        ("do { a[i][j]++; if (a[i][j] < 0) continue; t = 1; } while (t < 0);", {0}),
        ("if (a[i][j] > 0) continue; t = 1; b[i][j] = t;", {2}),
    ],
)
def test_how_many_loops_pick_a_copy(tmp_path, body, depths):
    model = kernel(tmp_path, f"double t = 0, d[2] = {{1, 2}}; {LOOPS} {{ {body} }}").model
    uses = [use for one in model.actions for use in one.accesses if use.variable.text in "td"]
    assert {len(use.private.keys) if use.private else 0 for use in uses} == depths


@pytest.mark.parametrize(
    ("statement", "operator"),
    [
        ("e = e > fabs(a[i][j]) ? e : fabs(a[i][j]);", "max"),
        ("e = a[i][j] > e ? a[i][j] : e;", "max"),
        ("e = e >= a[i][j] ? a[i][j] : e;", "min"),
        ("if (a[i][j] - b[i][j] < e) e = a[i][j] - b[i][j];", "min"),
        ("e = a[i][j] > e ? b[i][j] : e;", None),
        ("if (a[i][j] * 2 > e) e = a[i][j] * 3;", None),
        ("if (sin(a[i][j]) > e) e = cos(a[i][j]);", None),
    ],
)
def test_running_extremes(tmp_path, statement, operator):
    (action,) = kernel(tmp_path, f"double e = 0; {LOOPS} {statement}", result="e").model.actions
    found = reduction_in(action.node)
    assert (found and found.operator) == operator


RAGGED = "for (int i = 0; i < n; i++) for (int k = 0; k < i * i; k++)"


def test_a_ragged_loop_stays_within_its_row(tmp_path):
    model = kernel(tmp_path, f"{RAGGED} a[i][k] = 1;").model
    assert [one.opaque_axes for one in model.footprints] == [{1}]


def test_a_loop_that_starts_from_a_ragged_one_has_no_bounds_either(tmp_path):
    body = f"{RAGGED} for (int j = k; j < k + 2; j++) a[j] = 1;"
    refusal = kernel(tmp_path, body, layout="flat").model
    assert refusal.reason == "which elements of `a` it writes is not known before the loop runs"
