from pathlib import Path

import pytest

from hotloop.frontends.mentions import mentions_in
from hotloop.ir.dialect import PLAIN_C, Dialect, Language
from hotloop.ir.source import SourceFile


def mentions(text, dialect=PLAIN_C):
    return mentions_in(SourceFile(Path("file"), text.encode()), dialect)


@pytest.mark.parametrize(
    ("marked", "writes", "name"),
    [
        ("y[i] = x@[index[i]];", False, "x"),
        ("y[i] = x[index@[i]];", False, "index"),
        ("y[i] @= x[index[i]];", True, "y"),
        ("y[i] @+= x[i];", False, None),
        ("s += a->cells[i]@.mass;", False, "a->cells"),
        ("p = p@->next;", False, "p"),
        ("*out++ @= 2 * *in++;", True, "out"),
        ("*out++ = 2 * @*in++;", False, "in"),
        ("s = 2 @* in[i];", False, None),
        ("s = (*grid)[i]@[j];", False, "grid"),
        ("s = this->u.at(i@);", False, "u"),
        ("s = mesh.x@(i);", False, "mesh.x"),
        ("for (; ; i++) s = @AT(grid, i, j);", False, "grid"),
        ("for (; ; i++) s = @RHO(i, j);", False, "RHO"),
        ("int @k = list[i];", False, None),
        ("@++counts[bin];", True, "counts"),
    ],
)
def test_a_column_names_an_array_in_c(marked, writes, name):
    found = mentions("/* a[0] */\n" + marked.replace("@", ""))
    assert found.at(2, marked.index("@") + 1, writes) == name


def test_a_line_past_the_end_names_nothing():
    assert mentions("a[i] = 0;").at(7, 1, True) is None


def test_a_fortran_statement_lists_its_arrays_in_the_order_of_evaluation():
    text = "if (mask(i)) Y(i) = sqrt(t%a(i)) &\n  + 1.d0 * x(near(i))\n"
    text += "allocate(p(n), q%r(m(1)), stat=e)\n"
    found = mentions(text, Dialect(Language.FORTRAN))
    first, named = found.statement(2)
    assert first == 1
    assert [one.name for one in named if one.is_indexed] == ["mask", "Y", "t%a", "near", "x"]
    assert found.at(2, 0, writes=True) == "Y"
    assert found.allocated(3) == ["p", "q%r"]
