"""Helpers in other files, and helpers in C++."""

from pathlib import Path

import pytest

from c_reading import View
from cxx_programs import Snippet, reader_of
from hotloop.analysis.model import Model, build_model
from hotloop.ir.variables import Role
from hotloop.schedule.recipe import Recipe

LOOP = "void f(int n, double *a, struct grid *g) {{ for (int i = 0; i < n; i++) {{ {} }} }}"
GRID = "struct grid { double *x; int n; };\n"


def across(folder, ours, body, *others, suffix="c"):
    files = {f"other{number}.{suffix}": text for number, text in enumerate(others)}
    reader = reader_of(folder, {f"main.{suffix}": ours + "\n" + LOOP.format(body), **files})
    function = reader.functions_in(Path(f"main.{suffix}"))[-1]
    return View(reader.read(function, function.loops[:1]))


@pytest.mark.parametrize("suffix", ["c", "cpp"])
def test_members_and_globals_are_the_callers_own(tmp_path, suffix):
    ours = GRID + "extern double gain; void h(struct grid *, int); extern int shift;"
    middle = "struct grid; void g(struct grid *, int); void h(struct grid *s, int j) { g(s, j); }"
    last = GRID + "double gain; int shift; void g(struct grid *s, int j) { s->x[j+shift] = gain; }"
    view = across(tmp_path, ours, "h(g, i); a[i] = g->x[i];", middle, last, suffix=suffix)
    shift = "::shift" if suffix == "cpp" else "shift"
    assert (view[shift].role, len(view.effects)) == (Role.SYMBOL, 3)
    assert f"write g->x[{'+'.join(sorted(['i', shift]))}]" in view.effects


def test_statics_of_one_name_are_two_variables(tmp_path):
    other = "static int k; void set(int j) { k = j; } double h(double *p) { return p[k]; }"
    view = across(tmp_path, GRID + "static int k; double h(double *);", "a[i + k] = h(a);", other)
    assert view.effects == {"may read a[?]"}
    other = "static double k; void h(double x) { k = x; }"
    view = across(tmp_path, GRID + "static double k; void h(double);", "h(k);", other)
    assert view.reasons == ["calls h, which changes `k`, nameless here"]


@pytest.mark.parametrize(
    ("other", "is_provable"),
    [
        ("static double gain; void set(double x) { gain = x; }", True),
        ("const double gain = 2;", True),
        ("static double gain; double *where(void) { return &gain; }", False),
        ("static double gain; double *where = &gain;", False),
        ("double gain;", False),
    ],
)
def test_a_nameless_global_matters_if_a_pointer_can_reach_it(tmp_path, other, is_provable):
    other += "\ndouble h(double x) { return gain * x; }"
    model = build_model(across(tmp_path, GRID + "double h(double);", "a[i] = h(i);", other).nest)
    assert isinstance(model, Model) == is_provable
    assert is_provable or "`gain` may overlap `a`" in model.reason


def test_the_members_of_an_incomplete_struct_can_only_be_read(tmp_path):
    other = (
        GRID + "double get(struct grid *s) { return *s->x; } void set(struct grid *s) { s->n++; }"
    )
    ours = "struct grid; double get(struct grid *); void set(struct grid *);"
    assert across(tmp_path, ours, "a[i] = get(g);", other).effects == {"may read g.x[?]"}
    assert "changes `g.n`" in across(tmp_path, ours, "set(g);", other).reasons[0]


@pytest.mark.parametrize(
    "others",
    [
        ["void h(void) {}", "int c; void h(void) { c++; }"],
        ["static void h(void) {}"],
        ["__attribute__((weak)) void h(void) {}"],
    ],
)
def test_a_definition_must_be_the_one_that_is_linked(tmp_path, others):
    view = across(tmp_path, GRID + "void h(void);", "h();", *others)
    assert view.reasons == ["calls h, whose effects are unknown"]


def test_a_macro_of_the_same_name_may_differ(tmp_path):
    other = "#define W 50\nvoid h(double *p) { for (int j = 0; j < W; j++) p[j] = 0; }"
    view = across(tmp_path, GRID + "#define W 20\nvoid h(double *);", "h(a + W * i);", other)
    assert view.effects == {"write a[i][k], k >= 0, -k+49 >= 0"}


MESH = """
class Nodes {
protected:
    std::vector<double> xs;
public:
    double &x(int i) { return xs[i]; }
    double middle(int i) const {
        double sum = 0;
        for (int k = 0; k < 2; k++) sum += xs[i + k];
        return sum;
    }
};
struct Mesh : Nodes {
    std::vector<double> out;
    double gain = 2;
    Mesh(int n) : out(n) { for (int i = 0; i <= n; i++) xs.push_back(draw()); }
    void store(int i, const double &value) { if (value > 0) out[i] = gain * value; }
};
"""
RUN = """
void run(int n, int m, bool) { Mesh mesh(n); kernel(mesh, n); for (double x : mesh.out) show(x); }
"""


@pytest.mark.parametrize(
    ("helpers", "body"),
    [
        ("", "mesh.store(i, mesh.middle(i) + 1);"),
        (
            "static void ends(Mesh &m, const int &i, double &a, double &b) "
            "{ a = m.x(i); b = m.x(i + 1) - a; }",
            "double a, b; ends(mesh, i, a, b); mesh.out[i] = a * b;",
        ),
        (
            "template <class T, int N> void gather(Mesh &m, int i, T (&to)[N]) "
            "{ for (int k = 0; k < N; k++) to[k] = m.x(i + k); }",
            "double t[2]; gather(mesh, i, t); mesh.out[i] = t[0] - t[1];",
        ),
        (
            "void set(std::vector<double> &v, int i, double x) { x *= 2; v[i] = std::max(x, 0.); }",
            "set(mesh.out, i, mesh.x(i));",
        ),
    ],
)
def test_cxx_helpers_get_threads(tmp_path, helpers, body):
    kernel = f"void kernel(Mesh &mesh, int n) {{ for (int i = 0; i < n; i++) {{ {body} }} }}"
    texts = Snippet(tmp_path, f"{MESH}{helpers}\n{kernel}{RUN}").rewritten()
    assert "omp parallel" in texts[0]


