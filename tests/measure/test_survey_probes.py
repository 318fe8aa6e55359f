"""The survey counts and times calls, and leaves the program's behaviour as it was."""

from dataclasses import replace

import numpy as np
import pytest

from hotloop.measure.survey import survey
from probe_programs import COMPILERS, DOUBLE, INT, marked_site, open_program

AWKWARD = """\ufeff#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <unistd.h>
static double a[8];
int main(void) {
    int i;
    register int sum = 0;
    for (int t = 0; t < 3; t++)
        if (t) /*first{*/for (i = 0; i < 8; i++) a[i] += i;/*}first*/ else printf("%d ", __LINE__);
    /*second{*/#pragma omp simd
    for (i = 0; i < 8; i++)
        a[i] *= 2;for (i = 0; i < 8; i++) sum += (int)a[i];/*}second*/
    printf("%d %d %d", __LINE__, sum, fileno(stdout));
    fflush(stdout);
    _exit(0);
}
""".replace("\n", "\r\n")


@pytest.mark.parametrize("compiler", COMPILERS)
def test_nested_and_adjacent_sites_keep_lines_and_results(tmp_path, compiler):
    first = marked_site(AWKWARD, "first", [("a", DOUBLE, "8")])
    both = marked_site(AWKWARD, "second", [("a", DOUBLE, "8")], [("sum", INT)])
    middle = both.file.data.index(b"for (i = 0; i < 8; i++) sum")
    left = replace(both, span=replace(both.span, end=middle))
    right = replace(both, span=replace(both.span, start=middle))
    with open_program(tmp_path, AWKWARD, ("-std=c99", "-pedantic-errors"), compiler) as program:
        found = survey(program, [right, first, left, both], threads=1)
        assert found.run.stdout == b"9 13 112 1"
        assert [found.of(site).calls for site in (first, left, right, both)] == [2, 1, 1, 1]
        array, scalar = found.records[both].stored[1]
        assert np.fromfile(array.path, "f8", 8).tolist() == [4 * i for i in range(8)]
        assert np.fromfile(scalar.path, "i4", 1).tolist() == [112]


def test_picks_follow_the_time_and_come_early(tmp_path):
    source = """#include <unistd.h>
    int main(int count, char **words) {
        for (int t = 1; t <= 9; t++) /*a{*/if (t >= 7) usleep(100000);/*}a*/
        if (count > 1) /*never{*/for (;;);/*}never*/
    }"""
    site, never = marked_site(source, "a"), marked_site(source, "never")
    with open_program(tmp_path, source) as program:
        found = survey(program, [site, never], threads=1)
    assert found.of(site).calls == 9
    assert found.of(site).total_s >= 0.3
    assert found.of(site).picks[0].call == 7
    assert sum(pick.weight for pick in found.of(site).picks) == pytest.approx(1)
    assert (found.of(never).calls, found.of(never).picks) == (0, ())


def test_a_million_calls_from_several_threads_are_all_counted(tmp_path):
    source = """double a[1000][4];
    int main(void) {
    #pragma omp parallel for
        for (int r = 0; r < 1000; r++)
            for (int t = 0; t < 1000; t++) /*a{*/for (int i = 0; i < 4; i++) a[r][i]++;/*}a*/
    }"""
    site = marked_site(source, "a", [("a[r]", DOUBLE, "4")])
    with open_program(tmp_path, source, ("-O1", "-fopenmp")) as program:
        found = survey(program, [site], threads=2).of(site)
    assert found.calls == 1_000_000
    assert found.picks
