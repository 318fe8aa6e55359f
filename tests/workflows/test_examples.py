"""Each project in examples/ goes through `optimize`, and prints the same with the patch."""

import pytest

import hotloop
from hotloop.measure import sampling
from hotloop.measure.trials import Trial
from hotloop.schedule.recipe import Recipe
from hotloop.workflows.optimizing import search
from projects import CMAKE, allow_mpi, copy_example, shell


def all_faster(program, survey, variants, *_, **__):
    return {site: tuple(Trial(0.3, "timed") for _ in group) for site, group in variants.items()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "build", "run", "hot_file", "ranks"),
    [
        ("ocean", "make", "./ocean 10", "physics/mixing.f90", 1),
        ("relax", CMAKE, "build/relax 600 30", "src/solver.cpp", 1),
        ("wave", "make", "mpirun -np 2 ./wave 600 60", "strip.c", 2),
    ],
)
def test_an_example(project, monkeypatch, name, build, run, hot_file, ranks):
    allow_mpi(monkeypatch)
    monkeypatch.setattr(sampling, "WANTED_SAMPLES", 200)
    monkeypatch.setattr(search, "run_trials", all_faster)
    project.recipes = [Recipe("reorder")]
    copy_example(name, project.root)
    before = shell(project.root, f"({build}) > /dev/null && {run}")

    report = hotloop.optimize(build=build, run=run, budget=1000, apply=True)

    assert report.outcome == "patched", report.summary
    assert (report.target.build, report.target.run, report.target.ranks) == (build, run, ranks)
    assert (report.loops[0].file, report.loops[0].status) == (hot_file, "optimized")
    assert f"+++ b/{hot_file}" in project.patch.read_text()
    after = shell(project.root, f"({build}) > /dev/null && {run}")
    # The compiler may contract the rewritten loops differently.
    assert float(after.split()[-1]) == pytest.approx(float(before.split()[-1]), rel=1e-12)
