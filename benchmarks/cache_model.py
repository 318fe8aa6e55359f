"""Compares the fast cache model with the exact simulator, and the simulator with cachegrind.

The suite file is that of compare.py. Each program's sizes are those of its build; a parameter
such as `n` gets the value of the macro `N`. Without --suite, a transposed sweep is run at three
pitches. Times are processor seconds.
"""

import argparse
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from hotloop.analysis.caches import Movement, predict, simulate
from hotloop.errors import HotloopError
from hotloop.frontends.c import parse
from hotloop.ir.nest import Nest
from hotloop.ir.source import Refusal
from hotloop.ir.variables import Role
from hotloop.machine.caches import Cache
from hotloop.machine.sizes import parse_caches
from suite import Program, SuiteError, load_suite

T = TypeVar("T")
Case = tuple[str, list[Nest], dict[str, int]]

TLB = Cache("TLB", 64 * 4096, 4, 4096)
TRANSPOSED = """
void kernel(int times, int n, int w, double a[][w], double b[][w]) {
    for (int t = 0; t < times; t++)
        for (int j = 0; j < n; j++)
            for (int i = 0; i < n; i++)
                b[j][i] = a[i][j];
}
"""
PRODUCT = """
#define N 400
double a[N][N], b[N][N], c[N][N];
int main(void) {
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            for (int k = 0; k < N; k++)
                c[i][j] += a[i][k] * b[k][j];
}
"""


def read_nests(folder: Path, source: str, flags: Sequence[str], function: str) -> list[Nest]:
    unit = parse(Path(source), flags, folder)
    if isinstance(unit, Refusal):
        raise SuiteError(unit.reason)
    found = [outline for outline in unit.functions if outline.name == function]
    return [unit.read(outline, [loop]) for outline in found for loop in outline.loops]


def sizes_of(nests: list[Nest], folder: Path, source: str, flags: Sequence[str]) -> dict[str, int]:
    def expanded(names: list[str]) -> list[str]:
        command = ["gcc", "-E", "-P", *flags, "-imacros", source, "-"]
        text = "".join(f"@{name}\n" for name in names)
        output = subprocess.check_output(command, input=text, cwd=folder, text=True)
        return [line.strip() for line in output.split("@")[1:]]

    symbols = (one for nest in nests for one in nest.variables.values() if one.role is Role.SYMBOL)
    names = sorted({one.text for one in symbols if one.value is None})
    sizes = expanded([parameter.upper() for parameter in expanded(names)])
    return {name: int(size) for name, size in zip(names, sizes, strict=True) if size.isdigit()}


def case_of(program: Program, more_flags: Sequence[str]) -> Case:
    flags = [*shlex.split(program.cflags), *more_flags]
    for source in program.sources:
        if nests := read_nests(program.folder, source, flags, program.function):
            return program.name, nests, sizes_of(nests, program.folder, source, flags)
    raise SuiteError(f"{program.name} has no loop in a function named {program.function}")


def transposed_sweeps(folder: Path) -> Iterator[Case]:
    (folder / "sweep.c").write_text(TRANSPOSED)
    nests = read_nests(folder, "sweep.c", [], "kernel")
    for pitch in 512, 520, 701:
        yield f"pitch {pitch}", nests, {"times": 100, "n": 400, "w": pitch}


def timed(task: Callable[..., T | Refusal], *arguments: object) -> tuple[T, float]:
    start = time.process_time()
    result = task(*arguments)
    if isinstance(result, Refusal):
        raise SuiteError(f"line {result.line}: {result.reason}")
    return result, time.process_time() - start


