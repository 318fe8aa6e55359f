import pytest

import fortran_rewriting
from fortran_rewriting import HOST
from hotloop.analysis.work_arrays import work_arrays
from hotloop.schedule.recipe import Recipe, first_recipes, neighbours
from rewriting import kernel, new_code

THREADED = Recipe("keep", privatize=True, threads=True)
JAMMED = Recipe("jam", (4,), strip_first=True, privatize=True, threads=True)
BLOCKED = Recipe("block", (2, 3, 6, 5), privatize=True, threads=True)
PRODUCT = """
    double *sum = c[w - 1];
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < m; j++) {
            sum[j] = 0;
            for (int k = 0; k < m; k++) sum[j] += a[i][k] * b[k][j];
        }
        for (int j = 0; j < m; j++) a[i][j] = 0.1 * sum[j];
    }"""
COLUMN_SOLVES = """
    for (int j = m - 1; j >= 0; j--) {
        c[0] = a[j];
        for (int i = 1; i < n; i++) c[i] = a[i * w + j] - 0.5 * c[i - 1];
        for (int i = n - 1; i >= 0; i--) b[i * w + j] += c[i];
    }"""


def test_a_product_through_a_row_buffer_gets_threads_and_register_blocks(tmp_path):
    subject = kernel(tmp_path, PRODUCT)
    (plain,) = subject.following(Recipe("reorder", threads=True))
    threaded, blocked = subject.following(THREADED, BLOCKED)
    assert "sum_own" not in plain.replacement.text
    assert "for (int i = 0; i < n; i++) { double sum_own[24568];" in new_code(threaded.replacement)
    assert "double sum_each[6][4088];" in blocked.replacement.text
    assert "sum_reg[2][3]" in blocked.replacement.text
    assert subject.agrees(threaded.replacement, blocked.replacement)


def test_jammed_columns_have_their_copies_side_by_side(tmp_path):
    subject = kernel(tmp_path, COLUMN_SOLVES, "flat")
    threaded, jammed = subject.following(THREADED, JAMMED)
    assert "double c_each[6136][4];" in jammed.replacement.text
    assert "n <= 6136" in jammed.replacement.text
    assert subject.agrees(threaded.replacement, jammed.replacement)


def test_the_last_of_two_lives_leaves_its_values(tmp_path):
    body = """
    for (int t = 0; t < 3; t++) {
        for (int i = 0; i < n; i++) {
            for (int j = 0; j < m; j++) c[j + 2] = a[i * w + j] + t;
            for (int j = 1; j < m; j++) a[i * w + j] = 0.4 * (c[j + 2] + c[j + 1]);
        }
        for (int j = 0; j < m; j++) {
            for (int i = 0; i < n; i++) c[i] = a[i * w + j];
            for (int i = 1; i < n; i++) a[i * w + j] = 0.4 * (c[i] - c[i - 1]);
        }
    }"""
    subject = kernel(tmp_path, body, "flat")
    (threaded,) = subject.following(THREADED)
    assert threaded.replacement.text.count("omp parallel for") == 2
    assert subject.agrees(threaded.replacement)


def test_a_dead_array_is_not_written_back(tmp_path):
    subject = kernel(tmp_path, "double row[n + 1];" + COLUMN_SOLVES.replace("c[", "row["), "flat")
    (threaded,) = subject.following(THREADED)
    assert "row[" not in new_code(threaded.replacement).partition("#pragma")[2]
    assert subject.agrees(threaded.replacement)


@pytest.mark.parametrize(
    ("fill", "use"),
    [
        ("for (int j = 1; j < m; j++) c[j] = b[i * w + j];", "c[j]"),
        ("for (int j = 0; j < m; j++) if (b[i * w + j] > 0) c[j] = 1;", "c[j]"),
        ("for (int j = 0; j < m; j++) c[j] += b[i * w + j];", "c[j]"),
        ("for (int j = 0; j < m; j++) c[j] = b[i * w + j];", "c[j + 1]"),
        ("for (int j = 0; j < m + n - i; j++) c[j] = b[i * w];", "c[j]"),
        ("for (int j = 0; j < m; j++) c[j] = 1; if (b[i * w] > 0) c[m] = i;", "c[j]"),
    ],
    ids=["first", "by data", "summed", "beyond", "shrinking", "stray write"],
)
def test_no_copies_where_an_earlier_iteration_leaves_something(tmp_path, fill, use):
    store = f"for (int j = 0; j < m; j++) a[i * w + j] = {use};"
    body = f"for (int i = 0; i < n; i++) {{ {fill} {store} }}"
    assert kernel(tmp_path, body, "flat").following(THREADED) == []


