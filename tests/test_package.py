"""What is promised to users: the public names, the reports' fields, and the package's files."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest

import hotloop

ROOT = Path(__file__).parents[1]
NAMES = """
    analyze compare describe_machine doctor optimize profile replay rules trace tune view compiled
    AnalyzeReport ComparisonReport DoctorReport MachineReport OptimizeReport ProfileReport
    ReplayReport RulesReport TraceReport TuneReport Transformer HotloopError InputError ProgramError
"""
LOOP = "format_version loops.file loops.line loops.function"
FIELDS = {
    "OptimizeReport": f"{LOOP} patch build_flags speedup.median speedup.low speedup.high "
    "speedup.sources loops.time_share loops.status loops.reason",
    "AnalyzeReport": f"{LOOP} loops.flops.formula loops.flops.value loops.bytes.formula "
    "loops.bytes.value loops.misses.total loops.misses.cold loops.misses.capacity "
    "loops.misses.conflict loops.arrays.name loops.arrays.misses",
    "ProfileReport": f"{LOOP} loops.time_share loops.recommendations.id",
    "TuneReport": "format_version best.time best.parameters evaluations.parameters",
    "MachineReport": "format_version peak_gflops bandwidth_gbs.L1 bandwidth_gbs.L2 "
    "bandwidth_gbs.L3 bandwidth_gbs.memory",
    "ReplayReport": "format_version measured_s predicted_s gpu_busy_s",
}


def test_the_public_names_are_these_and_resolve():
    assert sorted(hotloop.__all__) == sorted(NAMES.split())
    assert all(getattr(hotloop, name).__name__ == name for name in hotloop.__all__)
    assert not hasattr(hotloop, "absent")


@pytest.mark.parametrize("name", FIELDS)
def test_the_fields_that_scripts_rely_on_stay(name):
    schema = getattr(hotloop, name).model_json_schema()
    for path in FIELDS[name].split():
        record = schema
        for field in path.split("."):
            assert field in record.get("properties", ()), path
            inner = re.search(r"#/\$defs/(\w+)", str(record["properties"][field]))
            record = schema["$defs"][inner[1]] if inner else {}


def test_every_file_of_the_package_ships():
    """A wheel takes the whole folder, and an sdist the whole tree, but for what git ignores."""
    build = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["scikit-build"]
    assert (build["wheel"], build.get("sdist")) == ({"packages": ["src/hotloop"]}, None)
    if not (ROOT / ".git").exists():
        pytest.skip("optional: this is no clone")
    command = "git ls-files -z --cached --others --ignored --exclude-standard src native"
    listed = subprocess.run(command.split(), cwd=ROOT, capture_output=True, text=True, check=True)
    ignored = filter(None, listed.stdout.split("\0"))
    assert [one for one in ignored if not one.endswith((".pyc", ".so"))] == []


@pytest.mark.slow
def test_a_wheel_works_outside_the_checkout(tmp_path):
    """Only the dependencies come from this environment."""
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "--no-deps", "--target", tmp_path / "site", ROOT], check=True)
    shutil.copy(ROOT / "examples/heat.c", tmp_path)
    # Without `site`, the editable install's import hook is not loaded.
    paths = os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])
    for words in (
        "analyze heat.c --set n=200 --cache 32K:8:64",
        "view heat.c --set n=200 --save page.html",
        "optimize heat.c --budget 1 -- 300",
    ):
        command = [sys.executable, "-S", "-m", "hotloop", *words.split()]
        subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths}, check=True)
    assert "<script" in (tmp_path / "page.html").read_text()
    assert (tmp_path / "hotloop-out/report.json").exists()
