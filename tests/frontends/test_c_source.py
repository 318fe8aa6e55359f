from pathlib import Path

import pytest

from c_reading import View, parsed, read
from hotloop.frontends.c import CSource, parse
from hotloop.ir.source import Refusal

CODE = """#include <math.h>
int g; /* about g */

/* About f. */
#ifdef _OPENMP
#pragma omp declare simd
#endif
__attribute__((noinline))
static void f(int n, double *a) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < i; j++)
            a[i * n + j] = sqrt(j); // first
    while (n--) { a[n] = 0; }
    g = 1;
    do g++; while (g < 9);
}
"""


def test_outline(tmp_path: Path) -> None:
    (function,) = parsed(tmp_path, CODE).functions
    assert (function.name, function.file.path, function.callees) == ("f", Path("a.c"), {"sqrt"})
    assert CODE[function.preamble_at :].startswith("/* About f. */")
    assert CODE[: function.body_start].endswith("double *a) {")
    assert [(o.span.line, o.last_line, len(o.inner), o.follows_loop) for o in function.loops] == [
        (10, 12, 1, False),
        (13, 13, 0, True),
        (15, 15, 0, False),
    ]
    last = function.loops[-1].span
    assert CODE[last.start : last.end] == "do g++; while (g < 9);"


def test_siblings_are_read_together_and_repeatably(tmp_path: Path) -> None:
    first, second = parsed(tmp_path, CODE), parsed(tmp_path, CODE)
    (function,) = first.functions
    view = View(first.read(function, function.loops[:2]))
    assert view.nest == second.read(function, function.loops[:2])
    assert view.loops == ["i=0; ?; 1", "j=0; i-j-1 >= 0; 1", "?"]
    assert [view.text(span) for span in view.nest.comments] == ["// first"]
    assert {"g", "a", "sqrt", "M_PI"} <= view.nest.taken_names


def test_bytes_are_kept(tmp_path: Path) -> None:
    folder = tmp_path / "größe"
    folder.mkdir()
    loop = b"for (int i = 0; i < N; i++) /* \xe9t\xe9 */\r\n\t\ta[i] = 0;"
    code = b"\xef\xbb\xbf#define N \\\r\n 9 // \xb5m\r\nvoid f(int *a) {\r\n\t%b\r\n}\r\n" % loop
    view = read(folder, code)
    span = view.nest.span
    assert (code[span.start : span.end], span.line) == (loop, 4)
    assert (view.loops, view.text(view.references("a")[0].span)) == (["i=0; N-i-1 >= 0; 1"], "a[i]")


def test_headers_and_flags(tmp_path: Path) -> None:
    (tmp_path / "inc").mkdir()
    (tmp_path / "inc/k.h").write_text("static void k(char *a) { for (;;) a[0]++; }")
    flags = [
        "-I",
        "inc",
        "-O3",
        "-funsigned-char",
        "-mno-such-thing",
        "-fgcse-sm",
        "-lm",
        "-o",
        "x",
    ]
    source = parsed(tmp_path, "#include <k.h>\n#include <stdlib.h>\n", flags)
    (function,) = source.functions
    view = View(source.read(function, function.loops))
    assert (function.file.path, view["a"].type.kind) == (Path("inc/k.h"), "unsigned")


@pytest.mark.parametrize(
    ("flags", "typed"), [("-O2", True), ("-O3 -fno-strict-aliasing", False), ("-O1", False)]
)
def test_typed_aliasing(tmp_path: Path, flags: str, typed: bool) -> None:
    assert read(tmp_path, CODE, flags=flags.split()).nest.typed_aliasing is typed


def test_an_error_costs_only_its_function(tmp_path: Path) -> None:
    code = """void bad(int *a) { for (int i = 0; i < 9; i++) { a[i] = missing; a->x; b(c); } }
    old(a) int *a; { for (int i = 0; i < 9; i++) a[i] = 0; undeclared(a); }"""
    source = parsed(tmp_path, code)
    bad, old = (View(source.read(function, function.loops)) for function in source.functions)
    assert "a.c:1: use of undeclared identifier 'missing'" in bad.reasons[0]
    assert (old.reasons, old.elements) == ([], ["a[i]"])


def test_a_broken_global_taints_its_readers(tmp_path: Path) -> None:
    code = "what g; void f(int *a) { int i; for (i = 0; i < 9; i++) a[i] = 0; g = i; }"
    assert "unknown type name 'what'" in read(tmp_path, code).reasons[0]


def test_refusals(tmp_path: Path) -> None:
    (tmp_path / "a.c").write_text('\n#include "absent.h"\n')
    refusal = parse(Path("a.c"), [], tmp_path)
    assert not isinstance(refusal, CSource)
    assert (refusal.reason, refusal.line) == ("a.c cannot be parsed: 'absent.h' file not found", 2)
    assert parse(Path("b.c"), [], tmp_path) == Refusal("b.c cannot be read", 0)
