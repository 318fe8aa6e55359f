"""Optimises one cache-hostile nest in C, C++ and both forms of Fortran, and compares the gains.

All eight programs are then timed in turns, since the machine's speed drifts between two runs of
`optimize` by more than the languages differ.
"""

import contextlib
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import hotloop

FOLDER = Path(__file__).resolve().parent / "languages"
COMPILERS = {".c": "gcc", ".cpp": "g++", ".f": "gfortran", ".f90": "gfortran"}
ROUNDS = 5


def build(source: str, name: str, flags: Sequence[str] = ()) -> Path:
    compiler = COMPILERS[Path(source).suffix]
    subprocess.run([compiler, "-O3", "-march=native", *flags, source, "-o", name], check=True)
    return Path(name).resolve()


def seconds(program: Path) -> float:
    start = time.perf_counter()
    subprocess.run([program], check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    pairs, rewrites = {}, {}
    with tempfile.TemporaryDirectory() as top:
        for source in sorted(FOLDER.iterdir()):
            name = source.name
            (folder := Path(top, name)).mkdir()
            shutil.copy(source, folder)
            with contextlib.chdir(folder):
                before = build(name, "before")
                report = hotloop.optimize([name], apply=True)
                pairs[name] = before, build(name, "after", report.build_flags)
            rewrites[name] = ", ".join(one.id for one in report.loops[0].rewrites)
        rounds = [{n: [*map(seconds, pair)] for n, pair in pairs.items()} for _ in range(ROUNDS)]
    gains = []
    print(f"{'program':10} {'before':>7} {'after':>7} {'gain':>7}  rewrites")
    for name, steps in rewrites.items():
        old, new = (statistics.median(times[name][side] for times in rounds) for side in (0, 1))
        gains.append(old / new)
        print(f"{name:10} {old:7.3f} {new:7.3f} {gains[-1]:6.2f}x  {steps}")
    print(f"The largest gain is {max(gains) / min(gains) - 1:.0%} above the smallest.")


if __name__ == "__main__":
    main()
