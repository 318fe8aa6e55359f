"""Which arrays nothing reads after a nest."""

import pytest

from c_reading import View, parsed
from hotloop.analysis.model import build_model
from hotloop.schedule.recipe import Recipe
from rewriting import HEAD, Kernel, kernel_from, new_code

FLAT = "double *a, double *b, double *c"
LOCAL = "double t[99];"
HEAP = "double *t = malloc(n * sizeof *t);"


def is_live(folder, before, after="", outside=""):
    code = f"""#include <stdlib.h>
#include <string.h>
double first(double *p) {{ return *p; }} void keep(double *);
{outside}
void f(int n, double *a) {{
    {before}
    for (int i = 0; i < n; i++) {{ t[i] = a[i]; a[i] = t[i] * t[i]; }} /* end */
    {after}
}}"""
    source = parsed(folder, code)
    function = source.functions[-1]
    loops = [one for loop in function.loops for one in (loop, *loop.inner)]
    (loop,) = (one for one in loops if one.span.start == code.index("for (int i"))
    return View(source.read(function, [loop]))["t"].live_after


@pytest.mark.parametrize(
    ("before", "after", "outside"),
    [
        (LOCAL, "", ""),
        (LOCAL + "memset(t, 0, sizeof t); a[0] = t[1] + first(t + 1);", "t[0] = 1;", ""),
        (HEAP + "if (!t || t == NULL) return;", "free(t);", ""),
        ("double *t; if ((t = calloc(n, 8)) == 0) return;", "free(t); t = NULL;", ""),
        (HEAP + "while (a[0] < 1) {", "} free(t);", ""),
        ("while (a[0] < 1) {" + LOCAL + "t[0] = 1; a[0] += t[0];", "}", ""),
        ("", "", "static double t[99]; void clear(void) { t[0] = 0; }"),
        ("static double t[99];", "", ""),
    ],
)
def test_dead(tmp_path, before, after, outside):
    assert not is_live(tmp_path, before, after, outside)


@pytest.mark.parametrize(
    ("before", "after", "outside"),
    [
        (LOCAL, "a[0] = t[0];", ""),
        (LOCAL, "a[0] = first(t);", ""),
        (HEAP, "t[0]++;", ""),
        (HEAP, "a = realloc(t, 8);", ""),
        (LOCAL + "keep(t);", "", ""),
        (LOCAL + "double *p = &t[1];", "a[0] = *p;", ""),
        (LOCAL + "double *p = memset(t, 0, 8);", "a[0] = *p;", ""),
        (HEAP + "long p = (long)t;", "a[0] = *(double *)p;", ""),
        (HEAP + "double *p = n ? t : a;", "a[0] = *p;", ""),
        ("double *t, *p; p = t = malloc(800);", "a[0] = *p;", ""),
        ("double *t = a + 9;", "", ""),
        (HEAP + "while (t[0] < 1) {", "}", ""),
        (LOCAL + "again: a[0] = t[0];", "if (a[0]) goto again;", ""),
        (LOCAL, "\n#ifdef SHOW\nkeep(t);\n#endif\n", ""),
        ("a[0] = t[0];", "", "static double t[99];"),
        ("", "", "double t[99];"),
        ("", "", "static double t[99]; double *all = t;"),
        ("", "", "static double t[99]; double get(void) { return t[0]; }"),
        ("", "", "static double t[99];\n#define T(i) t[i]\ndouble get(void) { return T(0); }"),
    ],
)
def test_live(tmp_path, before, after, outside):
    assert is_live(tmp_path, before, after, outside)


def test_a_temporary_array_is_contracted(tmp_path):
    body = """
    double *t = calloc(n + 1, sizeof *t);
    for (int i = 0; i < n; i++) t[i] = a[i] * 2;
    for (int i = 0; i < n; i++) b[i] = t[i] + c[i];
    free(t);
    return 0;"""
    header = f"double kernel(int n, int m, int w, {FLAT})"
    code = f"{HEAD}#include <stdlib.h>\n{header} {{{body}\n}}\n"
    subject = kernel_from(tmp_path, code, "flat", loops=2)
    (candidate,) = subject.following(Recipe("keep", fuse=True))
    assert "t[i]" not in new_code(candidate.replacement)
    assert subject.agrees(candidate.replacement)


def test_values_reach_the_next_run_of_the_nest(tmp_path):
    code = f"""{HEAD}double kernel(int n, int m, int w, {FLAT}) {{
    double t[2] = {{1, 2}};
    for (int pass = 0; pass < 2; pass++) {{
        for (int i = 0; i < n; i++) b[i] += t[0];
        for (int i = 0; i < n; i++) {{ t[0] = a[i]; c[i] += t[0]; }}
    }}
    return 0;
}}"""
    source = parsed(tmp_path, code)
    (function,) = source.functions
    model = build_model(source.read(function, function.loops[0].inner))
    assert not any(use.private for action in model.actions for use in action.accesses)


def test_the_original_loop_may_read_what_an_earlier_run_left(tmp_path):
    code = f"""{HEAD}double kernel(int n, int m, int w, {FLAT}) {{
    double t[300] = {{0}};
    for (int count = n; count >= 0; count -= n + !n) {{
        for (int i = 0; i < count; i++) t[i] = a[i];
        for (int i = 0; i < 1; i++) b[i] += t[i];
    }}
    return 0;
}}
"""
    source = parsed(tmp_path, code)
    (function,) = source.functions
    model = build_model(source.read(function, function.loops[0].inner))
    subject = Kernel(tmp_path, "flat", model, function.preamble_at)
    (candidate,) = subject.following(Recipe("keep", fuse=True))
    subject.agrees(candidate.replacement)
    assert "t_now" not in candidate.replacement.text
