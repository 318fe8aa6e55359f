"""Runs every rewrite that is proposed for a loop with helpers against the original."""

import pytest

from hotloop.ir.source import Refusal
from hotloop.schedule.recipe import Recipe, Tail
from rewriting import HEAD, kernel_from

RECIPES = [
    Recipe("keep", threads=True),
    Recipe("keep", fuse=True, hoist=True, split=True),
    Recipe("reorder", hoist=True, threads=True),
    Recipe("reorder", spread="statements", threads=True),
    Recipe("strip", (4,), strip_first=True, spread="statements"),
    Recipe("jam", (2,), fuse=True),
    Recipe("tile", (4,)),
    Recipe("block", (2, 4, 8, 4)),
    Recipe("reorder", band_tiles=(4, 4)),
    Recipe("keep", tail=Tail(1, 4), threads=True),
]
GRID = "for (int j = 0; j < m; j++) for (int i = 0; i < n; i++)"
ROWS = "for (int i = 0; i < n; i++)"


def subject(folder, helpers, body, loops=1):
    """All versions of the kernel share one copy of the helpers."""
    code = f"""{HEAD}#ifndef HELPERS
#define HELPERS
{helpers}
#endif
double kernel(int n, int m, int w, double *a, double *b, double *c)
{{
    double result = 0;
    {body}
    return result;
}}
"""
    return kernel_from(folder, code, "flat", loops)


def checked(kernel, recipes=RECIPES, tolerance=0):
    """The new texts, after they have given the original's results."""
    if isinstance(kernel.model, Refusal):
        return []
    replacements = [candidate.replacement for candidate in kernel.following(*recipes)]
    if replacements:
        kernel.agrees(*replacements, tolerance=tolerance)
    return [replacement.text for replacement in replacements]


INDEPENDENT = {
    "elements": (
        "static void mix(double *to, const double *from) { *to += 2 * *from; }",
        f"{GRID} mix(&a[i * w + j], b + i * w + j);",
    ),
    "rows": (
        "static void row(int k, double *to, double *from) { while (0); "
        "for (int j = 1; j < k; j++) to[j] = to[j - 1] + from[j]; }",
        f"{ROWS} row(m, a + i * w, b + i * w);",
    ),
    "scratch in the loop": (
        "static void fill(double t[3], double *p) { t[0] = p[0]; t[1] = p[1]; t[2] = *t * p[1]; }\n"
        "static double fold(const double *t) { return t[0] - t[1] * t[2]; }",
        f"{ROWS} {{ double t[3]; fill(t, b + i); a[i] = fold(t); c[i] = t[2]; }}",
    ),
    "scratch before the loop": (
        "static void fill(double *t, double x) { for (int k = 0; k < 4; k++) t[k] = x * k; }",
        f"double t[2][4]; {ROWS} "
        "{ fill(t[0], b[i]); fill(t[1], c[i]); a[i] = t[0][1] * t[1][3]; }",
    ),
    "results by address": (
        "static void both(double x, double *s, double *d) { *s = x + 1; *d = *s * x; }",
        f"double s, d; {GRID} {{ both(b[i * w + j], &s, &d); a[i * w + j] = s / d; }}",
    ),
    "conditional write": (
        "static void clip(double *p, double x) { if (x > 0.3) *p = x; }",
        f"{GRID} clip(a + i * w + j, b[j]);",
    ),
    "copied rows": (
        "#include <string.h>",
        f"{ROWS} {{ memcpy(a + i * w, b + i * w, m * sizeof *a); c[i] = 0; }}",
    ),
    "index functions": (
        "static int pitch; static int at(int i, int j) { return i * pitch + j; }",
        f"pitch = w; {GRID} {{ int k = at(i, j); a[k] = b[at(i + 1, j)] - b[k]; }}",
    ),
    "ignored array": (
        "static double half(double *unused, double x) { return x / 2; }",
        f"{ROWS} {{ double t[2] = {{0}}; a[i] = half(t, b[i]); }}",
    ),
}


@pytest.mark.parametrize("name", INDEPENDENT)
def test_independent_passes_get_threads(tmp_path, name):
    kernel = subject(tmp_path, *INDEPENDENT[name])
    assert not isinstance(kernel.model, Refusal), kernel.model
    assert any("omp parallel" in text for text in checked(kernel))


