import gzip
import json
from collections import defaultdict
from itertools import pairwise

import pytest

import hotloop
from hotloop.cli.app import main
from hotloop.render.replay_words import short_name
from hotloop.report import load
from hotloop.workflows.replaying import timeline
from trace_files import call, event, on_gpu, shared_trace, small_run, write_kineto


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    def command(*words):
        with pytest.raises(SystemExit) as end:
            main(["replay", *map(str, words)])
        return end.value.code, *capsys.readouterr()

    return command


def test_the_report_of_a_small_run(run, tmp_path):
    status, out, _ = run(write_kineto(tmp_path, small_run()), "--what-if", "link=2x", "--json")
    report = json.loads(out)
    times = [report[f"{name}_s"] for name in ("measured", "gpu_busy", "replayed", "predicted")]
    assert (status, times) == (0, pytest.approx([500e-6, 500e-6, 500e-6, 450e-6]))
    assert (report["sources"]["measured_s"], report["sources"]["predicted_s"]) == (
        "measured",
        "simulated",
    )
    assert [(one["count"], one["gbs"]) for one in report["copies"]] == [(1, 10)]
    assert [(one["name"], one["critical_s"]) for one in report["kernels"]] == [("scale", 400e-6)]
    assert load("hotloop-out/report.json").model_dump(mode="json") == report


def test_the_terminal_gives_the_verdict_and_keeps_names_as_text(run, tmp_path):
    _, out, _ = run(write_kineto(tmp_path, small_run("[red]\x1b[2J")), "--what-if", "kernels=2x")
    assert "With kernels=2x, the run would take 300 µs instead of 500 µs: 1.67× as fast." in out
    assert "2 × [red]\\x1b[2J" in out
    assert "Not traced The arguments of kernels" in out


def test_busy_time_is_the_union_over_gpus(tmp_path):
    events = [on_gpu("a", 0, 30, 1), on_gpu("b", 20, 20, 2, device=1), on_gpu("c", 90, 10, 3)]
    report = hotloop.replay(write_kineto(tmp_path, events), out=None)
    assert (report.gpu_busy_s, report.measured_s) == (50e-6, 100e-6)
    assert [(one.busy_s, one.span_s) for one in report.gpus] == [(40e-6, 100e-6), (20e-6, 20e-6)]
    assert [path.name for path in tmp_path.iterdir()] == ["trace.json"]


def test_a_cpu_only_trace_has_unknown_times_and_says_why(run, tmp_path):
    path = write_kineto(tmp_path, [event("cpu_op", "aten::add", 0, 40)])
    status, out, errors = run(path, "--json")
    report = json.loads(out)
    assert (status, report["measured_s"], report["gpu_busy_s"]) == (0, None, None)
    assert "CPU-only" in errors
    assert "1 × aten::add" in run(path)[1]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "name one trace"),
        (["missing.json"], "No such file"),
        (["."], "is a folder"),
        (["trace.json", "--what-if", "wings=2x"], "wings"),
        (["trace.json", "--on", "abacus"], "abacus"),
        (["trace.json", "--out", "trace.json"], "cannot write"),
        (["report.json", "--out", "."], "would replace"),
    ],
)
def test_a_wrong_call_names_its_cause(run, tmp_path, words, cause):
    write_kineto(tmp_path, small_run())
    status, out, errors = run(*words)
    assert (status, out) == (2, "")
    assert cause in errors


def test_needless_copies_reach_the_advice_and_the_buffers(tmp_path):
    lines = [{"type": "header", "format": "hotloop-trace", "format_version": 1}]
    on_host = {"type": "call", "thread": 1, "device": 0}
    block = {"op": "allocate", "address": 4096, "bytes": 64, "memory": "device"}
    lines.append(on_host | block | {"name": "cudaMalloc", "start": 0, "end": 10})
    for number, start in enumerate((1000, 51_000), 1):
        copy = {"start": start, "end": start + 50_000, "correlation": number, "stream": 7}
        ends = {"op": "copy", "source": 100, "target": 4096, "bytes": 64, "digest": "ab"}
        lines.append(on_host | copy | ends | {"name": "cudaMemcpy"})
        lines.append(copy | {"type": "copy", "device": 0, "bytes": 64, "direction": "HtoD"})
    path = tmp_path / "trace.jsonl"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    report = hotloop.replay(path)
    advice = {one.id: one for one in report.advice}["repeated_copies"]
    assert (advice.gain_s, advice.at_most, advice.first_at_s) == (
        pytest.approx(50e-6),
        False,
        (50e-6,),
    )
    buffers = {one.address: one for one in report.buffers}
    assert (buffers["0x1000"].copied_in_bytes, buffers["0x1000"].needless_bytes) == (128, 64)
    assert (buffers["0x64"].copied_out_bytes, buffers["0x64"].sources["bytes"]) == (
        128,
        "estimated",
    )


