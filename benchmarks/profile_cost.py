"""What `hotloop profile` costs: its sampler, the whole command, and its memory.

Run it on an idle machine. The exit status is 1 if sampling costs 5% or more, if the command takes
more than three runs of the program besides its builds, or if its memory grows with the run time.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hotloop import profile
from hotloop.measure.building import Builder
from hotloop.measure.counters import HARDWARE_EVENTS
from hotloop.measure.program import Program
from hotloop.measure.sampling import sample
from hotloop.workflows.common.request import make_target
from hotloop.workflows.machine import machine_for

MOST_SAMPLING, MOST_RUNS, MOST_GROWTH = 0.05, 3, 1.1
OWN = Path(__file__).parent / "profiled"
STEPS = {"stencil.c": 1500, "sparse.cpp": 1500, "particles.f90": 250}
"""The argument for a run of several seconds."""


def plain_and_sampled(program: dict, rounds: int) -> tuple[float, float]:
    """A plain run's seconds, and the median of what sampling adds to the run before it."""
    words = (program.get("files", []), program.get("arguments", []), None, b"", 600)
    with Program(make_target(*words, program.get("build"), program.get("run"))) as built:
        executable, pairs = built.build(), []
        threads = {"OMP_NUM_THREADS": str(built.default_threads or len(os.sched_getaffinity(0)))}
        for _ in range(rounds):
            plain = built.run(executable, threads).wall_s
            sampled = sample(built, executable, threads, HARDWARE_EVENTS, settles_clock=False)
            pairs.append((plain, sampled.wall_s / plain - 1))
    return statistics.median(one for one, _ in pairs), statistics.median(one for _, one in pairs)


def profile_here(program: dict) -> None:
    """In a process of its own, so that the peak of memory is this profile's."""
    spent = {"builds_s": 0.0, "runs_s": 0.0}

    def timed(owner: type, name: str, key: str) -> None:
        inner = getattr(owner, name)

        def outer(*arguments, **named):
            start = time.monotonic()
            try:
                return inner(*arguments, **named)
            finally:
                spent[key] += time.monotonic() - start

        setattr(owner, name, outer)

    timed(Builder, "build", "builds_s")
    timed(Program, "__init__", "builds_s")
    timed(Program, "diagnostics", "builds_s")
    timed(Program, "run", "runs_s")
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as out:
        profile(**program, out=out)
    mebibytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps({**spent, "whole_s": time.monotonic() - start, "mebibytes": mebibytes}))


def profiled(program: dict) -> dict:
    command = [sys.executable, Path(__file__).absolute(), "--child", json.dumps(program)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def judge(name: str, program: dict, longer: dict | None, rounds: int) -> bool:
    plain_s, sampling = plain_and_sampled(program, rounds)
    cost = profiled(program)
    runs = (cost["whole_s"] - cost["builds_s"]) / plain_s
    later = profiled(longer)["mebibytes"] if longer else cost["mebibytes"]
    print(
        f"{name}: a run takes {plain_s:.2f} s; sampling adds {sampling:.1%}; profile takes "
        f"{runs:.2f} runs ({cost['runs_s'] / plain_s:.2f} in the program) and "
        f"{cost['builds_s']:.1f} s of builds; {cost['mebibytes']:.0f} MiB"
        + (f", and {later:.0f} MiB for four times the steps" if longer else ""),
        flush=True,
    )
    is_flat = later <= MOST_GROWTH * cost["mebibytes"]
    return sampling < MOST_SAMPLING and runs <= MOST_RUNS and is_flat


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", help="with --run: the project in the current folder instead")
    parser.add_argument("--run")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--child", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        profile_here(json.loads(options.child))
        return 0
    machine_for(None)
    if options.run:
        program = {"build": options.build, "run": options.run}
        return int(not judge(options.run, program, None, options.rounds))
    os.chdir(OWN)
    verdicts = []
    for name, steps in STEPS.items():
        usual, longer = ({"files": [name], "arguments": [str(n)]} for n in (steps, 4 * steps))
        verdicts.append(judge(name, usual, longer, options.rounds))
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