def compare(case: Case, caches: Sequence[Cache]) -> dict[str, float]:
    """Prints a row, and returns the relative error at each level."""
    name, nests, values = case
    fast: Movement
    exact: Movement
    fast, fast_seconds = timed(predict, nests, values, caches, TLB)
    exact, exact_seconds = timed(simulate, nests, values, caches, TLB)
    errors = {
        level: (fast.misses[level].total - misses.total) / max(misses.total, 1)
        for level, misses in exact.misses.items()
    }
    print(
        f"{name:16}{fast.source:10}{exact.accesses:10.3g}",
        *(f"{error:+8.2%}" for error in errors.values()),
        f"{fast_seconds:8.2f} {exact_seconds:8.2f}",
        f"{exact.accesses / max(exact_seconds, 1e-9) / 1e6:8.0f}",
        flush=True,
    )
    return errors


def race_cachegrind(folder: Path, caches: Sequence[Cache]) -> None:
    """On two levels, which is all that cachegrind has. It also pays for simulating the code."""
    ends = [caches[0], caches[-1]] if len(caches) > 1 else list(caches)
    (folder / "product.c").write_text(PRODUCT)
    subprocess.run(["gcc", "-O1", "product.c", "-o", "product"], cwd=folder, check=True)
    shapes = (f"--{n}={c.size},{c.ways},{c.line}" for n, c in zip(["D1", "LL"], ends, strict=False))
    command = ["valgrind", "--tool=cachegrind", "--cache-sim=yes", *shapes, "./product"]
    before = sum(os.times()[2:4])
    ran = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    their_seconds = sum(os.times()[2:4]) - before
    ours, seconds = timed(simulate, read_nests(folder, "product.c", [], "main"), {}, ends)
    print(f"\nA matrix product of {ours.accesses:,} accesses:")
    print(f"  hotloop    {seconds:6.2f} s, {ours.misses['L1'].total:,} misses in L1")
    if found := re.search(r"D1  misses: +([\d,]+)", ran.stderr):
        print(f"  cachegrind {their_seconds:6.2f} s, {found[1]} misses in L1")
    else:
        print(f"  cachegrind failed: {ran.stderr.strip()}")


def report(cases: Sequence[Case], caches: Sequence[Cache]) -> None:
    levels = [level.name for level in (*caches, TLB)]
    titles = (f"{title:>8}" for title in (*levels, "model s", "exact s", "M/s"))
    print(f"{'program':16}{'model':10}{'accesses':>10}", *titles)
    rows = [compare(case, caches) for case in cases]
    for title, summary in ("mean error", statistics.mean), ("largest error", max):
        print(
            f"{title:36}", *(f"{summary(abs(row[level]) for row in rows):8.2%}" for level in levels)
        )
    close = sum(all(abs(row[level]) <= 0.1 for level in levels[:-1][:2]) for row in rows)
    print(f"within 10% in L1 and L2: {close} of {len(rows)}")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--suite", type=Path, metavar="FILE.toml", help="compare on the programs listed there")
    add("--only", action="append", metavar="NAME", help="only this program; may be repeated")
    add(
        "--cflags", default="", help="more flags, as in --cflags='-ULARGE_DATASET -DMEDIUM_DATASET'"
    )
    add(
        "--cache",
        default="32K:8:64,1M:16:64",
        help="size:ways:line of each level",
    )
    add("--no-cachegrind", action="store_true", help="leave out the race with cachegrind")
    options = parser.parse_args()
    if not options.no_cachegrind and not shutil.which("valgrind"):
        parser.error("cachegrind is missing: apt-get install valgrind, or pass --no-cachegrind")
    with tempfile.TemporaryDirectory() as name:
        try:
            caches = parse_caches(options.cache)
            programs = load_suite(options.suite) if options.suite else []
            if unknown := sorted(set(options.only or []) - {one.name for one in programs}):
                parser.error(f"no program named {', '.join(unknown)}")
            chosen = (one for one in programs if not options.only or one.name in options.only)
            cases = [case_of(one, shlex.split(options.cflags)) for one in chosen]
            report(cases or list(transposed_sweeps(Path(name))), caches)
        except (SuiteError, HotloopError) as error:
            parser.error(str(error))
        if not options.no_cachegrind:
            race_cachegrind(Path(name), caches)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