HOSTILE = {
    "one array as two arguments": (
        "static void shift(double *to, double *from) { to[0] = from[0] + 1; }",
        f"{GRID} shift(a + (i + 1) * w + j, a + i * w + j + 1);",
    ),
    "a bound that the callee lowers": (
        "static int last; static void drop(double *p) { if (*p > 0.5) last--; *p += 1; }",
        f"last = m; {ROWS} for (int j = 0; j < last; j++) drop(a + i * w + j);",
    ),
    "a value kept by a conditional write": (
        "static void latch(double *t, double x) { if (x > 0) *t = x; }",
        f"double t = 1; {GRID} {{ latch(&t, b[i * w + j]); a[i * w + j] = t; }}",
    ),
    "scratch that is only partly filled": (
        "static void fill(double *t, int k, double x) { for (int j = 0; j < k; j++) t[j] = x; }",
        f"double t[2] = {{0}}; {ROWS} {{ fill(t, 1 + (b[i] > 0), b[i]); a[i] = t[1]; }}",
    ),
    "scratch filled up to an early return": (
        "static void fill(double *t, double x) { t[0] = x; if (x < 0) return; t[1] = x; }",
        f"double t[2] = {{0}}; {ROWS} {{ fill(t, b[i]); a[i] = t[0] + t[1]; }}",
    ),
    "a global temporary": (
        "static double held; static double twice(void) { return 2 * held; }",
        f"{GRID} {{ held = b[i * w + j]; a[i * w + j] = twice(); }} result = held;",
    ),
    "a static array that the callee fills": (
        "static double t[2]; static void fill(double x) { t[0] = x; t[1] = -x; }",
        f"{GRID} {{ fill(b[i * w + j]); a[i * w + j] = t[0] * t[1]; }}",
    ),
    "a generator": (
        "static unsigned seed; static double next(void) { seed = seed * 69069 + 1; return seed; }",
        f"seed = 1; {GRID} a[i * w + j] = next();",
    ),
    "a call that looks invariant": (
        "static double peek(double *p) { return exp(p[1]); }",
        f"{GRID} a[i * w + j] = peek(a) / 9;",
    ),
    "an element that looks private to the pass": (
        "static double peek(double *p, int i) { return p[i]; }",
        f"{ROWS} for (int j = 0; j < m; j++) a[i] += b[j] * peek(a, i) / 9;",
    ),
    "a sum that the callee reads": (
        "static double sum; static double damped(double x) { return x / (1 + sum * sum); }",
        f"sum = 0; {GRID} sum += damped(a[i * w + j]); result = sum;",
    ),
    "a counter that the callee moves": (
        "static void skip(int *i) { *i += *i % 3 == 0; }",
        f"for (int j = 0; j < m; j++) {ROWS} {{ a[i * w + j] += 1; skip(&i); }}",
    ),
    "a global counter that the callee shares": (
        "static int k; static void clear(double *p) { for (k = 0; k < 2; k++) p[k] += k; }",
        f"{ROWS} {{ clear(a + i * w); b[i] = k; k = i; }} result = k;",
    ),
    "a row that is overrun": (
        "static void bump(double *p, int k) { for (int j = 0; j <= k; j++) p[j] = p[j] / 2 + j; }",
        f"{ROWS} bump(a + i * w, w);",
    ),
    "an index that wraps": (
        "static void put(double *p, unsigned char k, double x) { k++; p[k] = x; }",
        f"{ROWS} put(a, i * 64, b[i]);",
    ),
    "an argument that is narrowed": (
        "static void put(double *p, unsigned char k, double x) { p[k] = x; }",
        f"{ROWS} put(a, i * 64, b[i]);",
    ),
    "an index that the callee changes after it is named": (
        "static int at; static void move(void) { at = (at + 1) % 3; }",
        f"at = 0; {ROWS} {{ int k = at + i; move(); a[k] += b[i]; }}",
    ),
    "rows that the callee takes as one": (
        "static void fill(double *t, double x) { for (int k = 0; k < 4; k++) t[k] = x * k; }",
        f"{ROWS} {{ double t[2][2]; t[1][1] = 0; fill(t[0], b[i]); a[i] = t[1][1]; }}",
    ),
    "part of an element": (
        "#include <string.h>",
        f"{ROWS} {{ memset(a + i, 0, 12); b[i] = a[i + 1]; }}",
    ),
    "an index from a variable that the loop changes": (
        "static int by; static int at(int i) { return i + by; }",
        f"by = 0; {ROWS} {{ int k = at(i); by = i % 3; a[k] += b[i]; }}",
    ),
    "a pointer to the loop's scratch": (
        "static void fill(double *t, double x) { t[0] = x; t[1] = 2 * x; }",
        f"{ROWS} {{ double t[3]; double *p = t + 1; fill(p, b[i]); a[i] = t[2]; c[i] = t[1]; }}",
    ),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_no_rewrite_changes_the_results(tmp_path, name):
    """`checked` fails on any difference; refusing is allowed, but not for want of a summary."""
    kernel = subject(tmp_path, *HOSTILE[name])
    checked(kernel)
    assert not (isinstance(kernel.model, Refusal) and kernel.model.reason.startswith("calls"))


def test_a_sum_that_the_callee_reads_is_not_reassociated(tmp_path):
    kernel = subject(tmp_path, *HOSTILE["a sum that the callee reads"])
    recipes = [Recipe(shape, threads=True, reassociate=True) for shape in ("keep", "reorder")]
    assert not any("reduction" in text for text in checked(kernel, recipes, 1e-12))


def test_loops_are_not_fused_across_a_callees_neighbour(tmp_path):
    helpers = "static double ahead(double *p, int i) { return p[i + 1]; }"
    body = f"{ROWS} a[i] += 1; {ROWS} b[i] = ahead(a, i);"
    assert checked(subject(tmp_path, helpers, body, loops=2))
