"""Trials run each variant on the nest's own data, and survive whatever it does."""

import numpy as np
import pytest

from hotloop.measure.sites import Variant
from hotloop.measure.survey import Pick, SiteSurvey, Survey, survey
from hotloop.measure.trials import _ARM, _affordable, _best_of, _plan, run_trials
from probe_programs import COMPILERS, DOUBLE, INT, marked_site, open_program

SOURCE = """#include <unistd.h>
double a[1000];
int count[1000];
int main(void) {
    int sum = 5;
#pragma omp parallel for
    for (int i = 0; i < 1000; i++) a[i] = i;
    /*outer{*/for (int t = 0; t < 2; t++)
        /*inner{*/for (int i = 0; i < 1000; i++) { a[i] += 1; count[i]++; sum++; }/*}inner*/
    /*}outer*/
    return sum != 2005;
}
"""
ARRAYS = [("a", DOUBLE, "1000"), ("count", INT, "1000")]
OUTER = marked_site(SOURCE, "outer", ARRAYS, [("sum", INT)])
INNER = marked_site(SOURCE, "inner", ARRAYS, [("sum", INT)])
SAME = "for (int i = 0; i < 1000; i++) { a[i] += 2; count[i] += 2; } sum += 2000;"


@pytest.mark.slow
@pytest.mark.parametrize("compiler", COMPILERS)
def test_every_kind_of_variant_gets_its_outcome(tmp_path, compiler):
    variants = {
        OUTER: [
            Variant(f"if (a[7] != 7 || sum != 5) __builtin_trap(); {SAME}"),
            Variant("*(volatile int *)0 = 1;"),
            Variant("for (;;) pause();"),
            Variant("no such code;"),
            Variant(f"{SAME} count[3]++;"),
            Variant(f"{SAME} a[3] += HALF;", ("#define HALF 0.5",)),
            Variant(f"#pragma omp parallel for\n{SAME}"),
            Variant(f"usleep(2000); {SAME}"),
            Variant(f"static int runs; usleep(++runs == 2 ? 900000 : 100); {SAME}"),
        ],
        INNER: [Variant(INNER.text)],
    }
    with open_program(tmp_path, SOURCE, ("-O1", "-fopenmp"), compiler) as program:
        found = survey(program, [OUTER, INNER], threads=2)
        trials = run_trials(program, found, variants, (), 2, {OUTER: 30, INNER: 30})
    same, crash, hang, broken, wrong, inexact, parallel, sleepy, stalled = trials[OUTER]
    assert (same.outcome, same.identical) == ("timed", True)
    assert (crash.outcome, crash.ratio) == ("crashed", None)
    assert (hang.outcome, broken.outcome, wrong.outcome) == ("slower", "unbuildable", "wrong")
    assert (inexact.outcome, inexact.identical) == ("timed", False)
    assert (parallel.outcome, parallel.identical) == ("timed", True)
    assert sleepy.ratio > 10
    assert (stalled.outcome, stalled.identical) == ("timed", True)
    assert trials[INNER][0].identical


def test_a_spent_budget_skips_all_but_the_first(tmp_path):
    variants = {OUTER: [Variant(SAME)] * 3, INNER: [Variant(INNER.text)]}
    with open_program(tmp_path, SOURCE) as program:
        found = survey(program, [OUTER, INNER], threads=1)
        trials = run_trials(program, found, variants, (), 1, {OUTER: 1e-6, INNER: 0})
    assert [trial.outcome for trial in trials[OUTER]] == ["timed", "skipped", "skipped"]
    assert [trial.outcome for trial in trials[INNER]] == ["skipped"]


@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_site_inside_the_programs_own_parallel_region(tmp_path, compiler):
    source = """double a[8][100];
    int main(void) {
    #pragma omp parallel for
        for (int r = 0; r < 8; r++) /*a{*/for (int i = 0; i < 100; i++) a[r][i] += i;/*}a*/
    }"""
    site = marked_site(source, "a", [("a[r]", DOUBLE, "100")])
    variants = {site: [Variant(f"#pragma omp parallel for\n{site.text}")]}
    with open_program(tmp_path, source, ("-O1", "-fopenmp"), compiler) as program:
        found = survey(program, [site], threads=2)
        (trial,) = run_trials(program, found, variants, (), 2, {site: 0.01})[site]
    assert (trial.outcome, trial.identical) == ("timed", True)


def test_a_tight_budget_goes_to_more_variants_on_fewer_and_earlier_calls():
    early, heavy, late = Pick(1, 0.1, 1 / 6), Pick(5, 1.0, 1 / 2, 2.0), Pick(9, 0.3, 1 / 3, 50.0)
    assert _affordable([early, heavy, late], 8, 60, 100) == [early, heavy, late]
    assert _affordable([early, heavy, late], 8, 60, 10) == [early, heavy]
    assert _affordable([early, heavy, late], 8, 1, 100) == [heavy]


def test_of_several_runs_the_best_time_counts_and_so_does_any_crash():
    def table(*arms):
        return np.array([[(outcome, ns, 0, 0, 0) for outcome, ns in arms]], _ARM)

    skipped, timed, slower, crashed = 0, 1, 2, 3
    first = table((timed, 9), (timed, 5), (slower, 0), (timed, 4), (timed, 3))
    second = table((timed, 7), (timed, 8), (timed, 6), (crashed, 0), (skipped, 0))
    expected = table((timed, 7), (timed, 5), (timed, 6), (crashed, 0), (timed, 3))
    assert (_best_of(first, second) == expected).all()


@pytest.mark.parametrize(
    ("calls", "seconds", "is_cold"), [(1, 0.01, True), (50, 0.01, False), (1, 1e-4, False)]
)
def test_only_a_large_nest_that_runs_once_is_timed_cold(calls, seconds, is_cold):
    picks = (Pick(1, seconds),)
    found = Survey(None, {OUTER: SiteSurvey(calls, calls * seconds, picks)}, {}, None)
    assert _plan(found, OUTER, picks, 3, 1.0, 1.0)["evicted_bytes"].any() == is_cold
