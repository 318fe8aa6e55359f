import json
import re
from dataclasses import replace
from html.parser import HTMLParser
from itertools import combinations
from pathlib import Path

import pytest
from typer.testing import CliRunner

from hotloop import describe_machine
from hotloop.cli.subcommand import application_of
from hotloop.errors import InputError
from hotloop.machine.system.known import known_names
from hotloop.measure import links
from hotloop.render.page import render_page
from hotloop.render.system.drawing import HEIGHT, WIDTH, draw_system
from hotloop.workflows import machine as workflow
from hotloop.workflows.machine import machine_for, system_for
from system_files import NVBANDWIDTH_TEXT, gpu_server, scope_json, scope_rows, ways, wires

OWN = """\
{"format": "hotloop-links", "format_version": 1}
{"gpu": 0, "name": "Tesla V100-SXM2-16GB", "pci_address": "0000:04:00.0", "copy_engines": 4}
{"source": "host", "target": "gpu0", "placement": "unified_preferred", "bytes": 4194304, "seconds": 1e-3}
{"latency": "launch", "source": "host", "target": "gpu0", "seconds": 3e-6}
"""  # noqa: E501
FILES = {
    "node.xml": gpu_server(2),
    "nvb.txt": NVBANDWIDTH_TEXT,
    "scope.json": scope_json(scope_rows("Comm_hipMemcpyAsync_PinnedToGPU/0/0")),
    "links.jsonl": OWN,
    "cpu.toml": "cores = 4\nghz = 2\nflops_per_cycle = 8\n[memory]\nbandwidth_gbs = 50\n",
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)


def joined(*names):
    return describe_machine(names).system.to_system()


def run(*arguments):
    return CliRunner().invoke(application_of("machine"), arguments)


@pytest.mark.parametrize("names", [("node.xml", "nvb.txt"), ("nvb.txt", "node.xml")])
def test_measurements_find_their_gpus_by_address(names):
    system = joined(*names)
    rates = {t.target: t.curve.peak_gbs for t in system.transfers if t.source == "host"}
    assert rates == pytest.approx({"gpu2": 6.5, "gpu1": 6.25})
    assert system.gpus[0].gpu.peak_gflops["fp64"] == 7800
    assert not wires(system, "unknown")


def test_our_own_benchmark_adds_copy_engines_and_the_cost_of_a_launch():
    system = joined("node.xml", "links.jsonl")
    assert (system.gpus[1].gpu.copy_engines, system.gpus[1].gpu.launch_s) == (4, 3e-6)
    assert ways(system) == {("host", "gpu1", "unified_preferred", "")}


def test_a_users_measurement_replaces_the_shipped_curve():
    system = joined("scope.json", "frontier")
    (pinned,) = (t for t in system.transfers if (t.target, t.placement) == ("gpu0", "pinned"))
    assert pinned.citation == "scope.json"


@pytest.mark.parametrize("names", [list(FILES), ["nvb.txt"], ["scope.json"], ["frontier"]])
def test_a_saved_system_comes_back_whole(names):
    saved = describe_machine(names, out="saved.json")
    assert describe_machine("saved.json") == saved


def test_a_data_sheet_gives_a_topology_its_roofs():
    with pytest.raises(InputError, match="has no roofs"):
        machine_for(Path("node.xml"))
    describe_machine(["node.xml", "cpu.toml"], out="saved.json")
    machine = machine_for(Path("saved.json"))
    assert (machine.peak_gflops, len(machine.system.gpus)) == (64, 3)


