"""What the IR says about calls of the user's own functions."""

import pytest

from c_reading import read
from hotloop.analysis.model import Model, build_model
from hotloop.analysis.reductions import reduction_in
from hotloop.ir.variables import Role, Storage


def calling(folder, helpers, body, before="", after="", flags=()):
    code = f"""#include <math.h>
#include <string.h>
struct grid {{ double *x; int n; double scale; }};
{helpers}
void f(int n, int m, double *a, double *b, int *at, struct grid *g) {{
    {before}
    for (int i = 0; i < n; i++) {{ {body} }}
    {after}
}}"""
    return read(folder, code, flags=flags)


@pytest.mark.parametrize(
    ("helper", "call", "effects"),
    [
        ("void h(double *p) { *p = 1; }", "h(&a[i]);", {"write a[i]"}),
        ("void h(double *p) { p[1] += 1; }", "h(a + 2 * i);", {"read a[2*i+1]", "write a[2*i+1]"}),
        ("double h(double *p, int j) { return p[j / 2]; }", "h(a, i);", {"read a[floor(i,2)]"}),
        (
            "void h(double *p, int w) { for (int j = 0; j < w; j++) p[j] = 0; }",
            "h(a + i * m, m);",
            {"write a[i][k], k >= 0, -k+m-1 >= 0"},
        ),
        (
            "void h(double *p) { p[0] = p[1] = p[2] = 0; }",
            "h(a + 3 * i);",
            {"write a[3*i+k], k >= 0, -k+2 >= 0"},
        ),
        ("void h(double *p) { if (*p < 0) *p = 0; }", "h(a + i);", {"read a[i]", "may write a[i]"}),
        (
            "void h(double *p, int j) { if (j < 1) return; p[j] = 0; }",
            "h(a, i);",
            {"write a[i], i-1 >= 0"},
        ),
        (
            "void h(double *p, double x) { if (x < 0) return; *p = 0; }",
            "h(a + i, b[i]);",
            {"may write a[i]"},
        ),
        (
            "void h(double *p, double x) { if (x < 0) *p = 0; else *p = x; }",
            "h(a + i, b[i]);",
            {"may write a[i]", "write a[i]"},
        ),
        (
            "void h(double *p, double x) { for (int j = 0; j < 2; j++) { if (x < j) break; "
            "p[j] = 0; } }",
            "h(a, b[i]);",
            {"may write a[k], k >= 0, -k+1 >= 0"},
        ),
        (
            "double h(struct grid *s, int j) { return s->scale * s->x[s->n + j]; }",
            "h(g, i);",
            {"read g->scale", "read g->n", "read g->x[g->n+i]"},
        ),
        (
            "double h(struct grid s, int j) { s.scale = 2; return s.x[j]; }",
            "h(*g, i);",
            {"read g->x[i]"},
        ),
        (
            "double h(double *p, int *q) { int j = *q; return p[j]; }",
            "h(a, at + i);",
            {"read at[i]", "may read a[?]"},
        ),
        (
            "double h(double *p) { double t[2]; t[0] = *p; t[1] = t[0]; return t[1]; }",
            "h(a + i);",
            {"read a[i]"},
        ),
        (
            "void in(double *q) { *q = 0; } void h(double *p, int j) { in(&p[j + 1]); }",
            "h(a + 1, i);",
            {"write a[i+2]"},
        ),
        ("double total; void h(double x) { total = x; }", "h(a[i]);", {"write total"}),
        (
            "void h(struct grid *s, double *p) { struct grid own = *s; *p = own.scale; }",
            "h(g, a + i);",
            {"read g->x", "read g->n", "read g->scale", "write a[i]"},
        ),
        (
            "struct v { float x[2]; int n; } all[9]; void h(struct v *p) { *p = (struct v){0}; }",
            "h(all + i);",
            {"write all[i][0]", "write all[i][1]", "write all[i]"},
        ),
        ("", "memcpy(&a[i], &g->scale, sizeof *a);", {"read g->scale", "write a[i]"}),
        ("", "memset(a + i * m, 0, m * sizeof *a);", {"write a[i][k], k >= 0, -8*k+8*m-8 >= 0"}),
        (
            "void h(double *p) { double t[4]; memcpy(t, p, 4 * sizeof *p); }",
            "h(a);",
            {"read a[k], k >= 0, -8*k+24 >= 0"},
        ),
        (
            "void h(double *p, int j) { double t[2] = {p[2 * j], 1}; }",
            "h(a, i);",
            {"read a[2*i]"},
        ),
        ("void h(double *p) { if (p) *p = 0; }", "h(0);", set()),
        ("double h(int j) { static const double w[] = {1, 2}; return w[j]; }", "h(i);", set()),
        ("double gain; double cbrt(double x) { return gain; }", "cbrt(i);", {"read gain"}),
        ("void h(double *p, int j) { j++; p[j] = 0; }", "h(a, i);", {"may write a[?]"}),
    ],
)
def test_effects_are_in_the_callers_terms(tmp_path, helper, call, effects):
    view = calling(tmp_path, helper, call)
    assert view.reasons == []
    assert view.effects == effects


