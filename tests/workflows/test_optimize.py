"""`hotloop optimize` from the command line to the patch."""

import json
import math
import re
import subprocess
import sys

import pytest

from hotloop.machine.host import describe_host
from hotloop.measure.trials import Trial
from hotloop.schedule.recipe import Recipe
from hotloop.workflows.optimizing import search
from optimizing import PROGRAM, SWEEP, SWEEP_LINE

APPLIERS = [["patch", "-p1", "-i"], ["git", "apply"]]


def test_the_patch_applies_builds_everywhere_and_prints_the_same(project):
    project.write()
    expected = project.output("gcc")
    assert project.optimize().report["build_flags"] == ["-fopenmp"]
    for applier in APPLIERS:
        project.write()
        subprocess.run([*applier, project.patch], check=True)
        assert "omp parallel for" in (project.root / "main.c").read_text()
    for compiler in "gcc", "clang-19":
        assert project.output(compiler) == expected
        assert project.output(compiler, "-fopenmp", "-Wall", "-Wextra", "-Werror") == expected


def test_the_report_has_the_fields_that_scripts_rely_on(project):
    project.write()
    outcome = project.optimize("--out", "../results")
    report, loop, out = outcome.report, outcome.loop_in("sweep"), project.root / "../results"
    assert report == json.loads((out / "report.json").read_text())
    assert report["format_version"] == 1
    assert report["patch"] == "../results/hotloop.patch"
    assert [report["speedup"][name] for name in ("median", "low", "high")] == [3.0, 2.5, 3.5]
    assert report["speedup_one_thread"]["median"] == 2.0
    assert report["check"]["kind"] == "bit_for_bit"
    assert report["check"]["calls_compared"] == 40
    assert (loop["file"], loop["line"], loop["status"]) == ("main.c", SWEEP_LINE, "optimized")
    assert 0 < loop["time_share"] <= 1
    assert loop["sources"]["time_share"] == "sampled"
    assert loop["reason"]
    assert "interchange" in [rewrite["id"] for rewrite in loop["rewrites"]]
    assert report["summary"] in (out / "report.html").read_text()


@pytest.mark.slow
def test_apply_changes_the_file_and_a_second_run_keeps_the_way_back(project):
    project.write()
    expected = project.output("gcc")
    assert project.optimize("--apply").report["applied"]
    assert "/* hotloop: " in (project.root / "main.c").read_text()
    assert project.output("gcc", "-fopenmp") == expected

    project.recipes = []
    assert "earlier-1.patch" in project.optimize().report["notes"][-1]
    subprocess.run(["patch", "-R", "-p1", "-i", "hotloop-out/earlier-1.patch"], check=True)
    assert (project.root / "main.c").read_text() == PROGRAM


@pytest.mark.slow
def test_a_refused_loop_has_its_line_and_reason_and_stops_no_other(project):
    noise = "for (int k = 0; k < 1000000; k++)\n        b[k % n] = rand() % 4;"
    project.write(PROGRAM.replace("/* before */", noise))
    outcome = project.optimize()
    refused = outcome.loop_in("main")
    assert (refused["line"], refused["status"]) == (17, "refused")
    assert "Line 18" in refused["reason"]
    assert "rand" in refused["reason"]
    assert outcome.loop_in("sweep")["status"] == "optimized"


@pytest.mark.slow
def test_a_loop_in_a_header_keeps_its_encoding_and_line_ends(project):
    header, sources = "my lib/b\xe9ta.h", ["src/main.c"]
    text = f"/* \xb5m */\n{SWEEP.rstrip()}".replace("\n", "\r\n")
    original = b"\xef\xbb\xbf" + text.encode("latin-1")
    project.write(original, header)
    project.write(PROGRAM.replace(SWEEP, f'#include "../{header}"\n'), sources[0])
    expected = project.output("gcc", sources=sources)
    assert project.optimize(sources=sources).loop_in("sweep")["file"] == header
    for applier in APPLIERS:
        project.write(original, header)
        subprocess.run([*applier, project.patch], check=True)
        patched = (project.root / header).read_bytes()
        assert patched.startswith(b"\xef\xbb\xbf")
        assert b"/* \xb5m */" in patched
        assert patched.count(b"\n") == patched.count(b"\r\n") > original.count(b"\n")
    assert project.output("gcc", sources=sources) == expected


