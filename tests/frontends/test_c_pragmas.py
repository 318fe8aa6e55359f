from pathlib import Path

import pytest

from c_reading import parsed, read

NEST = "for (i = 0; i < n; i++) for (j = 0; j < n; j++) { t = a[i][j]; a[i][j] = t * t; }"


def function(before: str, after: str = "") -> str:
    return f"""#define PARALLEL _Pragma("omp parallel for")
#define MAYBE(x)
void f(int n, double **a) {{ int i, j; double t = 0;\n{before}\n{NEST}\n{after} }}"""


@pytest.mark.parametrize(
    "pragma",
    [
        "#pragma omp parallel for private(j, t) \\\n schedule(static), if(n > 9) firstprivate(a)",
        "#pragma omp parallel for simd collapse(2) private(t)",
        "#pragma GCC ivdep\n#pragma GCC unroll 4",
        "#pragma clang loop vectorize(enable)",
        "#ifdef _OPENMP\n#pragma omp simd\n#endif",
    ],
)
def test_permissions_are_dropped(tmp_path: Path, pragma: str) -> None:
    view = read(tmp_path, function(f"#pragma scop\n{pragma}", "#pragma endscop\n"))
    assert (view.reasons, view.text(view.nest.span)) == ([], f"{pragma}\n{NEST}")


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        ("#pragma omp for", "", "has `#pragma omp for`"),
        ("#pragma acc kernels", "", "has `#pragma acc kernels`"),
        ("#pragma omp parallel for private(t)", "a[0][0] = t;", "makes `t` private"),
        ("#pragma omp parallel for", "a[0][0] = i;", "makes `i` private"),
        ("#pragma omp parallel for firstprivate(t)", "", "writes `t`"),
        ("PARALLEL", "", "has a pragma that a macro or `_Pragma` writes"),
        ("MAYBE(omp for)", "", "has a pragma that a macro or `_Pragma` writes"),
        ('_Pragma("omp for")', "", "has a pragma that a macro or `_Pragma` writes"),
        ("#pragma omp target\n{", "}", "lies under `#pragma omp target`"),
    ],
)
def test_other_pragmas_are_opaque(tmp_path: Path, before: str, after: str, reason: str) -> None:
    assert read(tmp_path, function(before, after), flags=["-fopenmp"]).reasons[0].startswith(reason)


@pytest.mark.parametrize(
    ("pragma", "opaque"),
    [("parallel for", False), ("parallel for collapse(2)", True), ("simd", True)],
)
def test_an_inner_loop_of_a_parallel_one(tmp_path: Path, pragma: str, opaque: bool) -> None:
    view = read(tmp_path, function(f"#pragma omp {pragma}"), 0, 0)
    assert (view.nest.in_parallel_region, bool(view.reasons)) == (True, opaque)


def test_a_pragma_on_a_statement_is_opaque(tmp_path: Path) -> None:
    code = "void f(int *a) { for (int i = 0; i < 9; i++) {\n#pragma omp atomic\n a[0]++; } }"
    assert read(tmp_path, code).reasons == ["has `#pragma omp atomic`"]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("/* #pragma omp, _OPENMP */ int omp;", False),
        ("#if 0\n# pragma omp barrier\n#endif\n", True),
        ('#include "b.h"\n', True),
        ('#define P _Pragma("omp simd")\n', True),
    ],
)
def test_uses_openmp(tmp_path: Path, code: str, expected: bool) -> None:
    (tmp_path / "b.h").write_text("#ifdef _OPENMP\n#endif\n")
    assert parsed(tmp_path, f"#include <stdio.h>\n{code}").uses_openmp is expected
