"""Rewritten C++ gives the results of the original, also where its arguments share memory."""

import pytest

from cxx_programs import Snippet

SWEEP = """
void kernel(Grid &u, const Grid &v, int n, int m)
{
    for (int j = 1; j < m - 1; j++)
        for (int i = 0; i < n; i++)
            u(i, j) = 0.5 * u(i, j) + v(i, j - 1) + v(i, j + 1);
}
void run(int n, int m, bool shares)
{
    Grid u(n, m), v(n, m);
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++) u(i, j) = draw(), v(i, j) = draw();
    kernel(u, shares ? u : v, n, m);
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++) show(u(i, j));
}
"""


def grid(members, element, make, constant="const double &", public="", word="class", index="int"):
    return f"""{word} Grid {{
    {members}
public:
    Grid(int n, int m) : {make} {{}}
    double &operator()({index} i, {index} j) {{ return {element}; }}
    {constant}operator()({index} i, {index} j) const {{ return {element}; }}
    {public}
}};"""


FLAT = "int w; std::vector<double> at;", "at[i * w + j]", "w(m), at(n * m)"
GRIDS = {
    "public members": (grid(*FLAT, word="struct"), "u.at["),
    "a getter": (grid(*FLAT, public="int width() const { return w; }"), "u.width()"),
    "no getter": (grid(*FLAT), "(&u(1, 0) - &u(0, 0))"),
    "a copy": (grid(*FLAT, constant="double "), "const_cast<Grid &>(v)("),
    "wide indices": (
        grid("std::size_t w; std::vector<double> at;", *FLAT[1:], index="std::size_t"),
        "HOTLOOP_APART(u(",
    ),
    "ghost cells": (
        grid(FLAT[0], "at[(i + 1) * (w + 2) + j + 1]", "w(m), at((n + 2) * (m + 2))",
             public="int width() const { return w; }"),
        "HOTLOOP_APART(u(0, 1)",
    ),
    "a wide halo": (
        grid("int w, g; std::vector<double> at;", "at[(i + g) * w + j + g]",
             "w(m + 4), g(2), at((n + 4) * (m + 4))",
             public="int width() const { return w; } int halo() const { return g; }"),
        "u.halo()",
    ),
    "a pointer": (grid("int w; double *at;", FLAT[1], "w(m), at(new double[n * m])"), "v(0, 0)"),
    "rows": (
        grid("std::vector<std::vector<double>> at;", "at[i][j]", "at(n, std::vector<double>(m))"),
        "u(row, 1)",
    ),
    "a member array": (grid("double at[20][20];", "at[i][j]", "at()"), "u(0, 1)"),
    "a macro": (
        "#define PITCH 32\n" + grid("double at[20 * PITCH];", "at[i * PITCH + j]", "at()"),
        "PITCH",
    ),
    "a private constant": (
        grid("static constexpr int W = 32; std::array<double, 640> at;", "at[i * W + j]", "at()"),
        "HOTLOOP_APART(u(0, 1)",
    ),
    "an assertion": (
        "#include <cassert>\n"
        + grid("int h, w; std::vector<double> at;", FLAT[1], "h(n), w(m), at(n * m)",
               public="int width() const { return w; }")
        .replace("{ return at", "{ assert(i >= 0 && i < h); assert(j < width()); return at"),
        "HOTLOOP_APART(u(0, 1)",
    ),
    "a local index": (
        grid(FLAT[0], "at[k]", FLAT[2]).replace("{ return", "{ const int k = i * w + j; return"),
        "HOTLOOP_APART(u(0, 1)",
    ),
    "a smart pointer": (
        "#include <memory>\n"
        + grid("int w; std::unique_ptr<double[]> at;", FLAT[1], "w(m), at(new double[n * m])"),
        "u(0, 1)",
    ),
    "a template and a base class": (
        """template <class T> class Base {
    int w; std::vector<T> at;
    int place(int i, int j) const { return i * w + j; }
public:
    Base(int n, int m) : w(m), at(n * m) {}
    T &operator()(int i, int j) { return at[place(i, j)]; }
    const T &operator()(int i, int j) const { return at[place(i, j)]; }
};
struct Grid : Base<double> { using Base::Base; };""",
        "u(0, 1)",
    ),
}  # fmt: skip


@pytest.mark.parametrize(("code", "words"), GRIDS.values(), ids=GRIDS)
def test_a_sweep_through_accessors(tmp_path, code, words):
    texts = Snippet(tmp_path, code + SWEEP).rewritten()
    assert any("interchange" in text and words in text for text in texts), texts[-1]


