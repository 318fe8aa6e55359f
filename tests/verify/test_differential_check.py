"""The differential check, on programs that print nothing."""

import pytest

from hotloop.errors import ProgramError
from hotloop.ir.variables import ScalarType
from hotloop.measure.sites import Variant
from hotloop.measure.survey import survey
from hotloop.verify import check, differential, ensure_repeatable, record_reference
from probe_programs import COMPILERS, DOUBLE, FLOAT, INT, marked_site, open_program

SOURCE = """#include <math.h>
#include <stdlib.h>
#include <unistd.h>
int omp_get_num_threads(void);
int count[4];
float f[2];
int main(void) {
    double *a = malloc(50 * sizeof *a), sum = 0;
    for (int t = 1; t <= 5000; t++) {
        /*a{*/for (int i = 0; i < 40; i++) a[i] = i + 1;
        for (int i = 0; i < 40; i++) sum += 1 / a[i];
        count[1] = t; f[0] = 1; f[1] = NAN;/*}a*/
    }
}
"""
SITE = marked_site(
    SOURCE, "a", [("a", DOUBLE, "50"), ("count", INT, "4"), ("f", FLOAT, "2")], [("sum", DOUBLE)]
)


@pytest.fixture(scope="module")
def verdict_on(tmp_path_factory):
    with open_program(tmp_path_factory.mktemp("check"), SOURCE) as program:
        reference, found = record_reference(program, [SITE], 1), survey(program, [SITE], 1)
        yield lambda code, tolerance=None: check(
            program, reference, found, {SITE: Variant(code)}, ["-fopenmp"], 1, tolerance
        )


def test_a_right_variant_passes_with_every_call_compared(verdict_on):
    verdict = verdict_on(f"#pragma omp parallel for\n{SITE.text} f[1] = -NAN;")
    assert verdict.passed
    assert (verdict.calls, verdict.calls_compared) == (5000, 5000)
    assert verdict.values_compared == 5000 * 57
    assert (verdict.max_ulps, verdict.max_relative_error, verdict.tolerance) == (0, 0, None)


def test_one_ulp_fails_with_its_place_and_both_values(verdict_on):
    verdict = verdict_on(f"{SITE.text} if (t == 7) a[1] = nextafter(2, 3);")
    assert not verdict.passed
    assert [(each.site, each.array) for each in verdict.mismatches] == [(SITE, "a")]
    assert verdict.mismatches[0].message == (
        "prog.c:10: after call 7, element 1 of the part of a that it may write "
        "is 2.0000000000000004 instead of 2.0"
    )


def test_a_call_whose_values_were_not_stored_is_checked_too(verdict_on):
    (mismatch,) = verdict_on(f"{SITE.text} if (t == 4999) a[1] = 0;").mismatches
    assert mismatch.message == "prog.c:10: a differs after call 4999"


def test_our_loops_meet_two_threads(verdict_on):
    code = SITE.text.replace("i + 1", "i + omp_get_num_threads()")
    (mismatch,) = verdict_on(f"  #pragma omp parallel for if(t > 2) // why\n{code}").mismatches
    assert "after call 3, element 0 " in mismatch.message


def test_a_tolerance_admits_rounding_and_reports_it(verdict_on):
    verdict = verdict_on(f"{SITE.text} a[1] = nextafter(2, 3); f[0] = nextafterf(1, 2);", 1e-9)
    assert verdict.passed
    assert (verdict.max_ulps, verdict.max_relative_error) == (1, 2**-23)
    assert verdict.max_relative_difference == 2**-23
    assert verdict.tolerance == pytest.approx(8.4e-5, rel=0.01)
    assert verdict.calls_compared == 2049


@pytest.mark.parametrize(
    ("fault", "array"),
    [("sum += 1e-6;", "sum"), ("a[3] = NAN;", "a"), ("count[1] += t == 4999;", "count")],
)
def test_a_tolerance_admits_nothing_else(verdict_on, fault, array):
    assert [each.array for each in verdict_on(SITE.text + fault, 1e-9).mismatches] == [array]


