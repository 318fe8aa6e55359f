"""What gcc makes of register blocks, and the tables that keep other work out of them."""

import re
import subprocess

import pytest

import fortran_rewriting
from hotloop.machine.host import Host
from hotloop.schedule.recipe import Recipe, first_recipes, neighbours
from rewriting import kernel, new_code

TABLED = Recipe("block", (2, 3, 6, 5), tabulate=True, threads=True)
AVX2, AVX512 = (Host(2, size, size // 2, 32 << 10, 1 << 20, None, "any") for size in (32, 64))
IN_A_SCALAR = """
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++) {
            double s = 0;
            for (int k = 0; k < m; k++)
                s += b[i][k] * c[k][j];
            a[i][j] = s;
        }"""


def product(term, last="m"):
    return f"""
    for (int i = 0; i < n; i++)
        for (int j = 0; j < {last}; j++)
            for (int k = 0; k < m; k++)
                a[i][j] += {term};"""


@pytest.mark.parametrize(
    ("term", "last", "tabled"),
    [
        ("0.3 * b[i][k] * c[k][j]", "m", "0.3 * b[i][k]"),
        ("b[k][i] * c[k][j]", "m", "b[k][i]"),
        ("sqrt(b[i][k] + 2) * c[j][k] - b[i][k]", "i", "sqrt(b[i][k] + 2)"),
    ],
)
def test_what_a_row_of_blocks_shares_is_worked_out_once_for_a_tile(tmp_path, term, last, tabled):
    subject = kernel(tmp_path, product(term, last))
    (candidate,) = subject.following(TABLED)
    code = new_code(candidate.replacement)
    assert f"term_each[i - i_tile][k - k_tile] = {tabled};" in code
    assert code.count(tabled) == 1
    assert subject.agrees(candidate.replacement)


@pytest.mark.parametrize(
    "term",
    [
        "b[i][k] * c[k][j]",
        "b[i][k] * c[k][j] * 0.3",
        "0.3 * a[i][k] * c[k][j]",
        "c[k][j] > 0 ? 0.3 * b[i][k] : 0",
    ],
)
def test_no_table_holds_what_is_cheap_or_changes_or_may_not_be_needed(tmp_path, term):
    assert not kernel(tmp_path, product(term)).following(TABLED)


def test_a_table_in_fortran(tmp_path):
    body = """
  do j = 1, m
    do i = 1, n
      do k = 1, n
        a(i, j) = a(i, j) + b(i, k) * (0.3d0 * c(k, j)) + c(j, k)
      end do
    end do
  end do"""
    subject = fortran_rewriting.kernel(tmp_path, body)
    (patch,) = subject.following(TABLED)
    assert {"term_each(", "term2_each("} <= set(re.findall(r"\w+\(", patch.text))
    assert subject.agrees(patch)


@pytest.mark.parametrize(
    ("host", "flags", "register"),
    [(AVX2, "", "ymm"), (AVX512, "-mprefer-vector-width=512", "zmm")],
)
@pytest.mark.parametrize("body", [product("0.3 * b[i][k] * c[k][j]"), IN_A_SCALAR], ids=["+=", "s"])
def test_gcc_keeps_the_first_block_in_twelve_whole_registers(tmp_path, host, flags, register, body):
    subject = kernel(tmp_path, body)
    blocks = (r for r in first_recipes(subject.model, host, False, False) if r.shape == "block")
    first, *_ = subject.following(*blocks)
    target = "-march=skylake-avx512" if host is AVX512 else "-march=haswell"
    command = f"gcc -O3 -fopenmp-simd {target} {flags} -S -xc - -o -".split()
    source = subject.patched(first.replacement)
    code = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    loop = max(re.split(r"\.L\d+:|\tj", code), key=lambda part: part.count("vfmadd"))
    assert len(re.findall(rf"vfmadd231pd\t.*, %{register}\d+\n", loop)) == 12
    assert not re.search(r"vmul|vfmadd\d+sd|mm\d+, \S*\)\n", loop)


def test_partial_blocks_get_vectors_too(tmp_path):
    subject = kernel(tmp_path, IN_A_SCALAR)
    (candidate,) = subject.following(Recipe("block", (2, 3, 6, 5)))
    assert "#pragma omp simd for (int j = j_block;" in new_code(candidate.replacement)
    assert subject.agrees(candidate.replacement)


def test_the_sums_of_a_tall_strip_still_fit_the_stack(tmp_path):
    subject = kernel(tmp_path, IN_A_SCALAR)
    (candidate,) = subject.following(Recipe("block", (8, 24, 192, 256), threads=True))
    assert "double s_each[192][96];" in new_code(candidate.replacement)
    assert subject.agrees(candidate.replacement)


def test_a_block_may_be_loaded_by_rows_or_by_single_elements(tmp_path):
    subject, by_rows = kernel(tmp_path, IN_A_SCALAR), Recipe("block", (2, 3, 6, 5))
    versions = [one.replacement for one in subject.following(by_rows, next(neighbours(by_rows)))]
    load = "simd for (int dj = 0; dj < 3; dj++) s_reg[di][dj] ="
    assert [load in new_code(one) for one in versions] == [True, False]
    assert subject.agrees(*versions)


def test_neighbouring_loops_that_declare_their_own_counters_share_their_blocks(tmp_path):
    body = """
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < i; j++) {
            double s = a[i][j];
            for (int k = 0; k < j; k++) s -= 0.1 * a[i][k] * a[k][j];
            a[i][j] = s / (2 + fabs(a[j][j]));
        }
        for (int j = i; j < n; j++) {
            double s = a[i][j];
            for (int k = 0; k < i; k++) s -= 0.1 * a[i][k] * a[k][j];
            a[i][j] = s;
        }
    }"""
    subject = kernel(tmp_path, body)
    (candidate,) = subject.following(Recipe("block", (2, 3, 6, 5), threads=True))
    assert candidate.replacement.text.count("s_reg[2][3];") == 2
    assert subject.agrees(candidate.replacement)
