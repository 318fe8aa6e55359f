from pathlib import Path

import pytest

from c_reading import read
from hotloop.ir.variables import Role, Storage

IJ = "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++)"
IJK = IJ + " for (int k = 0; k < l; k++)"


@pytest.mark.parametrize(
    ("parameter", "written", "element", "axes"),
    [
        ("double *a", "a[i*m+j]", "a[i][j]", ["FLAT ?", "NESTED m"]),
        ("double *a", "a[j+i*m]", "a[i][j]", ["FLAT ?", "NESTED m"]),
        ("double *a", "*(a + (i+1)*m + j - 1)", "a[i+1][j-1]", ["FLAT ?", "NESTED m"]),
        ("double *a", "a[(i+1)*(m+2)+j+1]", "a[i+1][j+1]", ["FLAT ?", "NESTED m+2"]),
        ("double *a", "a[(unsigned long)i*m+j]", "a[i][j]", ["FLAT ?", "NESTED m"]),
        ("double *a", "a[i*m*l+j*l+k]", "a[i][j][k]", ["FLAT ?", "FLAT m", "NESTED l"]),
        ("double *a", "a[(i*(m+2)+j)*(l+2)+k]", "a[i][j][k]", ["FLAT ?", "FLAT m+2", "NESTED l+2"]),
        ("double *a", "a[i*m*l+k]", "a[i][k]", ["FLAT ?", "NESTED ((long)l * m)"]),
        ("double *a", "a[i*100+j]", "a[100*i+j]", ["NESTED ?"]),
        ("double *a", "a[i*j]", "a[?]", ["NESTED ?"]),
        ("double a[n][m]", "a[i][j]", "a[i][j]", ["NESTED ?", "NESTED m"]),
        ("double (*a)[m]", "a[i%2][j]", "a[-2*floor(i,2)+i][j]", ["NESTED ?", "NESTED m"]),
        ("double (*a)[9][7]", "(*a)[i][j]", "(*a)[i][j]", ["NESTED ?", "NESTED 7"]),
        ("double ***a", "a[i][j][k]", "a[i][j][k]", ["TABLE ?", "TABLE ?", "NESTED ?"]),
        ("double **a", "a[k][i*m+j]", "a[k][i][j]", ["TABLE ?", "FLAT ?", "NESTED m"]),
        ("struct P *a", "a[i].v[k]", "a[i][k]", ["NESTED ?.v", "NESTED 3"]),
        ("struct P *a", "a->u[i]", "a->u[i]", ["NESTED ?"]),
        ("struct P **a", "a[i]->u[j]", "a[i][0][j]", ["TABLE ?", "TABLE ?.u", "NESTED ?"]),
        ("struct P a", "a.v[i]", "a.v[i]", ["NESTED 3"]),
        (
            "double a[][m+1]",
            "a[i][j]",
            "a[i][j]",
            ["NESTED ?", "NESTED (sizeof a[0] / sizeof a[0][0])"],
        ),
    ],
)
def test_forms(tmp_path: Path, parameter: str, written: str, element: str, axes: list[str]) -> None:
    code = f"""struct P {{ double x, v[3], *u; }};
    void f(int n, int m, int l, {parameter}) {{ {IJK} {written} = 0; }}"""
    view = read(tmp_path, code)
    assert (view.reasons, view.elements) == ([], [element])
    assert view.axes(element.partition("[")[0]) == axes


def test_a_changed_size_no_longer_gives_the_extent(tmp_path: Path) -> None:
    view = read(tmp_path, f"void f(int n, int m, double a[n][m]) {{ m--; {IJ} a[i][j] = 0; }}")
    assert view.axes("a")[1] == "NESTED (sizeof a[0] / sizeof a[0][0])"


def test_a_gather_is_opaque_on_its_own_axis(tmp_path: Path) -> None:
    view = read(tmp_path, f"void f(int n, int m, int *x, double a[][4]) {{ {IJ} a[x[i]][j] = 0; }}")
    assert view.elements == ["a[?][j]", "x[i]"]


def test_storage(tmp_path: Path) -> None:
    code = """#include <stdlib.h>
    double g[9], *h, s; const double c = 2;
    void f(double *restrict r, double v[restrict 9], double *p, double *moved, double *out) {
        double *fresh = malloc(80), *copy = p, local[9], t = 1;
        moved++;
        for (int i = 0; i < 9; i++)
            *out = r[i] + v[i] + p[i] + moved[i] + fresh[i] + copy[i] + local[i] + g[i] + h[i]
                + s + c + t;
    }"""
    view = read(tmp_path, code)
    expected = {
        Storage.RESTRICT: "r v",
        Storage.PARAMETER: "p (*out)",
        Storage.POINTER: "moved copy h",
        Storage.OWN: "fresh local g s",
        Storage.PRIVATE: "c t",
    }
    for storage, names in expected.items():
        assert {view[name].storage for name in names.split()} == {storage}
    assert [variable.text for variable in view.nest.invariants] == ["h"]
    assert (view["(*out)"].hazards, view.axes("g")) == ({"out"}, ["NESTED 9"])


