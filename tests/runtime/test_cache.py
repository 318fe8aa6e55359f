"""The decorator in fresh processes: its cache, its imports, and life without a compiler."""

import os
import subprocess
import sys

import pytest

import hotloop
from numpy_programs import function_from

PROGRAM = """\
import os, sys, numpy as np, hotloop

@hotloop.compiled(threads=2)
def f(a):
    return a * 2 + 1

assert f(np.ones(10**6)).sum() == 3e6
if not (child := os.fork()):
    os._exit(int(f(np.ones(10**6)).sum() != 3e6))
assert os.waitpid(child, 0)[1] == 0
print(f.explain(), {"islpy", "clang", "pydantic", "typer", "hotloop.toolchain"} & set(sys.modules))
"""


def start(folder, **variables):
    script = folder / "program.py"
    if not script.exists():
        script.write_text(PROGRAM)
    environment = {**os.environ, "XDG_CACHE_HOME": str(folder / "cache"), **variables}
    return subprocess.Popen([sys.executable, script], env=environment, stdout=subprocess.PIPE)


def output(process):
    text = process.communicate(timeout=120)[0].decode()
    assert process.returncode == 0
    return text


def test_two_processes_fill_the_cache_and_a_third_needs_no_toolchain(tmp_path):
    for process in [start(tmp_path), start(tmp_path)]:
        assert ": fused" in output(process)
    [kernel] = (tmp_path / "cache/hotloop/kernels").iterdir()
    warm = output(start(tmp_path, PATH=""))
    assert ": fused" in warm
    assert warm.endswith("set()\n")
    kernel.write_text("damaged")
    assert ": fused" in output(start(tmp_path))


def test_a_cache_that_cannot_be_written_does_no_harm(tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert ": fused" in output(start(tmp_path))


def test_without_a_compiler_it_runs_as_numpy(tmp_path):
    assert "not fused: no C compiler was found" in output(start(tmp_path, PATH="", CC=""))


def test_source_that_is_not_what_runs_is_not_used():
    f = function_from("def f(a):\n    return a * 2 + 1\n")
    f.__code__ = f.__code__.replace(co_consts=(None, 2, 7))
    fast = hotloop.compiled(f)
    assert fast(1) == 9
    assert "not what Python is running" in fast.explain()


def test_wrong_uses_are_named():
    with pytest.raises(hotloop.InputError, match="threads must be"):
        hotloop.compiled(threads=0)
    with pytest.raises(hotloop.InputError, match="takes a Python function"):
        hotloop.compiled(True)