def test_copies_are_proposed_only_where_they_free_a_loop(tmp_path):
    steps = """
    for (int t = 0; t < m; t++) {
        for (int i = 0; i < n; i++) c[i] = a[i] - a[i + 1];
        for (int i = 1; i < n; i++) a[i] += 0.1 * (c[i] - c[i - 1]);
    }"""
    for body, expected in (steps, False), (COLUMN_SOLVES, True):
        recipes = first_recipes(kernel(tmp_path, body, "flat").model, HOST, True, False)
        assert any(recipe.privatize for recipe in recipes) is expected


@pytest.mark.parametrize("declared", ["row(-1:m)", "row(-1:m, 2)"])
def test_an_automatic_array_in_fortran(tmp_path, declared):
    def row(index):
        return f"row({index}, 2)" if "," in declared else f"row({index})"

    body = f"""
  do j = 1, n
    {row("-1:m")} = b(-1:m, j) + b(-1:m, j + 1)
    do i = 0, m
      a(i, j) = a(i, j) + {row("i")} * {row("i - 1")}
    end do
  end do"""
    subject = fortran_rewriting.kernel(tmp_path, body, declarations=f"double precision {declared}")
    versions = subject.following(THREADED, JAMMED)
    assert ["row_own" in one.text or "row_each" in one.text for one in versions] == [True, True]
    assert subject.agrees(*versions)


def test_a_temporary_inside_a_branch_follows_the_new_counters(tmp_path):
    body = """
    for (int i = 0; i < n; i++) {
        for (int j = m; j < 2 * m; j++) {
            int back = j - 1;
            c[j] = 1;
            if (b[j] > 0) { int k = back + 1; c[k] = b[i]; }
        }
        for (int j = m; j < 2 * m; j++) a[i * w + j] = c[j];
    }"""
    subject = kernel(tmp_path, body, "flat")
    threaded, jammed = subject.following(THREADED, JAMMED)
    assert subject.agrees(threaded.replacement, jammed.replacement)


def test_a_jammed_leader_has_plain_neighbours(tmp_path):
    made = kernel(tmp_path, COLUMN_SOLVES, "flat").following(*neighbours(JAMMED))
    assert "reorder" in {one.recipe.shape for one in made}


def test_an_array_that_only_its_copies_use_builds_without_warnings(tmp_path):
    body = """
    double row[5000];
    static double kept[4][5000];
    for (int i = 0; i < 4; i++) {
        for (int j = 0; j < 5000; j++) row[j] = 1;
        for (int j = 0; j < 5000; j++) if (kept[i][j] > 0) kept[i][j] = 0; else*(row + j) = j;
        for (int j = 0; j < 5000; j++) kept[i][j] = row[4999 - j];
    }"""
    subject = kernel(tmp_path, body, result="kept[1][1]")
    (threaded,) = subject.following(THREADED)
    assert "else row_own[j] = j;" in threaded.replacement.text
    assert subject.agrees(threaded.replacement, flags=("-fopenmp", "-Werror=unused-variable"))


def test_flows_that_isl_cannot_compute_cost_only_the_copies(tmp_path):
    body = """
    for (int t = 2; t >= 0; t--) {
        for (int i = 0; i < n; i++) {
            for (int j = n - 1; j >= 0; j -= 2) {
                c[(j + 1) % 4] = b[j * w + i];
                for (int k = j + 1; k < j + 5 && k < n; k++) c[(j + 1) % 4] += a[i * w + k];
            }
            for (int j = 0; j < n; j++) a[j * w + i] = c[(j + 1) % 4];
        }
        for (int i = 0; i < n; i++) {
            for (int j = 0; j < n; j++) c[(j + 1) % 4] = b[j * w + i];
            for (int j = 0; j < n; j++) a[j * w + i] = c[(j + 1) % 4];
        }
    }"""
    assert work_arrays(kernel(tmp_path, body, "flat").model) == []
