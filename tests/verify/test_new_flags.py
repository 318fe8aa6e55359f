"""A flag that wakes dormant code must not change what the program does."""

import pytest

from hotloop.verify import harm_of_flags
from probe_programs import open_program

SOURCE = """#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#ifdef _OPENMP
#define AWAKE 1
#else
#define AWAKE 0
#endif
int main(void) { BODY; return 0; }
"""


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("abort()", None),
        ('printf("%d threads, took %d s, sum 5\\n%d\\n", AWAKE, AWAKE, getpid())', None),
        ('printf("time 0.5 energy %d\\n", AWAKE)', "prints 'time 0.5 energy 1' instead of"),
        ('fprintf(fopen("out", "w"), "%d", AWAKE)', "writes something else to out"),
        ("exit(3 * AWAKE)", "failed with exit status 3"),
        ("char broken[1 - 2 * AWAKE]", "does not compile"),
    ],
)
def test_openmp(tmp_path, body, reason):
    with open_program(tmp_path, SOURCE.replace("BODY", body)) as program:
        refusal = harm_of_flags(program, ["-fopenmp"], 2)
    if reason is None:
        assert refusal is None
    else:
        assert refusal.line == 0
        assert reason in refusal.reason
