"""New loops call the same overloads as the original, whatever types their counters have."""

import pytest

from cxx_programs import Snippet
from hotloop.schedule.recipe import Recipe

PROGRAM = """
struct Base { double at[40][40]; INHERITED };
struct Grid : Base { MEMBERS };
FREE
void kernel(Grid &u, TYPE n, TYPE m, TYPE k)
{
    for (TYPE j = 0; j < m + k; j++)
        for (TYPE i = 0; i < n + k; i++)
            ELEMENT = 2 * ELEMENT + 1;
}
void run(int n, int m, bool)
{
    Grid u;
    for (auto &row : u.at) for (double &x : row) x = draw();
    kernel(u, n, m, 1);
    for (auto &row : u.at) for (double x : row) show(x);
}"""
RIGHT = "double &operator()(TYPE i, TYPE j) { return at[i][j]; }"
WRONG = "double &operator()(long i, long j) { return at[j][i]; }"
GENERIC = "template <class I, class J> double &operator()(I i, J j) { return at[j][i]; }"
SHIFTS = "int to(TYPE i) { return i; } int to(long i) { return i + 1; }"
CASES = {
    "an operator": {"MEMBERS": RIGHT + WRONG},
    "a template": {"MEMBERS": RIGHT + GENERIC},
    "a base class": {"INHERITED": RIGHT, "MEMBERS": f"using Base::operator(); {WRONG}"},
    "a default": {"MEMBERS": RIGHT + WRONG.replace("long j", "long j, int = 0")},
    "long long": {"MEMBERS": RIGHT + WRONG, "TYPE": "long long"},
    "unsigned": {"MEMBERS": RIGHT + WRONG, "TYPE": "unsigned long"},
    "a subscript": {
        "MEMBERS": "double *operator[](int i) { return at[i]; }"
        " double *operator[](long i) { return at[i + 1]; }",
        "ELEMENT": "u[i][j]",
    },
    "a method": {"MEMBERS": SHIFTS, "ELEMENT": "u.at[u.to(i + 1)][j]"},
    "a function": {"FREE": SHIFTS, "ELEMENT": "u.at[to(i)][j]"},
    "an instantiation": {
        "FREE": "template <class T> int to(T i) { return i; }"
        " template <> int to(long i) { return i + 1; }",
        "ELEMENT": "u.at[to(i)][j]",
    },
}
RECIPES = Recipe("reorder"), Recipe("jam", (4,))


def snippet(folder, **parts):
    code = PROGRAM
    defaults = {"INHERITED": "", "MEMBERS": "", "FREE": "", "ELEMENT": "u(i, j)", "TYPE": "int"}
    for name, text in (defaults | parts).items():
        code = code.replace(name, text)
    return Snippet(folder, code)


@pytest.mark.parametrize("parts", CASES.values(), ids=CASES)
def test_a_counter_keeps_its_type_where_that_chooses_the_accessor(tmp_path, parts):
    assert any("interchange" in text for text in snippet(tmp_path, **parts).rewritten(RECIPES))


@pytest.mark.parametrize("place", ["MEMBERS", "INHERITED"])
def test_the_only_accessor_needs_no_cast(tmp_path, place):
    assert "(int)" not in snippet(tmp_path, **{place: RIGHT}).rewritten(RECIPES)[0]


@pytest.mark.parametrize("types", [("int &", "const int &"), ("const int &", "int &&")])
def test_overloads_for_variables_and_for_values_are_no_accessors(tmp_path, types):
    free = f"int to({types[0]}i) {{ return i; }} int to({types[1]}i) {{ return i + 1; }}"
    assert "u.at[i][j]" not in snippet(tmp_path, FREE=free, ELEMENT="u.at[to(i)][j]").elements


@pytest.mark.parametrize(("other", "is_refused"), [("double &", True), ("float &", False)])
def test_overloads_for_constants_and_for_variables_are_not_followed(tmp_path, other, is_refused):
    code = f"""double f(const double &x) {{ return x; }} double f({other}x) {{ return 2 * x; }}
    void kernel(double *a, const double *b, int n) {{
        for (int i = 0; i < n; i++) a[i] = f(b[i]);
    }}"""
    assert ("tell constants from variables" in repr(Snippet(tmp_path, code).nest)) == is_refused


def test_a_guard_calls_no_accessor_that_has_a_template_beside_it(tmp_path):
    code = f"""class Grid {{ double (*at)[40]; public: {RIGHT.replace("TYPE", "int")} {GENERIC} }};
    void kernel(Grid &u, Grid &v, int n) {{ for (int i = 0; i < n; i++) u(i, 0) = v(i, 1); }}"""
    assert not any(one.pattern for one in Snippet(tmp_path, code).nest.variables.values())
    alone = Snippet(tmp_path, code.replace(GENERIC, ""))
    assert any(one.pattern for one in alone.nest.variables.values())