def test_perfetto_gets_both_schedules_with_arrows_and_no_overlap(tmp_path):
    events = [*small_run('a "b"'), on_gpu("early", 500, 20, 9)]
    report = hotloop.replay(write_kineto(tmp_path, events), what_if=["link=2x"], out=tmp_path)
    with gzip.open(report.perfetto) as file:
        exported = json.load(file)["traceEvents"]
    names = {one["pid"]: one["args"]["name"] for one in exported if one["name"] == "process_name"}
    slices = [one for one in exported if one["ph"] == "X"]
    kernels = [(names[one["pid"]], one["ts"]) for one in slices if one["name"] == 'a "b"']
    assert kernels == [
        *(("Recorded: GPU 0", start) for start in (110, 310)),
        *(("Predicted: GPU 0", start) for start in (60, 260)),
    ]
    sent, taken = (
        [one["bind_id"] for one in slices if end in one] for end in ("flow_out", "flow_in")
    )
    assert (len(set(sent)), sorted(sent)) == (6, sorted(taken))
    rows = defaultdict(list)
    for one in slices:
        rows[one["tid"]].append((one["ts"], one["ts"] + one["dur"]))
    assert all(a[1] <= b[0] for row in rows.values() for a, b in pairwise(row))


def test_a_crowded_timeline_joins_short_events_and_loses_none(tmp_path, monkeypatch):
    monkeypatch.setattr(timeline, "MOST_BOXES", 60)
    events = [call("cudaLaunchKernel", 10 * n, 5, n) for n in range(300)]
    events += [on_gpu("short", 10 * n + 6, 2, n) for n in range(299)]
    drawn = hotloop.replay(
        write_kineto(tmp_path, [*events, on_gpu("long", 2996, 900, 299)])
    ).timeline
    assert sum(len(lane.starts) for one in drawn.schedules for lane in one.lanes) <= 60
    stream = drawn.schedules[0].lanes[-1]
    assert (sum(stream.counts), stream.lengths[-1], drawn.names[stream.names[-1]]) == (
        300,
        900,
        "long",
    )
    assert stream.busy[0] == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("ampere_sgemm_128x64_nn", "ampere_sgemm_128x64_nn"),
        ("scale(float*, int)", "scale"),
        ("void a::(anonymous namespace)::sum<4, b::c<int>>(b::c<int>)", "sum"),
        ("void at::each<4, at::MulFunctor<float>>(int)", "each<MulFunctor>"),
        (
            "void cutlass::Kernel2<cutlass_80_gemm>(cutlass_80_gemm::Params)",
            "Kernel2<cutlass_80_gemm>",
        ),
        ("(", "("),
    ],
)
def test_short_names(name, short):
    assert short_name(name) == short


def test_a_real_trace_of_two_gpus():
    report = hotloop.replay(shared_trace("nsys_h100_2gpu.sqlite"), out=None)
    assert [one.busy_s for one in report.gpus] == [0.962890247, 0.962810705]
    uploads = [one for one in report.copies if one.direction == "host to device"]
    assert sum(one.bytes for one in uploads) == 50_950_507_584


def test_a_sheet_describes_the_gpu_that_recorded_the_trace(tmp_path):
    sheet = tmp_path / "Our GPU.toml"
    sheet.write_text('nodes = [{ ids = "gpu0", memory_gbs = 1675 }]')
    trace = tmp_path / "trace.json"
    kernel = {"ph": "X", "cat": "kernel", "name": "axpy", "ts": 0, "dur": 402}
    trace.write_text(json.dumps([kernel]))
    report = hotloop.replay(trace, on="h100", what_if=[f"recorded-on={sheet}"], progress=None)
    assert report.predicted_s == pytest.approx(202e-6)


def test_a_trace_whose_events_are_all_wrong_is_not_called_empty(tmp_path):
    trace = tmp_path / "trace.json"
    trace.write_text(json.dumps([{"ph": "X", "cat": "kernel", "name": "k", "ts": 0, "dur": -1}]))
    with pytest.raises(hotloop.InputError, match="none of its events can be read"):
        hotloop.replay(trace)


def test_the_headline_says_when_the_replay_is_far_off(run, tmp_path):
    events = [call("cudaLaunchKernel", 0, 5, 1), call("cudaLaunchKernel", 10, 5, 2)]
    events += [on_gpu("k", 10, 100, 1), on_gpu("k", 5000, 100, 2)]
    _, out, _ = run(write_kineto(tmp_path, events), "--what-if", "kernels=2x")
    assert "as fast. That holds only for the replay" in " ".join(out.split())
