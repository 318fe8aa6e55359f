"""Two things with one spelling must not pass for one, nor one thing for a constant."""

import pytest

from cxx_programs import Snippet
from hotloop.ir.source import Refusal
from hotloop.schedule.recipe import Recipe

RUN = """
void run(int n, int, bool shares)
{
    int a[40], other = 20 + n;
    for (int &x : a) x = other;
    int &bound = shares ? a[3] : other;
    CALL;
    for (int x : a) show(x);
}"""
HALVING = "for (int i = 0; i < n; i++) a[i] /= 2;"
BOUNDS = {
    "a parameter": (f"void kernel(int *a, const int &n) {{ {HALVING} }}", "kernel(a, bound)"),
    "a local": (f"void kernel(int *a, int *p) {{ int &n = *p; {HALVING} }}", "kernel(a, &bound)"),
    "a member": (
        f"struct S {{ int *a; const int &n; void kernel() {{ {HALVING} }} }};",
        "S{a, bound}.kernel()",
    ),
    "a mutable member": (
        """struct S { mutable int n; };
        const S s{0};
        void kernel(int *a, int *p) { for (int i = 0; i < s.n; i++) { a[i] = i; *p = 5; } }""",
        "s.n = bound; kernel(a, shares ? &s.n : &other)",
    ),
}
HOLDER = "struct Base { double *p; int shift; int at(int i) { return i + shift; } };"
NAMESAKES = {
    "a hidden member": f"""{HOLDER} struct Both : Base {{ int shift; }};
        void kernel(Both &x, int n)
        {{ for (int i = 0; i < n; i++) x.p[x.at(i)] = x.p[i + x.shift] + 1; }}""",
    "a static member": f"""{HOLDER} struct Both : Base {{ static double *p; }};
        void kernel(Both &x, double *a, int n)
        {{ for (int i = 0; i < n; i++) x.Base::p[i] = a[i] + 1; }}""",
    "one base twice": f"""{HOLDER}
        struct To : Base {{}}; struct From : Base {{}}; struct Both : To, From {{}};
        void move(To &to, From &from, int i) {{ to.p[i] = from.p[i] + 1; }}
        void kernel(Both &x, int n) {{ for (int i = 0; i < n; i++) move(x, x, i); }}""",
}


@pytest.mark.parametrize(("kernel", "call"), BOUNDS.values(), ids=BOUNDS)
def test_a_store_may_change_the_bound(tmp_path, kernel, call):
    recipes = [Recipe("keep"), Recipe("reorder", spread="statements")]
    texts = Snippet(tmp_path, kernel + RUN.replace("CALL", call)).rewritten(recipes)
    assert all("APART" in text for text in texts)


@pytest.mark.parametrize("code", NAMESAKES.values(), ids=NAMESAKES)
def test_members_of_one_name_are_refused(tmp_path, code):
    model = Snippet(tmp_path, code).model
    assert isinstance(model, Refusal)
    assert "its object has another" in model.reason


def test_variables_of_one_name_keep_their_namespaces(tmp_path):
    code = """namespace to { int shift; } namespace from { int shift; }
    void kernel(double *a, int n)
    {
        { using from::shift; show(shift); }
        using to::shift;
        for (int i = 0; i < n; i++) a[i + shift] = a[i + from::shift] + 1;
    }"""
    texts = {variable.text for variable in Snippet(tmp_path, code).nest.variables.values()}
    assert {"to::shift", "from::shift"} <= texts


def test_a_template_parameter_may_have_the_name_of_its_argument(tmp_path):
    code = """struct Shift { static int at(int i) { return i; } };
    template <class Shift> void kernel(double *a, int n)
    { for (int i = 0; i < n; i++) a[Shift::at(i)] = a[i] + 1; }
    void use(double *a) { kernel<Shift>(a, 9); }"""
    texts = {variable.text for variable in Snippet(tmp_path, code).nest.variables.values()}
    assert "(std::is_same<Shift, ::Shift>::value)" in texts
