"""A `switch` moves whole, and its cases tell which variables carry values between iterations."""

import pytest

from hotloop.schedule.recipe import Recipe
from rewriting import kernel

THREADS = Recipe("keep", threads=True)


def sweep(folder, cases):
    body = f"""double t = 2;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++) {{
            double *row = a[i];
            switch ((i + j) % 4) {{ {cases} }}
            b[i][j] = t + row[j];
        }}"""
    return kernel(folder, body)


@pytest.mark.parametrize(
    ("cases", "is_parallel"),
    [
        (
            "case 0: case 1: t = row[j]; break; default: t = j; break; case 2: { t = 1; break; }",
            True,
        ),
        ("case 0: row[j] = 3; case 1: t = 1; break; default: t = 2;", True),
        ("case 0: t = 1; break; case 1: default: t = i;", True),
        ("case 0: t = i; break; case 1: t = j;", False),
        ("case 0: t = i; case 1: row[j] = t; default: t = j;", False),
    ],
)
def test_cases(tmp_path, cases, is_parallel):
    found = sweep(tmp_path, cases)
    texts = [one.replacement for one in found.following(THREADS, Recipe("tile", (4, 4)))]
    assert any("omp parallel" in one.text for one in texts) == is_parallel
    assert not texts or found.agrees(*texts)
