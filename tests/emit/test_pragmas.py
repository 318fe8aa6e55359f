"""Patches that only add pragmas, and patches of loops that have OpenMP already."""

import pytest

from c_reading import parsed
from hotloop.analysis.model import build_model
from hotloop.ir.source import Refusal
from hotloop.schedule.recipe import Recipe
from rewriting import HEAD, SIGNATURES, Kernel, kernel

THREADS = Recipe("keep", threads=True, vector=False)
LOOPS = """\
    for (i = 0; i < n; i++)
        for (j = 0; j < m; j++) { /* theirs */
            at = i + j;
            t = b[0][at];
            a[i][j] = t * t;
        }"""
PLAIN = f"    int i, j, at;\n    double t;\n{LOOPS}"
HOSTILE = "for (int j = 0; j < m; j++) for (int i = 0; i < n; i++) a[i][j] += b[i][j];"


def only(subject, recipe):
    (candidate,) = subject.following(recipe)
    return candidate.replacement


def test_threads_leave_the_users_lines_as_they_are(tmp_path):
    subject = kernel(tmp_path, PLAIN)
    new = only(subject, THREADS)
    assert new.text.endswith(LOOPS)
    assert new.text.count("for (i") == 1
    assert "private(t, j, at)" in new.text
    assert "HOTLOOP_APART" in new.text.partition("if(parallel:")[2]
    assert new.flags == ("-fopenmp",)
    assert subject.agrees(new)


def test_vectors_need_the_guard_as_a_branch(tmp_path):
    subject = kernel(tmp_path, PLAIN)
    new = only(subject, Recipe("keep", threads=True))
    assert new.text.count("/* theirs */") == 2
    assert "#pragma omp simd private(t, at)" in new.text
    assert subject.agrees(new)


@pytest.mark.parametrize("header", ["i = 0; i < n && i < m; i++", "i = 0; n > i; i = i + 1"])
def test_a_header_that_openmp_refuses_is_written_anew(tmp_path, header):
    subject = kernel(tmp_path, PLAIN.replace("i = 0; i < n; i++", header))
    assert subject.agrees(only(subject, THREADS))


@pytest.mark.parametrize("flags", [(), ("-DTHREADS",)])
def test_a_pragma_under_a_conditional_is_replaced_whole(tmp_path, flags):
    pragma = "#ifdef THREADS\n#pragma omp parallel for private(j, at, t)\n#endif\n"
    subject = kernel(tmp_path, PLAIN.replace("    for (i", f"{pragma}    for (i"))
    assert subject.model.nest.is_threaded
    new = only(subject, THREADS)
    assert "#if" not in new.text
    subject.sharings = 1 if flags else 4
    assert subject.agrees(new, flags=("-fopenmp", *flags))


def test_the_users_own_reduction_stays_with_the_threads(tmp_path):
    body = """\
    double sum = 0;
    #pragma omp parallel for reduction(+:sum)
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++) {
            a[i][j] = exp(b[0][j]);
            sum += a[i][j];
        }"""
    subject = kernel(tmp_path, body, result="sum")
    (candidate,) = subject.following(Recipe("keep", hoist=True, threads=True))
    assert not candidate.reorders_sums
    assert "reduction(+:sum)" in candidate.replacement.text.partition("the original loop")[0]
    assert "simd reduction" not in candidate.replacement.text
    subject.sharings = 1  # On overlapping arrays the original has a race.
    assert subject.agrees(candidate.replacement, tolerance=1e-12)
    assert subject.agrees(candidate.replacement, flags=())


def in_region(folder, body, clauses="", before=""):
    header = f"double kernel(int n, int m, int w, {SIGNATURES['vla']})"
    region = f"{before}\n#pragma omp parallel {clauses}\n{{\n{body}\n}}"
    source = parsed(folder, f"{HEAD}{header}\n{{\n{region}\nreturn 0;\n}}\n", ["-O2", "-fopenmp"])
    function = source.functions[-1]
    model = build_model(source.read(function, function.loops[-1:]))
    return Kernel(folder, "vla", model, function.preamble_at)


def test_a_shared_out_nest_is_shared_out_again(tmp_path):
    subject = in_region(tmp_path, f"#pragma omp for\n{HOSTILE}")
    new = only(subject, Recipe("reorder", threads=True))
    assert "#pragma omp for\nfor (int i" in new.text.replace("  ", "")
    assert "omp parallel" not in new.text
    assert "barrier" not in new.text
    assert subject.following(Recipe("reorder")) == []
    # Overlapping arrays would make the original race.
    subject.sharings = 1
    assert subject.agrees(new)


def test_a_barrier_stands_in_for_what_nowait_relied_on(tmp_path):
    first = "for (int j = 0; j < m; j++) for (int i = 0; i < n; i++) b[i][j] = j;"
    pragma = "#pragma omp for schedule(static) nowait\n"
    subject = in_region(tmp_path, f"{pragma}{first}\n{pragma}{HOSTILE}")
    new = only(subject, Recipe("reorder", threads=True))
    assert new.text.index("#pragma omp barrier") < new.text.index("HOTLOOP_APART")
    subject.sharings = 1
    assert subject.agrees(new)


@pytest.mark.parametrize(
    ("body", "clauses", "before", "reason"),
    [
        ("double own = b[0][0];\n#pragma omp for\n{}", "", "", "uses `own`"),
        ("own = 1;\n#pragma omp for\n{}", "private(own)", "double own;", "uses `own`"),
        ("own++;\n#pragma omp for\n{}", "firstprivate(own)", "double own = 0;", "uses `own`"),
        ("#pragma omp for\n{}", "reduction(+:own)", "double own = 0;", "no plain `omp parallel`"),
    ],
)
def test_values_of_single_threads_keep_the_shares_as_they_are(
    tmp_path, body, clauses, before, reason
):
    loop = HOSTILE.replace("b[i][j]", "own")
    refusal = in_region(tmp_path, body.format(loop), clauses, before).model
    assert isinstance(refusal, Refusal)
    assert reason in refusal.reason


@pytest.mark.parametrize(
    ("statement", "relaxed"),
    [("a[i] = b[i] + 2 * c[i]", 2), ("a[i] = b[i + 1] + c[i]", 1), ("a[i] = b[i] + b[0]", 0)],
)
def test_an_update_in_place_keeps_its_threads(tmp_path, statement, relaxed):
    subject = kernel(tmp_path, f"    for (int i = 0; i < n * m; i++)\n        {statement};", "flat")
    versions = [only(subject, Recipe("keep", threads=True, vector=v)) for v in (False, True)]
    assert [one.text.count("HOTLOOP_SAME_OR_APART") for one in versions] == [relaxed] * 2
    assert subject.agrees(*versions)
