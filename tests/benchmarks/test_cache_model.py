import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "cache_model.py"
PROGRAM = """
#define N 1000
void scale(int n, double *a) { for (int i = 0; i < n; i++) a[i] *= 2; }
"""
SUITE = '[[program]]\nname = "scale"\nfolder = "."\nsources = ["p.c"]\nfunction = "{}"\n'


def run(folder, function):
    (folder / "p.c").write_text(PROGRAM)
    (folder / "suite.toml").write_text(SUITE.format(function))
    command = [sys.executable, SCRIPT, "--suite", folder / "suite.toml", "--no-cachegrind"]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_program_is_compared_at_the_size_of_its_macros(tmp_path):
    lines = run(tmp_path, "scale").stdout.splitlines()

    assert lines[1].split()[:4] == ["scale", "simulated", "2e+03", "+0.00%"]
    assert lines[-1] == "within 10% in L1 and L2: 1 of 1"


def test_an_unknown_function_is_an_error(tmp_path):
    ran = run(tmp_path, "other")

    assert ran.returncode == 2
    assert "no loop in a function named other" in ran.stderr
