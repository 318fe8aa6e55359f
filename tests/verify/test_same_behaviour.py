"""Whole programs print and write the same after a change, timings aside."""

from pathlib import Path

import pytest

from hotloop.verify import same_behaviour
from whole_programs import open_files

SOURCE = r"""#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
int main(void) {
    struct timespec start, end;
    char name[99];
    clock_gettime(CLOCK_REALTIME, &start);
    usleep(1000);
    clock_gettime(CLOCK_REALTIME, &end);
    printf("FOM = %g\nstep 1 time 0.25\n", 1e9 / (end.tv_nsec - start.tv_nsec));
    sprintf(name, "run_%ld_%d.yaml", end.tv_nsec, getpid());
    fprintf(fopen(name, "w"), "Total: %ld\nresidual: 1e-8\n", end.tv_nsec - start.tv_nsec);
    return 0;
}
"""


@pytest.fixture(scope="module")
def difference_with(tmp_path_factory):
    with open_files(tmp_path_factory.mktemp("same"), {"prog.c": SOURCE}) as program:
        yield lambda old, new: same_behaviour(
            program, {Path("prog.c"): SOURCE.replace(old, new).encode()}, [], 1
        )


def test_timings_and_dates_make_no_difference(difference_with):
    assert difference_with("usleep(1000)", "usleep(30000)") is None


@pytest.mark.parametrize(
    ("old", "new", "sentence"),
    [
        ("time 0.25", "time 0.26", "prints 'step 1 time 0.26' instead of 'step 1 time 0.25'"),
        ("1e-8", "2e-8", "writes something else to run_"),
        ("return 0", 'fopen("extra", "w"); return 0', "also writes extra"),
        (".yaml", ".txt", "does not write run_"),
        ("return 0", "abort()", "crashed with SIGABRT"),
        ("return 0", "return nothing", "does not compile"),
    ],
)
def test_any_other_difference_is_told(difference_with, old, new, sentence):
    assert sentence in difference_with(old, new)


def test_a_file_that_never_repeats_is_not_vouched_for(tmp_path):
    source = SOURCE.replace('1e-8\\n", end.tv_nsec - start.tv_nsec', '1e-8", (long)getpid()')
    with open_files(tmp_path, {"prog.c": source}) as program:
        edits = {Path("prog.c"): source.replace("1e-8", "2e-8").encode()}
        assert "cannot be compared" in same_behaviour(program, edits, [], 1)
