"""Runs `hotloop optimize` with a fixed schedule and fixed timings.

Building, sampling, checking and patching are real, so no result depends on the machine's speed.
"""

import json
import re
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

from hotloop.cli.app import main
from hotloop.measure import sampling
from hotloop.measure.timing import Comparison, Gain
from hotloop.measure.trials import Trial
from hotloop.schedule.recipe import Recipe
from hotloop.schedule.sizes import Sizes
from hotloop.workflows.optimizing import allocations, finals, search
from hotloop.workflows.optimizing.layouts import run as layouts

SWEEP = """\
static void sweep(int n, double *a, const double *b)
{
    for (int j = 1; j < n - 1; j++)
        for (int i = 1; i < n; i++)
            a[i * n + j] = 0.5 * a[i * n + j] + b[i * n + j];
}
"""
PROGRAM = f"""\
#include <stdio.h>
#include <stdlib.h>

{SWEEP}
int main(int argc, char **argv)
{{
    int n = argc > 1 ? atoi(argv[1]) : 256;
    double *a = calloc((size_t)(n * n), sizeof *a), *b = calloc((size_t)(n * n), sizeof *b);
    for (int k = 0; k < n * n; k += 7)
        b[k] = k % 17 * 0.25;
    /* before */
    for (int t = 0; t < 40; t++)
        sweep(n, a, b);
    printf("%a %a\\n", a[n + 3], a[n * n / 2 + 4]);
    /* after */
    return 0;
}}
"""
SWEEP_LINE = 6
CLEAR_GAIN = Gain(3.0, 2.5, 3.5)
NO_GAIN = Gain(1.0, 0.9, 1.1)


def timed(speedup, one_thread=None):
    return Comparison(speedup, one_thread, 0.3, 0.3 / speedup.median, 5, False)


def _is_nest(site):
    """Loops that all start in one column are neighbours."""
    indent = site.file.text(0, site.span.start).rpartition("\n")[2]
    lines = (indent + site.text).splitlines()
    loops = (loop for line in lines for loop in re.finditer(r"(?i)for \(|^ *do ", line))
    return len({loop.end() for loop in loops}) > 1


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def report(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def loop_in(self, function):
        return next(loop for loop in self.report["loops"] if loop["function"] == function)

    @property
    def message(self):
        """What follows the lines of progress."""
        assert self.err.count("hotloop: ") == 1, self.err
        assert "Traceback" not in self.err
        return self.err.partition("hotloop: ")[2]


class Project:
    """A user's folder. Each nest is offered `recipes`, and an earlier one is always faster."""

    def __init__(self, folder, monkeypatch, capsys):
        self.root, self._scratch, self._capsys = folder / "project", folder / "tmp", capsys
        self.recipes = [Recipe("reorder", threads=True), Recipe("reorder")]
        self.resizes = False
        self.timings = [timed(CLEAR_GAIN, Gain(2.0, 1.5, 2.5))]
        self.root.mkdir()
        self._scratch.mkdir()
        monkeypatch.chdir(self.root)
        monkeypatch.delenv("CC", raising=False)
        monkeypatch.setattr(tempfile, "tempdir", str(self._scratch))
        # Threads that spin take whole time slices on a busy machine.
        monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
        monkeypatch.setattr(sampling, "WANTED_SAMPLES", 60)
        monkeypatch.setattr(sampling, "RERUN_FOR_S", 30)
        monkeypatch.setattr(search, "first_recipes", self._first_recipes)
        monkeypatch.setattr(search, "neighbours", lambda *_: [])
        monkeypatch.setattr(search, "Sizes", self._sizes)
        monkeypatch.setattr(search, "run_trials", self._run_trials)
        monkeypatch.setattr(finals, "compare_speed", lambda *_: self._next_timing())
        # A few page faults get a change of the heap tried, and noise could let that win.
        for step in allocations, layouts:
            monkeypatch.setattr(step, "compare_speed", lambda *_: timed(NO_GAIN))
        self._ratios = {}

    def _first_recipes(self, model, host, threads, reassociate):
        return [recipe for recipe in self.recipes if threads or not recipe.threads]

    def _sizes(self, *arguments):
        return Sizes(*arguments) if self.resizes else SimpleNamespace(next_recipes=lambda _: [])

    def _run_trials(self, program, survey, variants, *_):
        return {
            site: tuple(self._trial(site, variant) for variant in group)
            for site, group in variants.items()
        }

    def _trial(self, site, variant):
        """Only nests gain, so a stray sample in a single loop never changes the winner."""
        ratios = self._ratios.setdefault(site, {})
        ratio = ratios.setdefault(variant, 0.2 * 1.5 ** len(ratios))
        return Trial(ratio if _is_nest(site) else 1.0, "timed")

    def _next_timing(self):
        return self.timings.pop(0) if len(self.timings) > 1 else self.timings[0]

    def write(self, contents=PROGRAM, name="main.c"):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)

    def files(self):
        paths = (path for path in self.root.rglob("*") if "hotloop-out" not in path.parts)
        return {path: path.read_bytes() for path in paths if path.is_file()}

    def optimize(self, *words, sources=("main.c",), as_json=True):
        """Also holds every run to leaving nothing behind, and the user's files alone."""
        before = self.files()
        # The budget is never spent, since no candidate is really timed.
        options = ["--threads", "2", "--budget", "1000", *["--json"] * as_json]
        handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            with pytest.raises(SystemExit) as ended:
                main(["optimize", *sources, *options, *words])
        finally:
            signal.signal(signal.SIGINT, handler)
        # One that was killed as it started may take a moment to go.
        deadline = time.monotonic() + 5
        while self.processes():
            assert time.monotonic() < deadline, "a process was left behind"
        assert not list(self._scratch.iterdir())
        if ended.value.code or "--apply" not in words:
            assert self.files() == before
        return Outcome(ended.value.code, *self._capsys.readouterr())

    def processes(self):
        """The ids of those that run in a scratch copy."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):  # `glob` itself would raise if it looked into one that ends.
                if (process / "cwd").readlink().is_relative_to(self._scratch):
                    found.append(process.name)
        return found

    @property
    def patch(self):
        return self.root / "hotloop-out" / "hotloop.patch"

    def output(self, *command, sources=("main.c",)):
        program = self.root.parent / "program"
        subprocess.run([*command, "-O2", *sources, "-o", program], check=True)
        return subprocess.run([program], capture_output=True, check=True).stdout
