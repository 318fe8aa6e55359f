"""Dependences, private variables, guards and the counters' last values."""

import islpy as isl
import pytest

from hotloop.emit.c.names import Names
from hotloop.transforms.interchange import interchange
from rewriting import kernel, kernel_from, new_code

COPY = "for (int j = 0; j < m; j++) for (int i = 0; i < n; i++) {};"


def guard_text(subject):
    return Names(subject.model.nest).all_of(subject.model.guard.tests)


def compared(subject):
    pairs = subject.model.guard.overlaps.pairs
    return {"".join(sorted(region.footprint.variable.text for region in pair)) for pair in pairs}


def swapped(subject):
    return subject.printed(interchange(subject.scope, subject.sweep, (1, 0)))


def test_distances_are_exact(tmp_path):
    subject = kernel(tmp_path, COPY.format("a[(i + 2) * w + j + 1] = a[i * w + j]"), "flat")
    (dependence,) = subject.model.dependences
    distances = dependence.instances.deltas().project_out_all_params()
    assert dependence.flows
    assert distances.is_equal(isl.Set("{ S0[1, 2] }"))


def test_even_and_odd_elements_are_independent(tmp_path):
    subject = kernel(tmp_path, "for (int i = 0; i < n; i++) a[2 * i] = a[2 * i + 3];", "flat")
    assert subject.model.dependences == ()


@pytest.mark.parametrize(
    ("statements", "result", "keys"),
    [
        ("x = b[i][j]; a[i][j] = x", "0", 2),
        ("if (b[i][j] > 0) { x = b[i][j]; a[i][j] = x; }", "x", None),
        ("a[i][j] = x; x = b[i][j]", "0", None),
        ("if (b[i][j] > 0) x = 1; a[i][j] = x", "0", None),
        ("if (b[i][j] > 0) x = 1; else x = 2; a[i][j] = x", "0", 2),
        ("if (i == 0) x = 0; x += b[i][j]; a[i][j] = x", "0", 1),
    ],
)
def test_a_scalar_is_private_as_deep_as_no_value_flows(tmp_path, statements, result, keys):
    subject = kernel(
        tmp_path, "double x = 1; " + COPY.format(f"{{ {statements}; }}"), result=result
    )
    uses = [
        a for action in subject.model.actions for a in action.accesses if a.variable.text == "x"
    ]
    assert {use.private and len(use.private.keys) for use in uses} == {keys}


def test_a_pitch_smaller_than_the_width_falls_back(tmp_path):
    subject = kernel(
        tmp_path, COPY.format("a[i * w + j] = 0.5 * a[i * w + j] + b[i * w + j] + c[j]"), "flat"
    )
    assert guard_text(subject) == "m >= 1 && n >= 1 && m <= w"
    assert compared(subject) == {"ab", "ac"}
    assert subject.agrees(swapped(subject))


def test_an_opaque_access_does_not_excuse_the_others_from_the_pitch(tmp_path):
    body = "a[i * w + j] += a[(int)a[0]]"
    assert "m <= w" in guard_text(kernel(tmp_path, COPY.format(body), "flat"))


def test_shared_rows_fall_back(tmp_path):
    subject = kernel(tmp_path, COPY.format("a[i][j] = 0.5 * a[i][j + 1] + i"), "table")
    assert (
        "HOTLOOP_RANGE(ranges, a[row][0], a[row][m], HOTLOOP_ROW | HOTLOOP_WRITTEN);"
        in swapped(subject).text
    )
    assert subject.agrees(swapped(subject))


def test_an_unsigned_bound_that_could_wrap_is_tested(tmp_path):
    body = "for (size_t i = 0; i < n - 1; i++) a[i] = b[i];"
    assert guard_text(kernel(tmp_path, body, "flat", "size_t")) == "(long)n >= 2"