@pytest.mark.parametrize(
    ("body", "is_read"),
    [
        ("p[0] = 1; p[0] += 2;", False),
        (
            "for (int j = 0; j < w; j++) p[j] = 0; for (int j = 1; j < w; j++) p[j] += p[j-1];",
            False,
        ),
        ("for (int j = 0; j < 4; j++) p[j] = 0; p[3] += 1;", False),
        ("for (int j = 0; j < 4; j++) p[j] = 0; p[4] += 1;", True),
        ("for (int j = 0; j < w; j++) p[j] = 0; p[0] += 1;", True),
        ("for (int j = 0; j < 4; j++) { p[j] = 0; x += p[j + 1]; }", True),
        ("if (x > 0) p[0] = 1; p[0] += 2;", True),
        ("switch (w) { case 0: p[0] = 1; case 1: x = p[0]; }", True),
        ("p[w] = 1; w++; x = p[w];", True),
        ("while (x > 0) { p[0] = x--; } x = p[0];", True),
    ],
)
def test_reads_of_its_own_writes_are_left_out(tmp_path, body, is_read):
    view = calling(tmp_path, f"void h(double *p, int w, double x) {{ {body} }}", "h(a, m, b[i]);")
    assert view.reasons == []
    assert any("read a" in effect for effect in view.effects) == is_read


@pytest.mark.parametrize(
    ("helper", "reason"),
    [
        ("void h(double *p) { h(p); }", "calls h again"),
        (
            "int ask(void); void h(double *p) { *p = ask(); }",
            "calls ask, whose effects are unknown",
        ),
        ("struct grid s, t; void h(double *p) { s = t; }", "assigns the pointer `s.x`"),
        ("void h(double *p) { *p = lgamma(*p); }", "calls lgamma, whose effects are unknown"),
        ("void (*hook)(void); void h(double *p) { hook(); }", "calls a function through a pointer"),
        ("void h(double *p) { static int c; *p = c++; }", "keeps `c` from one call to the next"),
        (
            "volatile int v; void h(double *p) { v = 1; }",
            "uses the volatile or atomic variable `v`",
        ),
        ("double *kept; void h(double *p) { kept = p; }", "assigns the pointer `kept`"),
        ("double *h(double *p) { return p; }", "returns a pointer"),
        ("void h(double *p) { again: if (*p) goto again; }", "has a label"),
        ("void h(double *p) { *(long *)p = 0; }", "reads `p` through a pointer of another type"),
        (
            "void h(double *p) { double *q[1] = {p}; *q[0] = 0; }",
            "reaches memory through its local `q`",
        ),
    ],
)
def test_reasons_name_the_callee_and_the_place(tmp_path, helper, reason):
    assert calling(tmp_path, helper, "h(a);").reasons == [f"calls h, which {reason} (a.c:4)"]


@pytest.mark.parametrize(
    ("helper", "before", "call", "reason"),
    [
        ("__attribute__((weak)) void h(void) {}", "", "h();", "whose effects are unknown"),
        ("void h(double *p) {\n#ifdef TRACE\nputs(p);\n#endif\n}", "", "h(a);", "`#ifdef TRACE`"),
        ("void h(double *p) {\n#pragma omp atomic\n*p += 1; }", "", "h(a);", "`#pragma omp`"),
        ("void h(double *p) { p[1] = 0; }", "", "h(&g->scale);", "as an array"),
        ("void h(long *p) { *p = 0; }", "", "h((void *)a);", "another type"),
        ("int c; void h(void) { c++; }", "int c = 0;", "h();", "changes `c`"),
        ("void h(j) long j; {}", "", "h(i, i);", "another number of parameters"),
        (
            "void h(int w, double p[][w]) { p[1][0] = 0; }",
            "double t[n][m];",
            "h(n, t);",
            "rows of another length",
        ),
        (
            "double s; double h(void) { return s; }",
            "\n#pragma omp parallel for firstprivate(s)",
            "a[i] = h();",
            "a thread's copy of `s`",
        ),
    ],
)
def test_doubtful_calls_are_unknown(tmp_path, helper, before, call, reason):
    assert any(reason in one for one in calling(tmp_path, helper, call, before).reasons)


def test_rows_of_the_same_variable_length(tmp_path):
    helper = "void h(int w, double p[][w], int j) { p[j][1] = 0; }"
    assert calling(tmp_path, helper, "h(m, t, i);", "double t[n][m];").effects == {"write t[i][1]"}


def test_a_macro_of_the_callee_is_the_callers_symbol(tmp_path):
    helper = "#define W 100\nvoid h(double *p) { for (int j = 0; j < W; j++) p[j] = 0; }"
    view = calling(tmp_path, helper, "h(a + i * W);")
    assert view.effects == {"write a[i][k], k >= 0, W-k-1 >= 0"}


def test_facts_about_the_callees_counters_become_facts_about_its_arguments(tmp_path):
    helper = "void h(double *p, int j) { for (int k = j; k < 9; k++) p[k / 2] = 0; }"
    assert calling(tmp_path, helper, "h(a, i - m);").facts == {"i-m >= 0"}


