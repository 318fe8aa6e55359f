"""Optimises one cache-hostile nest in C, C++ and both forms of Fortran, and compares the gains."""

import os
import shutil
import tempfile
from pathlib import Path

import hotloop

FOLDER = Path(__file__).resolve().parent / "languages"


def main() -> None:
    gains = []
    print(f"{'program':10} {'before':>7} {'after':>7} {'gain':>7}  rewrites")
    for source in sorted(FOLDER.iterdir()):
        with tempfile.TemporaryDirectory() as folder:
            shutil.copy(source, folder)
            os.chdir(folder)
            report = hotloop.optimize([source.name])
        gains.append(report.speedup.median or 1.0)
        steps = ", ".join(one.id for one in report.loops[0].rewrites)
        times = f"{report.baseline_s or 0:7.3f} {report.patched_s or 0:7.3f}"
        print(f"{source.name:10} {times} {gains[-1]:6.2f}x  {steps}", flush=True)
    print(f"The largest gain is {max(gains) / min(gains) - 1:.0%} above the smallest.")


if __name__ == "__main__":
    main()
