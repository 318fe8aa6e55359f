"""`hotloop machine`, its files and its cache. A stand-in measures, except in the slow test."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from unittest.mock import Mock

import pytest

import hotloop
from hotloop import InputError
from hotloop.cli.app import main
from hotloop.machine.topology import describe_topology
from hotloop.workflows import machine as workflow
from hotloop.workflows.machine import machine_for, saved_machine
from sample_machines import QUAD

SHEET = "# Café\ncores = 12\nghz = 3.07\nflops_per_cycle = 4\n[memory]\nbandwidth_gbs = 64\n"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def measure(monkeypatch):
    monkeypatch.setattr(workflow, "measure_machine", mock := Mock(return_value=QUAD))
    return mock


@pytest.fixture
def run(capsys):
    def run(*words):
        with pytest.raises(SystemExit) as ended:
            main(["machine", *words])
        return ended.value.code, *capsys.readouterr()

    return run


def test_json_has_the_promised_fields_and_their_sources(run, measure):
    status, out, err = run("--json")
    report = json.loads(out)
    assert (status, report["format_version"], report["peak_gflops"]) == (0, 1, 160)
    assert report["sources"]["peak_gflops"] == "measured"
    sources = dict.fromkeys(QUAD.bandwidth_gbs, "measured")
    assert report["bandwidth_gbs"] == {**QUAD.bandwidth_gbs, "sources": sources}
    assert "Measuring" in err


def test_a_data_sheet_gives_formulas_and_nulls_and_is_not_cached(run, measure, home):
    (home / "sheet.toml").write_text(SHEET, encoding="utf-8")
    report = json.loads(run("--from", "sheet.toml", "--json", "--out", "saved.json")[1])
    assert report["sources"] == {"clock_ghz": "formula", "peak_gflops": "formula"}
    unknown = dict.fromkeys(["L1", "L2", "L3"])
    assert report["bandwidth_gbs"] == {**unknown, "memory": 64, "sources": {"memory": "formula"}}
    assert json.loads(run("--from", "saved.json", "--json")[1]) == report
    assert (measure.called, saved_machine()) == (False, None)


def test_a_saved_machine_comes_back_whole(run, measure, home):
    status, out, _ = run("--out", "my nœud/quad", "--plot", "roof.svg")
    assert (status, machine_for(home / "my nœud/quad")) == (0, QUAD)
    assert "Roofline" in out
    assert b"<svg" in (home / "roof.svg").read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1", "utf-16"])
def test_a_data_sheet_as_editors_save_it(home, encoding):
    (home / "sheet.txt").write_bytes(SHEET.replace("\n", "\r\n").rstrip().encode(encoding))
    assert machine_for(home / "sheet.txt").peak_gflops == 147.36


def test_others_measure_at_first_need_and_the_command_always(measure):
    assert saved_machine() is None
    assert machine_for(None) == machine_for(None) == saved_machine() == QUAD
    assert measure.call_count == 1
    measure.return_value = replace(QUAD, peak_gflops=170)
    assert hotloop.describe_machine().peak_gflops == machine_for(None).peak_gflops == 170


def test_commands_that_start_together_measure_once(measure):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(machine_for, [None] * 4)) == [QUAD] * 4
    assert measure.call_count == 1


def test_another_host_or_affinity_has_a_result_of_its_own(measure, monkeypatch):
    machine_for(None)
    with monkeypatch.context() as patch:
        patch.setattr("platform.node", lambda: "another-node")
        assert saved_machine() is None
    with monkeypatch.context() as patch:
        patch.setattr(
            workflow, "describe_topology", lambda: replace(describe_topology(), cpus=(999,))
        )
        assert saved_machine() is None
    assert saved_machine() == QUAD


@pytest.mark.parametrize("damage", [lambda text: text[:90], lambda text: text.replace("2024-", "")])
def test_a_damaged_cache_is_replaced(measure, home, damage):
    machine_for(None)
    (kept,) = home.glob("cache/hotloop/machines/*.json")
    kept.write_text(damage(kept.read_text()))
    assert saved_machine() is None
    assert machine_for(None) == saved_machine() == QUAD


def test_a_cache_that_cannot_be_written_costs_only_a_note(measure, home):
    (home / "cache").write_text("a file in the folder's place")
    machine = machine_for(None)
    assert machine.peak_gflops == 160
    assert "not kept" in machine.notes[0]


def test_a_disturbed_result_is_kept_only_for_a_while(measure):
    measure.return_value = replace(QUAD, disturbed=True)
    machine_for(None)
    assert saved_machine() is None
    measure.return_value = replace(QUAD, disturbed=True, measured_at=datetime.now(UTC).isoformat())
    assert machine_for(None) == saved_machine()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"peak_gflops": 0}, "peak_gflops"),
        ({"cores": True}, "cores"),
        ({"bandwidth_gbs": {"memory": -1}}, "bandwidth_gbs.memory"),
        ({"caches": [{"name": "L1", "size": 32, "ways": 8, "line": 64}]}, "too few"),
        ({"format_version": 99}, "upgrade hotloop"),
        ({"command": "doctor", "ready": True, "tools": []}, "not a machine"),
    ],
)
def test_a_saved_file_with_a_bad_value_names_it(measure, home, change, cause):
    hotloop.describe_machine(out="saved.json")
    saved = home / "saved.json"
    saved.write_text(json.dumps(json.loads(saved.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        machine_for(saved)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--from absent.toml", "cannot read absent.toml: No such file"),
        ("--from empty.toml", "empty.toml is empty"),
        ("--from .", "Is a directory"),
        (
            "--from wrong.toml",
            "data sheet wrong.toml: the key core is unknown: did you mean cores?",
        ),
        ("--from wrong.toml --out wrong.toml", "the file that is being read"),
        ("--out .", "it is a folder"),
        ("--plot roof.gif", "must end in .svg"),
    ],
)
def test_a_wrong_call_is_refused_before_measuring(run, measure, home, words, cause):
    (home / "empty.toml").touch()
    (home / "wrong.toml").write_text("core = 1")
    status, out, err = run(*words.split())
    assert (status, out, measure.called) == (2, "", False)
    assert cause in err


@pytest.mark.slow
def test_this_machine_is_really_measured(run):
    status, out, _ = run("--json")
    report = json.loads(out)
    assert (status, report["cores"]) == (0, describe_topology().host.cores)
    assert report["sources"]["peak_gflops"] == "measured"
    assert report["bandwidth_gbs"]["sources"]["memory"] == "measured"
    assert saved_machine().peak_gflops == report["peak_gflops"]