@pytest.mark.parametrize(
    ("helper", "bound"),
    [
        ("int size; void h(struct grid *g) { size--; }", "size"),
        ("void h(struct grid *s) { s->n--; }", "g->n"),
    ],
)
def test_a_bound_that_a_callee_changes_is_no_symbol(tmp_path, helper, bound):
    view = calling(tmp_path, helper, f"int last = {bound}; a[last] = 0; h(g); b[{bound}] = 0;")
    assert view[bound].role is Role.DATA
    assert view.elements == ["a[?]", "b[?]"]


def test_a_global_counter_that_a_callee_reads_is_no_counter(tmp_path):
    body = "for (j = 0; j < m; j++) a[j] = h();"
    assert calling(tmp_path, "int j; int h(void) { return j; }", body).loops[1] == "?"
    assert calling(tmp_path, "int j; int h(void) { return 1; }", body).loops[1] != "?"


def test_a_lent_local_stays_private_unless_the_callee_is_unknown(tmp_path):
    helpers = "void h(double *p) { *p = 1; } void keep(double *);"
    view = calling(tmp_path, helpers, "h(&t); a[i] = t;", "double t;")
    assert (view["t"].storage, view["t"].live_after) == (Storage.PRIVATE, False)
    view = calling(tmp_path, helpers, "h(&t); a[i] = t;", "double t; keep(&t);")
    assert (view["t"].storage, view["t"].live_after) == (Storage.OWN, True)


def test_scratch_arrays_that_helpers_fill_are_private(tmp_path):
    helpers = """
    void gather(struct grid *s, const int *nodes, double x[4]) {
        for (int j = 0; j < 4; j++) x[j] = s->x[nodes[j]];
    }
    double area(const double x[4]) { return x[0] * x[3] - x[1] * x[2]; }"""
    body = "double x[4]; const int *nodes = at + 4 * i; gather(g, nodes, x); s = area(x);"
    view = calling(tmp_path, helpers, body, "double s;")
    model = build_model(view.nest)
    assert isinstance(model, Model), model
    assert {one.variable.text for one in model.footprints} == {"g->x", "at"}


@pytest.mark.parametrize(
    ("tested", "taken", "is_maximum"),
    [("same(i)", "same(i)", True), ("next()", "next()", False), ("get(a, i)", "get(b, i)", False)],
)
def test_only_calls_with_one_value_make_a_running_maximum(tmp_path, tested, taken, is_maximum):
    helpers = """int c; double next(void) { return c++; } double same(int j) { return j; }
    double get(double *p, int j) { return p[j]; }"""
    view = calling(tmp_path, helpers, f"if ({tested} > most) most = {taken};", "double most = 0;")
    assert bool(reduction_in(view.nest.body[0].body[0])) == is_maximum


@pytest.mark.parametrize(
    ("call", "effect"),
    [
        ("h(t[1], 4);", "write t[1][k], k >= 0, -k+3 >= 0"),
        ("for (int j = 0; j < 3; j++) h(&t[1][j], 2);", "write t[1][j+k], k >= 0, -k+1 >= 0"),
        ("h(t[0], 8);", "may write t[?][?], k >= 0, -k+7 >= 0"),
    ],
)
def test_a_callee_may_run_on_into_the_next_row_of_a_scratch_array(tmp_path, call, effect):
    helper = "void h(double *p, int w) { for (int j = 0; j < w; j++) p[j] = 0; }"
    assert calling(tmp_path, helper, f"double t[2][4]; {call}").effects == {effect}


@pytest.mark.parametrize(
    ("helper", "body", "element"),
    [
        ("int h(int r, int c, int w) { return r * w + c; }", "a[h(i, 1, m)] = 0;", "a[i][1]"),
        ("int w; int h(int r) { int at = r * w; return at + 2; }", "a[h(i)] = 0;", "a[i][2]"),
        (
            "long h(const struct grid *s, long r) { return r * s->n; }",
            "long k = h(g, i); a[k + 1] = 0;",
            "a[i][1]",
        ),
        ("int h(int r) { return 2 * r; }", "double *p = a + h(h(i)); p[1] = 0;", "a[4*i+1]"),
        ("int h(int r) { if (r > 5) return 0; return r; }", "a[h(i)] = 0;", "a[?]"),
        ("int c; int h(int r) { c++; return r; }", "a[h(i)] = 0;", "a[?]"),
        ("int w; int h(int r) { return r + w; }", "int k = h(i); w++; a[k] = 0;", "a[?]"),
        ("int h(struct grid *s) { return s->n; }", "int k = h(g); g->n++; a[k] = 0;", "a[?]"),
    ],
)
def test_functions_that_work_out_an_index(tmp_path, helper, body, element):
    assert calling(tmp_path, helper, body).elements == [element]


def test_a_getter_as_a_bound(tmp_path):
    helper = "int size(const struct grid *s) { return s->n; }"
    view = calling(tmp_path, helper, "for (int j = 0; j < size(g); j++) a[j] += i;")
    assert view.loops[1] == "j=0; g->n-j-1 >= 0; 1"
    assert "g->n" in {variable.text for variable in view.nest.invariants}
