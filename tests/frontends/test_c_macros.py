from pathlib import Path

import pytest

from c_reading import View, read
from hotloop.ir.nest import Statement, walk_nodes


def loop(folder: Path, macros: str, body: str, bound: str = "n") -> View:
    defined = "".join(f"#define {line}\n" for line in macros.split("\n") if line)
    code = f"""{defined}void f(int n, double *a) {{
        for (int i = 0; i < {bound}; i++) for (int j = 0; j < n; j++) {{ {body} }} }}"""
    return read(folder, code)


@pytest.mark.parametrize(
    ("macros", "bound", "symbol", "value"),
    [
        ("N 100", "N", "N", 100),
        ("N (100 + 1)", "N", "N", 101),
        ("N 100 + 1", "N", "(N)", 101),
        ("N 100 + 1", "2 * N", "(2 * N)", 201),
        ("M 5\nN M", "N", "N", 5),
        ("PICK(x, y) y\nN PICK(7, n)", "N", "N", None),
    ],
)
def test_macros_stay_symbols(
    tmp_path: Path, macros: str, bound: str, symbol: str, value: int | None
) -> None:
    view = loop(tmp_path, macros, "a[i] = 0;", bound)
    assert view.loops[0] == f"i=0; {symbol}-i-1 >= 0; 1"
    assert view[symbol].value == value


def test_a_macro_from_the_command_line_and_an_enumerator(tmp_path: Path) -> None:
    code = "enum { W = 50 }; void f(int a[][W]) { for (int i = 0; i < N; i++) a[i][W - 1] = 0; }"
    view = read(tmp_path, code, flags=["-D", "N=9"])
    assert (view["N"].value, view.elements, view.axes("a")[1]) == (9, ["a[i][W-1]"], "NESTED W")


def test_a_buried_macro_is_named(tmp_path: Path) -> None:
    view = loop(tmp_path, "N 100\nIDX(i, j) ((i) * N + (j))", "a[IDX(i + 1, j)] = 0;")
    assert (view.elements, view.axes("a")) == (["a[i+1][j]"], ["FLAT ?", "NESTED N"])


def test_a_small_macro_in_a_subscript_is_pinned(tmp_path: Path) -> None:
    view = loop(tmp_path, "D 3", "a[i * D + j] = 0;")
    assert (view.elements, view.facts) == (["a[3*i+j]"], {"D-3 == 0"})


@pytest.mark.parametrize(
    ("macros", "body", "elements", "counters"),
    [
        ("A(x, y) (a[(x) * n + (y)])", "A(i, j) = 0;", ["A(i, j)"], ["j"]),
        ("SQ(x) x * x", "a[0] = SQ(a[j]);", ["a[0]", "a[j]", "a[j]"], ["j", "j"]),
        ("HERE a[j]", "HERE = 0;", ["HERE"], [None]),
        ("J j", "a[J] = 0;", ["a[J]"], ["J"]),
        ("UP(x) a[x] += a[x + 1]", "UP(j);", [None, None], ["j", "j"]),
        ("AT(r) r[j]", "AT(a) = 0;", ["AT(a)"], [None]),
        ("G(x) (x)\nF(...) G(__VA_ARGS__) + 1", "a[0] = F(a[j]);", ["a[0]", "a[j]"], ["j"]),
        ("G(x) a[x]\nF G", "F(j) = 0;", ["F(j)"], ["j"]),
        ("F(x) a[x + sizeof #x]", "F(j) = 0;", ["F(j)"], [None]),
        ("F(x, y) a[x ## y]", "F(j, ) = 0;", ["F(j, )"], [None]),
    ],
)
def test_spans(
    tmp_path: Path, macros: str, body: str, elements: list[str], counters: list[str]
) -> None:
    view = loop(tmp_path, macros, body)
    assert view.reasons == []
    assert [view.text(reference.span) for reference in view.references("a")] == elements
    assert [view.text(reference.span) for reference in view.references("j")[3:]] == counters
    (statement,) = (n for n in walk_nodes(view.nest.body) if isinstance(n, Statement))
    assert view.text(statement.span) == body


@pytest.mark.parametrize(
    ("macros", "body", "reason"),
    [
        ("TWO a[i] = 0; a[j] = 1", "TWO;", "has a macro that stands for more than one statement"),
        ("EACH(k) for (int k = 0; k < n; k++)", "EACH(k) a[k] = 0;", "has a loop that a macro"),
        ("TRACE(x) do { (void)(x); } while (0)", "TRACE(a[i]);", "has a loop that a macro writes"),
        ("LOG(x)", "LOG(a[i]); a[i] = 0;", "uses the macro `LOG`, which stands for nothing"),
    ],
)
def test_text_that_cannot_be_cut(tmp_path: Path, macros: str, body: str, reason: str) -> None:
    view = loop(tmp_path, macros, body)
    assert view.reasons[0].startswith(reason)
    assert view.elements


def test_a_first_loop_from_a_macro_keeps_its_children(tmp_path: Path) -> None:
    code = """#define EACH(k, s) for (int k = 0; k < 9; k++) s
    void f(int *a) { EACH(i, a[i] = 0); }"""
    view = read(tmp_path, code)
    assert (view.reasons[0], view.elements) == ("has a loop that a macro writes", ["a[i]"])
    assert view.text(view.nest.span) == "EACH(i, a[i] = 0);"
