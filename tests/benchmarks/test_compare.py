"""The comparison, on a program that prints made-up times and a stand-in for hotloop."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

needs_clang = pytest.mark.skipif(not shutil.which("clang-19"), reason="clang-19 is missing")

PROGRAM = """\
#include <stdio.h>
#include <stdlib.h>
#ifdef __clang__
double seconds = 2;
#else
double seconds = 8;
#endif
int main(int argc, char **argv) {
    int result = atoi(argv[1]) + OFFSET;
    printf("%f\\n%d\\n", seconds, result);
}
"""

HOTLOOP = """\
import json, os, sys
out = sys.argv[sys.argv.index("--out") + 1]
with open(out + "/hotloop.patch", "w") as patch:
    patch.write("--- a/p.c\\n+++ b/p.c\\n@@ -9,0 +10 @@\\n+" + os.environ["ADDED"] + "\\n")
with open(out + "/report.json", "w") as report:
    json.dump({"patch": out + "/hotloop.patch", "build_flags": ["-DFAST=1.0"]}, report)
"""

SUITE = """\
[[program]]
name = "toy"
folder = "toy"
sources = ["p.c"]
cflags = "-DOFFSET=1"
function = "main"
arguments = ["41"]
"""


def compare(folder, added, suite=SUITE):
    (folder / "toy").mkdir()
    (folder / "toy" / "p.c").write_text(PROGRAM)
    (folder / "hotloop.py").write_text(HOTLOOP)
    (folder / "suite.toml").write_text(suite)
    return subprocess.run(
        [sys.executable, ROOT / "benchmarks/compare.py", "--suite", "suite.toml", "--keep", "kept"],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(folder), "ADDED": added},
        capture_output=True,
        text=True,
    )


@needs_clang
def test_the_table(tmp_path):
    done = compare(tmp_path, 'seconds = FAST / atoi(getenv("OMP_NUM_THREADS"));')
    _, row, means, *_ = (" ".join(line.split()) for line in done.stdout.splitlines())
    assert done.returncode == 0
    assert row.startswith("toy 8.0000* 2.0000 2.0000 0.5000 1.0000 16.00x 4.00x 2.00x 1 ")
    assert means == "geometric mean 16.00x 4.00x 2.00x"
    assert (tmp_path / "kept/toy/hotloop.patch").exists()
    assert (tmp_path / "toy/p.c").read_text() == PROGRAM


@needs_clang
@pytest.mark.parametrize(("added", "failure"), [("result++;", "wrong"), ("return 3;", "crashed")])
def test_a_bad_patch_fails_the_comparison(tmp_path, added, failure):
    done = compare(tmp_path, added)
    assert done.returncode == 1
    assert f"the patched program failed: {failure}" in done.stdout


@needs_clang
def test_a_mistake_in_the_suite_is_named(tmp_path):
    done = compare(tmp_path, "", SUITE.replace("function", "funktion"))
    assert done.returncode == 2
    assert "program.0.function: Field required" in done.stderr


def test_the_programs_and_examples_compile_without_warnings():
    sources = [*ROOT.glob("benchmarks/programs/*.c"), *ROOT.glob("examples/*.c")]
    subprocess.run(["gcc", "-fsyntax-only", "-Wall", "-Wextra", "-Werror", *sources], check=True)