@pytest.mark.parametrize("name", ["node.xml", "nvb.txt", "scope.json", "links.jsonl"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same(name, encoding):
    expected = describe_machine(name)
    Path(name).write_bytes(FILES[name].replace("\n", "\r\n").encode(encoding))
    assert describe_machine(name) == expected


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["node.xml", "h100"], "two of them describe the topology"),
        (["dgx-h100", "nvb.txt"], "gpu0 is both NVIDIA H100 SXM5 and Tesla V100"),
        (["v100", "nvb.txt"], "gpu1 was measured, but .* has no such GPU"),
        (["h10"], "Did you mean h100"),
    ],
)
def test_what_does_not_fit_together_is_refused(names, cause):
    with pytest.raises(InputError, match=cause):
        describe_machine(names)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("GPU0 GPU1\n X NV4\n", "it is not a saved machine, a data sheet, hwloc XML"),
        ("\x1f\x8b\0\0", "unpack it"),
        (OWN.replace('"format_version": 1', '"format_version": 2'), "format version 2"),
        ('{"traceEvents": []}', "is a trace, not a machine"),
        (OWN.replace("unified_preferred", "far"), "line 3: placement"),
        (NVBANDWIDTH_TEXT.replace(":03:", ":07:"), "0000:07:00.0 is in only one"),
        ('nodes = [{ids = "gpu0-999"}, {ids = "cpu0-999"}, {ids = "disk0-999"}]', "at most 2048"),
    ],
    ids=range(7),
)
def test_a_bad_file_ends_with_its_cause(text, cause):
    Path("bad.txt").write_text(text)
    result = run("--from", "node.xml", "--from", "bad.txt")
    assert result.exit_code == 2
    assert cause in " ".join(result.stderr.split())


def test_a_saved_curve_that_was_edited_wrongly_is_refused():
    document = describe_machine("scope.json").model_dump(mode="json")
    document["system"]["transfers"][0]["sizes"].reverse()
    Path("saved.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="sizes must rise"):
        system_for("saved.json")


@pytest.mark.parametrize("fails", [False, True])
def test_measuring_adds_the_links_or_says_why_not(monkeypatch, tmp_path, fails):
    def measure_links(progress):
        if fails:
            raise InputError("cuda.h is missing")
        return OWN

    machine = replace(machine_for(Path("cpu.toml")), system=system_for("node.xml"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(workflow, "measure_machine", lambda *_: machine)
    monkeypatch.setattr(links, "has_driver", lambda: True)
    monkeypatch.setattr(links, "measure_links", measure_links)
    system = describe_machine().system
    assert len(system.transfers) == (not fails)
    assert any("cuda.h is missing" in note for note in system.notes) == fails


def test_the_terminal_tells_like_things_once():
    output = " ".join(run("--from", "node.xml", "--from", "nvb.txt").stdout.split())
    assert "gpu0-2: Tesla V100-SXM2-16GB, 16 GiB, 80 multiprocessors" in output
    assert "75 GB/s each way: gpu1 to gpu2" in output
    assert "host gpu1-2 pinned 6.25–6.5 unknown unknown measured" in output


@pytest.mark.parametrize("name", [*FILES, "8xmi300x", *known_names()[-4:]])
def test_the_drawing_has_every_part_in_a_place_of_its_own(name):
    system = system_for(name)
    if (drawing := draw_system(system)) is None:
        assert not system.nodes
        return
    assert (len(drawing.boxes), len(drawing.wires)) == (len(system.nodes), len(system.links))
    places = [box.at for box in drawing.boxes]
    assert all(0 < x < drawing.width and 0 < y < drawing.height for x, y in places)
    for (x1, y1), (x2, y2) in combinations(places, 2):
        assert abs(x1 - x2) >= WIDTH or abs(y1 - y2) >= HEIGHT


def test_many_disks_share_a_box():
    nodes = 'nodes = [{ ids = "cpu0" }, { ids = "disk0-15" }]'
    Path("disks.toml").write_text(
        f'{nodes}\nlinks = [{{kind = "pcie", between = ["cpu0 disk0-15"]}}]'
    )
    boxes = draw_system(system_for("disks.toml")).boxes
    assert [(box.label, box.caption) for box in boxes] == [("cpu0", ""), ("disk0", "+15 more")]


def test_names_in_a_topology_stay_text_in_the_page():
    Path("node.xml").write_text(gpu_server(2).replace("Tesla", "&lt;marquee&gt;"))
    assert run("--from", "node.xml", "--from", "scope.json", "--page", "node.html").exit_code == 0
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.feed(Path("node.html").read_text())
    assert "marquee" not in tags
    assert tags.count("polyline") == 1


def test_a_data_sheets_page_has_its_roofline():
    assert re.search(r'<svg class="roofline"', render_page(describe_machine("cpu.toml")))