@pytest.mark.parametrize(
    ("declarations", "pairs"),
    [
        ("void f(int n, double *a, double *b)", {"ab"}),
        ("void f(int n, double *restrict a, double *b)", set()),
        ("void f(int n, double *a, int *b)", set()),
        ("void f(int n, double *a, char *b)", {"ab"}),
        ("double a[9], b[9]; void f(int n)", set()),
        ("int n; void f(int *a, double *b)", {"an"}),
    ],
)
def test_only_what_may_overlap_is_compared(tmp_path, declarations, pairs):
    subject = kernel_from(tmp_path, declarations + " { for (int i = 0; i < n; i++) a[i] = b[i]; }")
    assert compared(subject) == pairs


def test_distinct_arrays_need_no_guard_and_no_second_copy(tmp_path):
    code = """
#define N 50
double a[N][N], b[N][N];
void f(void) {
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++)
            a[i][j] = b[i][j];
}"""
    patch = swapped(kernel_from(tmp_path, code))
    assert (
        new_code(patch)
        == "for (int i = 0; i < N; i++) for (int j = 0; j < N; j++) a[i][j] = b[i][j];"
    )
    assert patch.definitions == ()


def test_counters_that_are_read_afterwards_get_their_last_values(tmp_path):
    body = (
        "int i = -5, j = -7; for (j = 0; j < m; j += 2) for (i = j; i < n; i++) a[i][j] = b[i][j];"
    )
    subject = kernel(tmp_path, body, result="1000 * i + j")
    assert {value.counter.text for value in subject.model.exit_values} == {"i", "j"}
    assert subject.agrees(swapped(subject))


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("for (int i = 0; i < n; i++) { if (a[i] < 0) break; b[i] = 0; }", "leaves the loop early"),
        ("while (a[0] < 9) a[0] *= 2;", "number of iterations is not known"),
        ("for (int i = 0; i < n; i++) a[(int)a[i]] = 0;", "which elements of `a` it writes"),
        ("void g(void); for (int i = 0; i < n; i++) g();", "calls g"),
    ],
)
def test_a_refusal_has_a_reason_and_a_line(tmp_path, body, reason):
    refusal = kernel(tmp_path, body, "flat").model
    assert reason in refusal.reason
    assert refusal.line == 6


@pytest.mark.parametrize("counter", ["int", "size_t"])
@pytest.mark.parametrize(
    ("up", "left"),
    [("(i + 1) % n", "(j + m - 1) % m"), ("i == n - 1 ? 0 : i + 1", "j > 0 ? j - 1 : m - 1")],
)
def test_periodic_neighbours_are_exact(tmp_path, counter, up, left):
    body = f"""
    for ({counter} j = 0; j < m; j++)
        for ({counter} i = 0; i < n; i++) {{
            {counter} up = {up};
            a[i * w + j] = b[up * w + j] - c[i * w + ({left})];
        }}"""
    subject = kernel(tmp_path, body, "flat", counter)
    assert compared(subject) == {"ab", "ac"}
    assert subject.agrees(swapped(subject))


def test_the_wrap_of_a_periodic_update_is_a_dependence(tmp_path):
    subject = kernel(tmp_path, "for (int i = 0; i < n; i++) a[i] = a[(i + 1) % n];", "flat")
    flow = next(one for one in subject.model.dependences if one.flows)
    assert flow.instances.domain().project_out_all_params().is_equal(isl.Set("{ S0[0] }"))


def test_a_ring_of_buffers_may_go_round_any_number_of_times(tmp_path):
    code = """
#define LEVELS 3
double u[LEVELS];
void f(int steps) { for (int t = 0; t < steps; t++) u[(t + 1) % LEVELS] = u[t % LEVELS]; }"""
    assert guard_text(kernel_from(tmp_path, code)) == "steps >= 1 && LEVELS == 3"


def test_a_pointer_in_a_later_part_of_a_test_is_judged_at_the_first_pass(tmp_path):
    code = """
struct grid { int m; };
void f(int n, struct grid *p, double *restrict a) {
    for (int i = 3; i < n && i < p->m; i++) a[i] = 0;
}"""
    assert guard_text(kernel_from(tmp_path, code)) == "n >= 4 && p->m >= 4"