ROWS = """
#include <limits>
using Rows = std::vector<std::vector<double>>;
KERNEL
void run(int n, int m, bool shares)
{
    Rows a(n, std::vector<double>(m)), b = a;
    for (auto *one : {&a, &b})
        for (auto &row : *one)
            for (auto &x : row) x = draw();
    double scale = 1.5;
    show(kernel(a, shares ? a : b, shares && n ? a[n / 2][0] : scale, n, m));
    for (auto &row : a)
        for (double x : row) show(x);
}
"""
BODIES = {
    "nested vectors": "for (int j = 1; j < m; j++) for (int i = 0; i < n; i++)"
    " a[i][j] += s * b[i][j - 1];",
    "sizes": "for (std::size_t i = 0; i < a.size(); i++)\n"
    " for (std::size_t j = 0; j < a[i].size(); j++) a[i][j] = a[i][j] * 2 + n;",
    "references to rows": "for (int j = 1; j < m; j++) for (int i = 0; i < n; i++) {\n"
    " auto &row = a[i]; const std::vector<double> &old = b[i]; double &x = row[j];\n"
    " x += s * old[j - 1]; }",
    "pointers to rows": "for (int j = 1; j < m; j++) for (int i = 0; i < n; i++) {\n"
    " auto row = a[i].data(); const auto t{b[i][j - 1]}; row[j] += double(j) * t; }",
    "minimum and maximum": "for (int j = 0; j < m; j++) for (int i = 0; i < n; i++)"
    " a[i][j] = std::max(b[i][std::min(j + 1, m - 1)], static_cast<double>(i) / 9);",
    "a range-for by reference": "for (auto &row : a) for (int j = 0; j < m; j++) row[j] *= 3;",
    "two range-fors": "for (auto &row : a)\n for (auto &x : row)\n x = x * x + n;",
    "a range-for by value": "for (int i = 0; i < n; i++) { double t = 0;\n"
    " for (double x : a[i]) t += x;\n for (double &x : a[i]) x -= t; }",
    "a small array": "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) {\n"
    " std::array<double, 2> t; t[0] = b[i][j]; t[1] = j; bool up = t[0] > 0;\n"
    " a[i][j] = up ? t[0] : t[1]; }",
    "the first row's length": "for (std::size_t k = 0; k < b.size(); k++)\n"
    " for (std::size_t j = 0; j < b[0].size(); j++)\n"
    " for (int i = 0; i < n; i++) a[i][j] += b[k][j];",
    "constant sizes": "constexpr int dim = 2;\n"
    " for (int j = 0; j < m; j++) for (int i = 0; i < n; i++) {\n"
    " double t[dim], u[2 * dim]; std::array<double, dim> w;\n"
    " for (int d = 0; d < dim; d++) t[d] = b[i][j], u[d] = d, w[d] = i;\n"
    " a[i][j] = t[1] + u[1] + w[0]; }",
    "a swap": "for (int j = 0; j < m; j++) for (int i = 0; i < n / 2; i++) {\n"
    " double t = std::clamp(b[i][j], 0.0, std::numeric_limits<double>::max());\n"
    " std::swap(a[i][j], t); a[i][j] += t; }",
    "the length of an array": "std::array<std::array<double, 2>, 20> w{}; w[1][1] = 3;\n"
    " for (int i = 0; i < n; i++) for (int j = 0; j < m; j++)\n"
    " for (std::size_t k = 0; k < w[i].size(); k++) a[i][j] += w[i][k] / w[j].size();",
    "a lambda": "auto at = [&](int i, int j) -> double & { return a[i][j]; };\n"
    " auto before = [m](int j) { return m - 1 - j; };\n"
    " for (int j = 0; j < m; j++) for (int i = 0; i < n; i++) at(i, j) += s * b[i][before(j)];",
}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_loops_over_vectors(tmp_path, body):
    header = "double kernel(Rows &a, const Rows &b, const double &s, int n, int m)"
    kernel = f"{header}\n{{\n    {body}\n    return s;\n}}"
    assert Snippet(tmp_path, ROWS.replace("KERNEL", kernel)).rewritten()


def test_rows_of_different_lengths_keep_the_original_loops(tmp_path):
    code = """
void kernel(std::vector<std::vector<double>> &a)
{
    for (auto &row : a)
        for (double &x : row)
            x = x * x;
}
void run(int n, int m, bool ragged)
{
    std::vector<std::vector<double>> a(n);
    for (int i = 0; i < n; i++) std::generate_n(back_inserter(a[i]), m + ragged * i, draw);
    kernel(a);
    for (auto &row : a) std::for_each(row.begin(), row.end(), show);
}"""
    assert "hotloop_is_box(a, a)" in Snippet(tmp_path, code).rewritten()[0]