@pytest.mark.parametrize(
    "helpers",
    [
        "int c; struct T { int x; ~T() { c++; } }; void h(double &) { T t = {1}; }",
        "int c; struct T { int x; ~T() { c++; } }; void h(double &) { T{1}; }",
        "int c; struct T { int x = c++; }; void h(double &) { T t{}; }",
        "void h(double &x) { if (x < 0) throw 1; }",
        "void h(double &x) { static double first = x; x = first; }",
        "void h(const double &x) { const_cast<double &>(x) = 0; }",
        "void h(double &x) { delete new int; }",
        "long kept; void h(double &x) { kept = reinterpret_cast<long>(&x); }",
        "struct V { double *p; }; V in(double &x) { return {&x}; } void h(double &x) { in(x); }",
        "struct B { virtual void go() {} } *b; void h(double &) { b->go(); }",
    ],
)
def test_cxx_that_hides_effects_is_unknown(tmp_path, helpers):
    kernel = "void kernel(double *a, int n) { for (int i = 0; i < n; i++) h(a[i]); }"
    assert Snippet(tmp_path, f"{helpers}\n{kernel}").reasons[0].startswith("calls h, which")


@pytest.mark.parametrize(
    ("before", "after", "is_live"),
    [
        ("std::vector<double> t(n);", "a[0] = t.size();", False),
        ("double *t = new double[n];", "delete[] t;", False),
        ("double *t = new (a + n) double[n];", "", True),
        ("std::vector<double> t(n);", "a[0] = t.back();", True),
        ("std::vector<double> t(n);", "std::vector<double> u(t); a[0] = u[0];", True),
        ("std::vector<double> t(n); const double &r = t[0];", "a[0] = r;", True),
        ("std::vector<double> t(n); auto &r = t;", "a[0] = r[0];", True),
        ("std::vector<double> t(n); auto get = [&] { return t[0]; };", "a[0] = get();", True),
        ("std::vector<double> t(n); auto get = [&] { return t.at(0); };", "a[0] = get();", True),
        ("double t[99]; auto get = [&] { return t[0]; };", "a[0] = get();", True),
        ("std::vector<double> t(n);", "for (double x : t) a[0] += x;", True),
    ],
)
def test_cxx_temporaries(tmp_path, before, after, is_live):
    loop = "for (int i = 0; i < n; i++) { t[i] = a[i]; a[i] = t[i] * t[i]; }"
    code = f"std::size_t z; void kernel(double *a, int n) {{ {before} {loop} {after} }}"
    assert Snippet(tmp_path, code)["t"].live_after == is_live


def test_a_temporary_vector_is_contracted(tmp_path):
    code = f"""{MESH}void kernel(Mesh &mesh, int n) {{
        std::vector<double> t(n);
        for (int i = 0; i < n; i++) {{ t[i] = mesh.x(i) + 1; mesh.out[i] = t[i] * t[i]; }}
    }}{RUN}"""
    (text,) = Snippet(tmp_path, code).rewritten([Recipe("keep")])
    assert "t_now" in text


def test_a_variable_in_a_namespace_is_found_from_another_file(tmp_path):
    ours = GRID + "namespace fluid { extern double gain; } double gain, h();"
    other = "namespace fluid { double gain; } double h() { return fluid::gain; }"
    view = across(tmp_path, ours, "a[i] = gain = h();", other, suffix="cpp")
    assert view.effects == {"read fluid::gain"}


def test_a_static_array_of_a_template_is_read_in_each_instantiation(tmp_path):
    code = """template <class T> T kernel(T *a, int n) {
        static T t[99];
        for (int i = 0; i < n; i++) { t[i] = a[i]; a[i] = t[i] * t[i]; }
        return t[0];
    }
    double both(float *x, double *y) { return kernel(x, 9) + kernel(y, 9); }"""
    assert Snippet(tmp_path, code)["t"].live_after


def test_a_method_that_calls_its_neighbours(tmp_path):
    code = """class Wave {
        std::vector<double> u, v;
        int n;
        void relax(int i) { double mean = (u[i - 1] + u[i + 1]) / 2; v[i] += mean - u[i]; }
    public:
        explicit Wave(int n) : u(n), v(n), n(n) { for (double &x : u) x = draw(); }
        void kernel() { for (int i = 1; i < n - 1; i++) relax(i); }
        void print() { for (double x : v) show(x); }
    };
    void run(int n, int, bool) { Wave wave(n); wave.kernel(); wave.print(); }"""
    assert "omp parallel" in Snippet(tmp_path, code).rewritten()[0]


@pytest.mark.parametrize("suffix", ["c", "cpp"])
def test_an_assertion_only_reads(tmp_path, suffix):
    other = """#include <assert.h>
    void h(double *p, int j) { assert(p); assert(p[j + 1] > 0); p[j] = 0; }"""
    view = across(tmp_path, GRID + "void h(double *, int);", "h(a, i);", other, suffix=suffix)
    assert view.effects == {"read a[i+1]", "write a[i]"}
