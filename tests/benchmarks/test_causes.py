import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "causes.py"


@pytest.mark.slow
def test_cures_are_advised_until_they_are_applied():
    names = ["interchange.c", "fuse.F90", "split_struct.c", "expand_power.cpp", "hoist.F90"]
    done = subprocess.run([sys.executable, SCRIPT, *names], capture_output=True, text=True)
    # The first name also begins interchange.cpp.
    assert done.stdout.endswith("Of 6: 6 among the first two, 6 gone after the cure.\n"), done
