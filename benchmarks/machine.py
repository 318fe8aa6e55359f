"""Compares `hotloop machine` with likwid-bench, in turns, on the same number of cores.

Run it on an idle machine. The exit status is 1 if the median peak or memory bandwidth is more than
10% from likwid's, or if a measurement took 20 s or more. hotloop's saved result is left alone.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

TOLERANCE = 0.10
MOST_SECONDS = 20
JUDGED = ("peak", "memory")
SUFFIXES = {16: "sse", 32: "avx", 64: "avx512"}


@dataclass(frozen=True)
class Match:
    """One of hotloop's figures, and the likwid run that measures the same."""

    name: str
    ours: float
    kernel: str
    kilobytes: int
    threads: int


def run(command: list[str], **variables: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def measure() -> tuple[dict, float]:
    with tempfile.TemporaryDirectory() as cache:
        start = time.monotonic()
        output = run([sys.executable, "-m", "hotloop", "machine", "--json"], XDG_CACHE_HOME=cache)
        return json.loads(output), time.monotonic() - start


def matches(report: dict, everything: bool) -> list[Match]:
    cores, vectors = report["cores"], SUFFIXES[report["vector_bytes"]]
    fused = f"{vectors}_fma" if report["has_fma"] else vectors
    bandwidth, ceilings = report["bandwidth_gbs"], report["ceilings_gflops"]
    caches = sum(cache["size"] * cores // cache["shared_by"] for cache in report["caches"])
    far, load = max(2_000_000, 4 * caches // 1000), f"load_{vectors}"
    judged = [
        Match("peak", report["peak_gflops"], f"peakflops_{fused}", 16 * cores, cores),
        Match("memory", bandwidth["memory"], load, far, cores),
    ]
    others = [
        Match("peak, one core", ceilings["one_core"], f"peakflops_{fused}", 16, 1),
        Match("memory, one core", report["one_core_bandwidth_gbs"]["memory"], load, far, 1),
        Match("triad", report["stream_triad_gbs"], f"stream_{fused}", far, cores),
    ]
    nearer = None
    for cache in report["caches"][:3]:
        share = cache["size"] // cache["shared_by"]
        size = min(6 * nearer, nearer + share // 2) if nearer else share // 2
        others.append(
            Match(cache["name"], bandwidth[cache["name"]], load, size * cores // 1000, cores)
        )
        nearer = share
    return [match for match in judged + others * everything if match.ours is not None]


def likwid(match: Match, threads_per_core: int) -> float:
    """In GFlop/s or GB/s, with one thread on each core."""
    group = f"N:{match.kilobytes}kB:{match.threads}:1:{threads_per_core}"
    # -W lets each thread touch its own data first, as hotloop's do.
    output = run(["likwid-bench", "-t", match.kernel, "-W", group])
    unit = "MFlops/s" if match.kernel.startswith("peakflops") else "MByte/s"
    found = re.search(rf"^{unit}:\s*([\d.]+)", output, re.MULTILINE)
    if found is None:
        sys.exit(f"likwid-bench printed no {unit}:\n{output}")
    return float(found[1]) / 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, metavar="N", help="turns (default 3)")
    parser.add_argument("--all", action="store_true", help="also the caches and one core")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be positive")
    if not shutil.which("likwid-bench") or os.uname().machine != "x86_64":
        parser.error("the comparison needs x86-64 and likwid-bench: apt-get install likwid")

    ratios: dict[str, list[float]] = {}
    longest = 0.0
    print(f"{'figure':18}{'hotloop':>9}{'likwid':>9}{'ratio':>7}  likwid's kernel")
    for _ in range(options.rounds):
        report, seconds = measure()
        longest = max(longest, seconds)
        for match in matches(report, options.all):
            theirs = likwid(match, report["threads_per_core"] or 1)
            ratios.setdefault(match.name, []).append(match.ours / theirs)
            row = f"{match.name:18}{match.ours:9.1f}{theirs:9.1f}{match.ours / theirs:7.2f}"
            print(f"{row}  {match.kernel}, {match.kilobytes} kB", flush=True)
        print(*report["notes"], sep="\n")
    medians = {name: statistics.median(values) for name, values in ratios.items()}
    print("Median ratios:", ", ".join(f"{name} {ratio:.2f}" for name, ratio in medians.items()))
    print(f"`hotloop machine` took {longest:.1f} s at most.")
    agrees = all(abs(medians.get(name, 0) - 1) <= TOLERANCE for name in JUDGED)
    return int(not agrees or longest >= MOST_SECONDS)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
