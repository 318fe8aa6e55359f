"""Compares hotloop's patches with the best that gcc and Polly make of the same programs.

Without --suite, the programs are those in benchmarks/programs/. A suite file lists others:

    [[program]]
    name = "solver"
    folder = "solver"                # relative to the suite file; it is copied, never changed
    sources = ["main.c", "solve.c"]
    cflags = "-Iinclude -DLARGE"     # optional; added to -O3 -march=native
    function = "solve"
    arguments = ["500"]              # optional

A program prints its function's seconds as its first line. Whatever follows is its result, which
the patched build must reproduce. The exit status is 1 if hotloop or one of its patches failed.
"""

import argparse
import shutil
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path

from contest import CLANG, PEERS, THREADS, Contender, Result, compare
from suite import SuiteError, load_suite, own_programs

COLUMNS = [*PEERS, "hotloop", "1 thread", "vs gcc", "vs best", "1 vs 1", "+lines", "took s", "MB"]

LEGEND = f"""
Times are the function's median seconds. polly-par and hotloop run on {THREADS} threads.
vs best: gain over the fastest peer. 1 vs 1: on one thread, over the fastest one-thread peer.
took s, MB: wall time of `hotloop optimize`, and peak memory of its own process.
* over 3x slower than the best peer, so not run again. Without a patch, hotloop has gcc's time."""


def time_cell(contender: Contender) -> str:
    if contender.seconds is None:
        return contender.failure
    return f"{contender.seconds:.4f}{'*' if contender.outclassed else ''}"


def gain_cell(gain: float | None) -> str:
    return "unknown" if gain is None else f"{gain:.2f}x"


def cells(result: Result) -> list[str]:
    return [
        *map(time_cell, [*result.peers.values(), result.patched, result.patched_one_thread]),
        *map(gain_cell, result.gains),
        str(result.optimization.added_lines or "no patch"),
        f"{result.optimization.seconds:.0f}",
        f"{result.optimization.peak_mb:.0f}",
    ]


def mean_cells(results: Sequence[Result]) -> list[str]:
    """A mean over only the programs that worked would flatter, so one unknown spoils it."""
    columns = zip(*(result.gains for result in results), strict=True)
    means = [None if None in gains else statistics.geometric_mean(gains) for gains in columns]
    return [""] * COLUMNS.index("vs gcc") + [gain_cell(mean) for mean in means]


def print_row(name: str, row: Sequence[str]) -> None:
    padded = [
        cell.rjust(max(len(title), 8 if title not in COLUMNS[-2:] else 4))
        for title, cell in zip(COLUMNS, row, strict=False)
    ]
    print(name.ljust(14), *padded, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--suite", type=Path, metavar="FILE.toml", help="compare the programs listed there")
    add("--only", action="append", metavar="NAME", help="only this program; may be repeated")
    add("--repeats", type=int, default=3, metavar="N", help="runs of each build (default 3)")
    add("--limit", type=float, default=60, metavar="SECONDS", help="per build or run (default 60)")
    add("--keep", type=Path, metavar="DIR", help="keep each patch and report in DIR/NAME")
    options = parser.parse_args()
    if options.repeats < 1 or options.limit <= 0:
        parser.error("--repeats and --limit must be positive")
    if missing := [tool for tool in ("gcc", CLANG, "patch") if not shutil.which(tool)]:
        parser.error(f"the comparison needs these tools: apt-get install {' '.join(missing)}")
    try:
        programs = load_suite(options.suite) if options.suite else own_programs()
    except SuiteError as error:
        parser.error(str(error))
    names = [program.name for program in programs]
    if unknown := sorted(set(options.only or []) - set(names)):
        parser.error(f"no program named {', '.join(unknown)}; there are {', '.join(names)}")

    print_row("program", COLUMNS)
    results = []
    for program in programs:
        if program.name in (options.only or names):
            result = compare(program, options.repeats, options.limit, options.keep)
            results.append(result)
            print_row(program.name, cells(result))
            if result.problem:
                print(f"  {result.problem}", flush=True)
    print_row("geometric mean", mean_cells(results))
    print(LEGEND)
    return int(any(result.problem for result in results))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