def test_members(tmp_path: Path) -> None:
    code = """struct G { int n, count; double dt, a[8], *u; };
    void f(struct G *g) {
        for (int i = 0; i < g->n; i++) { g->u[i] = g->a[i] * g->dt; g->count++; }
    }"""
    view = read(tmp_path, code)
    assert view.loops == ["i=0; g->n-i-1 >= 0; 1"]
    assert (view["g->n"].role, view["g->count"].role) == (Role.SYMBOL, Role.DATA)
    assert {view[text].family for text in ("g->n", "g->a", "g->dt", "g->count")} == {"g[]"}
    assert (view["g->u"].family, view["g->u"].storage) == ("", Storage.POINTER)
    assert view["g->u"].hazards == {"g"}
    assert [(v.text, v.storage, v.family) for v in view.nest.invariants] == [
        ("g->n", Storage.PARAMETER, "g[]"),
        ("g->u", Storage.PARAMETER, "g[]"),
    ]
    assert view.text(view.references("g->u")[0].name_span) == "g->u"


def test_an_arrow_and_a_subscript_reach_the_same_variable(tmp_path: Path) -> None:
    code = """struct P { int n; };
    void f(struct P *p) { for (int i = 0; i < p->n; i++) p[i].n = 0; }"""
    view = read(tmp_path, code)
    assert (view.loops, view.elements) == (["i=0; ?; 1"], ["p[0]", "p[i]"])


def test_a_global_behind_a_macro_is_an_invariant(tmp_path: Path) -> None:
    code = """int n, m;
    #define CELLS (n / m)
    void f(int *a) { for (int i = 0; i < CELLS; i++) a[i] = 0; }"""
    view = read(tmp_path, code)
    assert [variable.text for variable in view.nest.invariants] == ["n", "m"]
    assert view["CELLS"].hazards == {"m"}


def test_rows_and_indices_are_substituted(tmp_path: Path) -> None:
    code = """#define REAL double
    void f(int n, int m, const REAL *a, REAL **b, REAL c[][n][m]) {
        int at;
        for (int i = 0; i < n; i++) {
            const REAL *restrict row = &a[i*m];
            REAL *out = b[i], (*plane)[m] = c[i];
            for (int j = 0; j < m; j++) { at = j + 1; out[j] = row[at] + plane[j][0]; }
        }
    }"""
    view = read(tmp_path, code)
    assert (view.reasons, view.elements) == ([], ["b[i][j]", "a[i][j+1]", "c[i][j][0]"])
    assert [view[name].type.spelling for name in ("row", "out", "plane", "at")] == [
        "const REAL *",
        "REAL *",
        "__typeof__(REAL (*)[m])",
        "int",
    ]
    (element,) = view.references("a")
    assert (view.text(element.span), element.name_span) == ("row[at]", None)
    definitions = [view.references(name)[0].definition for name in ("row", "at")]
    assert [d and view.text(d.span) for d in definitions] == ["&a[i*m]", "j + 1"]


@pytest.mark.parametrize(
    ("body", "after"),
    [
        ("k = i; a[k] = 0;", "a[k] = 1;"),
        ("a[k] = 0; k = i;", ""),
        ("if (a[i]) k = i; a[k] = 0;", ""),
        ("k = i; if (a[i]) k = 0; a[k] = 0;", ""),
        ("k = i; k = k + 1; a[k] = 0;", ""),
        ("k = i; k++; a[k] = 0;", ""),
        ("k = a[i]; a[k] = 0;", ""),
        ("k = i; for (int j = 0; j < 3; j++) { a[k] = 0; k = j; }", ""),
        ("int t = i; k = t; t = 0; a[k] = t;", ""),
        ("k = i; if (a[k]) return;  a[0] = ({ k; });", ""),
    ],
)
def test_what_is_not_a_temporary(tmp_path: Path, body: str, after: str) -> None:
    code = f"void f(int *a, int k) {{ for (int i = 0; i < 9; i++) {{ {body} }} {after} }}"
    view = read(tmp_path, code)
    assert view["k"].role is Role.DATA
    assert "a[?]" in view.elements


def test_types_keep_the_users_words(tmp_path: Path) -> None:
    code = """#include <complex.h>
    #define T float
    typedef double real; typedef real vec[3];
    static const T a[9]; real *b; vec *c; unsigned long d, e; double complex z;
    void f(void) { for (int i = 0; i < 9; i++) { T s = a[i]; e = b[i] + c[i][0] + s + z; } }"""
    view = read(tmp_path, code)
    assert {name: view[name].type.spelling for name in "abcesz"} == {
        "a": "T",
        "b": "real",
        "c": "__typeof__((void)0, c[0][0])",
        "e": "unsigned long",
        "s": "T",
        "z": "__typeof__((void)0, z)",
    }