def test_complex_numbers(tmp_path):
    code = """#include <complex>
#include <memory>
using Number = std::complex<double>;
void kernel(std::shared_ptr<std::vector<Number>> z, const Number &w, int n, int m)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++) {
            Number c(i, 0.5 * j), d{w}, e = -(*z)[i * m + j];
            e *= std::exp(c / 9.0) + std::complex<double>(w.imag(), 1);
            (*z)[i * m + j] = std::conj(e) * d + std::norm(c) + Number(2);
        }
}
void run(int n, int m, bool shares)
{
    auto z = std::make_shared<std::vector<Number>>(n * m + 1);
    for (auto &one : *z) one = {draw(), 1};
    kernel(z, shares ? (*z)[n * m / 2] : Number(1, 2), n, m);
    for (auto one : *z) show(one.real()), show(one.imag());
}"""
    assert any("interchange" in text for text in Snippet(tmp_path, code).rewritten())


def test_a_range_for_gets_a_counter(tmp_path):
    code = """
void kernel(std::vector<double> &v, const double &s)
{
    for (double &x : v)
        x = x * s + 1;
}
void run(int n, int m, bool shares)
{
    std::vector<double> v(n * m + 1);
    for (auto &x : v) x = draw();
    kernel(v, shares ? v[v.size() / 2] : 0.5);
    for (auto x : v) show(x);
}"""
    assert "double &x = v[x_at];" in Snippet(tmp_path, code).rewritten()[0]


def test_a_method_names_its_own_members(tmp_path):
    code = """
namespace physics {
static int margin = 1;
class Heat {
    int n, m;
    std::vector<double> now, next;
    double &rate;
public:
    Heat(int n, int m, double &rate) : n(n), m(m), now(n * m), next(n * m), rate(rate) {
        std::generate(now.begin(), now.end(), draw);
    }
    void kernel();
    void print() const { std::for_each(next.begin(), next.end(), show); }
};
}
// One step.
void physics::Heat::kernel()
{
    for (int j = physics::margin; j < m - margin; ++j)
        for (int i = 0; i < this->n; ++i)
            next[i * m + j] = rate * (now[i * m + j - 1] + this->now[i * m + j + 1]);
}
void run(int n, int m, bool) { double r = 0.3; physics::Heat h(n, m, r); h.kernel(); h.print(); }"""
    texts = Snippet(tmp_path, code).rewritten()
    assert any("interchange" in text for text in texts)


def test_a_template_keeps_its_loops_for_other_instantiations(tmp_path):
    code = """
template <class T, int Step> struct Cells {
    std::vector<T> at;
    void kernel(int n, int m)
    {
        for (int j = 0; j < m; j++)
            for (int i = 1; i < n - 1; i++) {
                T old = at[(i + Step) * m + j];
                at[i * m + j] = old / 3;
            }
    }
};
template <class Some> void use(int n, int m)
{
    Some cells;
    for (int k = 0; k < n * m; k++) cells.at.push_back(draw());
    cells.kernel(n, m);
    for (auto x : cells.at) show(x);
}
void run(int n, int m, bool other)
{
    (other ? use<Cells<float, -1>> : use<Cells<double, 0>>)(n, m);
}"""
    texts = Snippet(tmp_path, code).rewritten()
    assert all("std::is_same<T, double>::value && (long)Step == 0" in text for text in texts)


def test_rows_that_start_where_an_index_says(tmp_path):
    code = """
class Mesh {
    std::vector<int> start, list;
public:
    explicit Mesh(int n) : start(1) {
        for (int i = 0; i < n; i++) {
            for (int k = 0; k < i % 4; k++) list.push_back((i + 5 * k) % n);
            start.push_back(list.size());
        }
        list.push_back(0);
    }
    int count(int i) const { return start[i + 1] - start[i]; }
    const int *corners(int i) const { return &list[start[i]]; }
};
void kernel(const Mesh &mesh, std::vector<double> &y, const double *__restrict x, int n)
{
    for (int i = 0; i < n; i++) {
        const int *corners = mesh.corners(i);
        double sum = 0;
        for (int k = 0; k < mesh.count(i); k++)
            sum += x[corners[k]];
        y[i] = sum;
    }
}
void run(int n, int, bool)
{
    std::vector<double> x(n), y(n);
    std::generate(x.begin(), x.end(), draw);
    kernel(Mesh(n), y, x.data(), n);
    std::for_each(y.begin(), y.end(), show);
}"""
    assert "omp parallel" in Snippet(tmp_path, code).rewritten()[0]