@pytest.mark.slow
def test_the_program_reads_redirected_input_and_writes_only_in_the_copy(project, monkeypatch):
    reads = 'if (scanf("%lf", b) != 1 || !fopen("in.txt", "r") || !fopen("log", "w")) return 3;'
    project.write(PROGRAM.replace("/* before */", reads))
    project.write("1.5\n", "in.txt")
    assert "--input" in project.optimize().message
    with (project.root / "in.txt").open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        assert project.optimize().report["patch"]
        assert redirected.read() == "1.5\n"


@pytest.mark.slow
def test_function_leaves_the_other_loops_alone(project):
    other = SWEEP.replace("sweep", "other")
    both = PROGRAM.replace(SWEEP, SWEEP + other)
    project.write(both.replace("sweep(n, a, b);", "sweep(n, a, b), other(n, b, a);"))
    report = project.optimize("--function", "other").report
    assert [loop["function"] for loop in report["loops"]] == ["other"]
    assert report["patch_text"].count("/* hotloop: ") == 1


def test_a_function_that_never_runs_is_said_to(project):
    project.write(PROGRAM + SWEEP.replace("static void sweep", "void unused"))
    outcome = project.optimize("--function", "unused", as_json=False)
    assert outcome.status == 0
    assert "no loop of unused() is ever reached" in outcome.out


@pytest.mark.slow
def test_a_patched_file_can_be_patched_again(project):
    project.write()
    expected = project.output("gcc")
    project.optimize("--apply")
    project.optimize("--apply")
    assert project.output("gcc", "-fopenmp", "-Wall", "-Werror") == expected


@pytest.mark.slow
def test_the_search_goes_beyond_single_steps_of_the_sizes(project, monkeypatch):
    def run_trials(program, survey, variants, *_):
        return {site: tuple(map(timed_by_sizes, group)) for site, group in variants.items()}

    def timed_by_sizes(variant):
        sizes = re.findall(r"_tile \+= (\d+)", variant.code)
        return Trial(256 / math.prod(map(int, sizes)) / 2 if len(sizes) == 2 else 1, "timed")

    project.write()
    project.recipes, project.resizes = [Recipe("keep", band_tiles=(16, 16))], True
    monkeypatch.setattr(search, "run_trials", run_trials)
    assert project.optimize().report["patch"]
    sizes = re.findall(r"_tile \+= (\d+)", project.patch.read_text())
    # Two single steps reach no further than this.
    assert math.prod(map(int, sizes)) > 4 * 16 * 16


PRODUCT = """#include <stdio.h>
double a[96][96], b[96][96], c[96][96];
int main(void) {
    for (int i = 0; i < 96; i++) b[i][i] = c[95 - i][i] = i;
    for (int t = 0; t < 40; t++) {
        b[t][0] = t;
        for (int i = 0; i < 96; i++)
            for (int j = 0; j < 96; j++)
                for (int k = 0; k < 96; k++) a[i][j] += b[i][k] * c[k][j];
        printf("%a\\n", a[t][t]);
    }
}
"""


def needs_vectors(size):
    reason = f"optional: this processor has no vectors of {size} bytes"
    return pytest.mark.skipif(describe_host().vector_bytes < size, reason=reason)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cflags", "widens"),
    [
        pytest.param("-march=skylake-avx512", True, marks=needs_vectors(64)),
        pytest.param(
            "-march=skylake-avx512 -mprefer-vector-width=256", False, marks=needs_vectors(64)
        ),
        pytest.param("-march=haswell", False, marks=needs_vectors(32)),
    ],
)
def test_register_blocks_ask_for_whole_vectors_where_the_compiler_halves_them(
    project, cflags, widens
):
    project.write(PRODUCT)
    project.recipes = [Recipe("block", (4, 24, 48, 32))]
    report = project.optimize("--cflags", f"-O2 {cflags}").report
    assert report["build_flags"] == ["-fopenmp-simd", *["-mprefer-vector-width=512"] * widens]
