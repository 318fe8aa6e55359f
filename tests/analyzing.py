"""Runs `hotloop.analyze` on a snippet, in the current folder and on a made-up machine."""

from pathlib import Path

import hotloop
from hotloop.report import MachineReport, save
from sample_machines import QUAD

PRODUCT = """
void product(int n, double a[n][n], double b[n][n], double c[n][n]) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                c[i][j] += a[i][k] * b[k][j];
}
"""


def write_machine() -> str:
    save(MachineReport.of(QUAD), "quad.json")
    return "quad.json"


def analysed(code, name="a.c", *, function=None, cache=None, exact=False, cflags=None, **sizes):
    Path(name).write_text(code)
    options = {"function": function, "cache": cache, "exact": exact, "cflags": cflags}
    return hotloop.analyze([name], sizes=sizes, machine=write_machine(), **options)


def kernel(body, **options):
    """The first loop of a C function with the usual parameters."""
    head = "void f(int n, int m, double a[n][m], double *x, double *y, int *at)"
    return analysed(
        f"#include <math.h>\n#include <stdio.h>\n{head} {{\n{body}\n}}", **options
    ).loops[0]
