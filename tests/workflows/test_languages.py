"""One nest in four spellings goes through the whole of `optimize`."""

import subprocess
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "benchmarks" / "languages"
COMPILERS = {"relax.c": "gcc", "relax.cpp": "g++", "relax.f90": "gfortran", "relax.f": "gfortran"}


def printed(name, *flags):
    subprocess.run([COMPILERS[name], "-O2", *flags, name, "-o", "../relax"], check=True)
    return subprocess.run(["../relax", "301"], capture_output=True, check=True).stdout


@pytest.mark.slow
@pytest.mark.parametrize("name", COMPILERS)
def test_each_language_gets_the_same_rewrite(project, name):
    project.write((FOLDER / name).read_bytes(), name)
    outcome = project.optimize("--apply", "--", "400", sources=[name])
    loop = outcome.report["loops"][0]
    assert loop["function"].lower() == "relax"
    assert [one["id"] for one in loop["rewrites"]] == ["interchange", "parallelize", "vectorize"]
    assert [array.lower() for array in sorted(loop["arrays"])] == ["source", "u"]
    assert outcome.report["check"]["kind"] == "bit_for_bit"
    patched = printed(name, "-fopenmp"), printed(name)
    project.write((FOLDER / name).read_bytes(), name)
    assert patched == (printed(name),) * 2