def test_fewer_calls_fail(verdict_on):
    (mismatch,) = verdict_on(f"if (t == 100) exit(0); {SITE.text}").mismatches
    assert mismatch.message == "prog.c:10: the loop ran 99 times instead of 5000"


def test_a_crash_and_a_hang_are_failed_verdicts(verdict_on, monkeypatch):
    assert "crashed with SIGSEGV" in verdict_on("*(volatile int *)0 = 1;").mismatches[0].message
    monkeypatch.setattr(differential, "HANG_GRACE_S", 0.1)
    assert "was stopped after" in verdict_on("pause();").mismatches[0].message


def check_once(program, site, code):
    reference, found = record_reference(program, [site], 1), survey(program, [site], 1)
    return check(program, reference, found, {site: Variant(code)}, [], 1, None)


@pytest.mark.slow
@pytest.mark.parametrize("compiler", COMPILERS)
def test_contraction_and_padding_make_no_difference(tmp_path, compiler):
    source = """#include <string.h>
    double a[64], b[64], c[64];
    long double wide[1];
    int main(int one, char **words) {
        for (int i = 0; i < 64; i++) a[i] = one / (i + 3.0), b[i] = one / (i + 7.0), c[i] = 0.01;
        __asm__ volatile("" ::: "memory");
        /*a{*/for (int i = 0; i < 64; i += 2) {
            c[i] = a[i] * b[i] - c[i];
            c[i + 1] = a[i + 1] * b[i + 1] + c[i + 1];
        }
        wide[0] = 1;/*}a*/
    }"""
    wide = ScalarType("float", 16, "long double")
    site = marked_site(source, "a", [("c", DOUBLE, "64"), ("wide", wide, "1")])
    code = """for (int i = 0; i < 64; i++) {
        volatile double product = a[i] * b[i];
        c[i] = i % 2 ? product + c[i] : product - c[i];
    }
    wide[0] = 1;
    #ifdef __x86_64__
    memset((char *)wide + 10, 7, 6);
    #endif"""
    with open_program(tmp_path, source, ("-Ofast", "-march=native"), compiler) as program:
        assert check_once(program, site, code).mismatches == ()


def test_calls_from_several_threads_may_come_in_any_order(tmp_path):
    source = """double a[500][4];
    int main(void) {
    #pragma omp parallel for num_threads(2)
        for (int r = 0; r < 500; r++) /*a{*/for (int i = 0; i < 4; i++) a[r][i] = r + i;/*}a*/
    }"""
    site = marked_site(source, "a", [("a[r]", DOUBLE, "4")])
    with open_program(tmp_path, source, ("-fopenmp",)) as program:
        assert check_once(program, site, site.text).calls_compared == 500


def test_a_program_seeded_by_the_clock_is_told_so(tmp_path):
    source = """#include <stdlib.h>
    #include <time.h>
    int a[9];
    int main(void) { srand(time(0)); /*a{*/for (int i = 0; i < 9; i++) a[i] = rand();/*}a*/ }"""
    site = marked_site(source, "a", [("a", INT, "9")])
    message = r"different results on each run.*prog\.c:4, a differs.*fixed seed"
    with open_program(tmp_path, source) as program:
        reference, found = record_reference(program, [site], 1), survey(program, [site], 1)
        with pytest.raises(ProgramError, match=message):
            ensure_repeatable(program, reference)
        with pytest.raises(ProgramError, match=message):
            check(program, reference, found, {site: Variant(site.text)}, [], 1, None)


def test_a_program_that_runs_for_a_set_time_is_compared_as_far_as_both_go(tmp_path):
    source = """#include <time.h>
    int a[2];
    int main(void) {
        while (clock() < CLOCKS_PER_SEC / 10 || !a[0]) /*a{*/a[0]++;/*}a*/
    }"""
    site = marked_site(source, "a", [("a", INT, "2")])
    with open_program(tmp_path, source) as program:
        verdict = check_once(program, site, "a[0] += 1;")
    assert verdict.passed
    assert 0 < verdict.calls_compared <= verdict.calls
