"""The command line, with a stand-in for the workflow behind it."""

import io
import json
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import ANY, Mock

import pytest

import hotloop
from hotloop import InputError, ProgramError
from hotloop.cli.app import main
from sample_reports import PATCHED


@pytest.fixture
def workflow(monkeypatch):
    def optimize(*_, progress, **__):
        progress("Building [main]")
        return PATCHED

    mock = Mock(side_effect=optimize)
    monkeypatch.setitem(sys.modules, "hotloop.workflows.optimize", SimpleNamespace(optimize=mock))
    return mock


@pytest.fixture
def run(capsys):
    def run(*words):
        with pytest.raises(SystemExit) as ended:
            main(words)
        return ended.value.code, *capsys.readouterr()

    return run


def test_options_and_program_arguments_reach_the_workflow(run, workflow):
    options = "--function f --threads 3 --budget 5 --timeout 9 --reassociate --apply --out o"
    status, out, _ = run(
        "optimize", "a.c", "--cflags", "-O2 -g", "b.c", *options.split(), "--", "--help", "--", ""
    )
    assert status == 0
    assert "o/report.html" in out
    workflow.assert_called_once_with(
        files=["a.c", "b.c"],
        arguments=["--help", "--", ""],
        build=None,
        run=None,
        cflags="-O2 -g",
        function="f",
        threads=3,
        budget=5,
        timeout=9,
        stdin=b"",
        reassociate=True,
        plugins=[],
        machine=None,
        apply=True,
        out="o",
        progress=ANY,
    )


def test_a_projects_commands_reach_the_workflow(run, workflow):
    assert run("optimize", "--build", "make -j", "--run", "./app -s 4 > log")[0] == 0
    call = workflow.call_args
    assert (call.kwargs["files"], call.kwargs["arguments"]) == ([], [])
    assert (call.kwargs["build"], call.kwargs["run"]) == ("make -j", "./app -s 4 > log")


def test_json_is_alone_on_standard_output(run, workflow):
    status, out, err = run("optimize", "a.c", "--json")
    assert (status, json.loads(out)["speedup"]["median"], err) == (0, 2.61, "Building [main]\n")


def test_input_is_passed_on_as_bytes(run, workflow, tmp_path, monkeypatch):
    (tmp_path / "in").write_bytes(b"\xff\r\n")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"piped")))
    run("optimize", "a.c")
    run("optimize", "a.c", "--input", str(tmp_path / "in"))
    run("optimize", "a.c", "--input", "-")
    assert [call.kwargs["stdin"] for call in workflow.mock_calls] == [b"", b"\xff\r\n", b"piped"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("optimize a.c --threads many", "--threads"),
        ("doctor -- gcc", "gcc"),
        ("compare -- -a b", "cannot read -a"),
        ("optimize a.c --input absent.txt", "cannot read --input absent.txt"),
    ],
)
def test_a_wrong_call_gives_status_2(run, workflow, words, message):
    status, out, err = run(*words.split())
    assert (status, out, workflow.called) == (2, "", False)
    assert message in err


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (InputError("no caf\udce9.c"), 2, "no café.c"),
        (ProgramError("it printed \x1b[2J"), 1, r"it printed \x1b[2J"),
        (KeyboardInterrupt(), 130, "interrupted"),
        (
            ValueError("odd\nmore"),
            70,
            "internal error (ValueError: odd). This is a bug in hotloop; "
            "run again with --debug for the traceback.",
        ),
    ],
    ids=["input", "program", "ctrl-c", "bug"],
)
def test_an_error_is_one_line_unless_debugging(run, workflow, error, status, message):
    workflow.side_effect = error
    assert run("optimize", "a.c") == (status, "", f"hotloop: {message}\n")
    assert run("optimize", "a.c", "--debug")[2].startswith("Traceback")


@pytest.mark.parametrize(("required", "status"), [(True, 2), (False, 0)])
def test_doctor_fails_only_for_a_required_tool(run, monkeypatch, required, status):
    tools = [
        SimpleNamespace(name="cc", purpose="builds", found="gcc 12", required=True, how_to_get=""),
        SimpleNamespace(name="x", purpose="", found=None, required=required, how_to_get="get x"),
    ]
    monkeypatch.setattr("hotloop.workflows.doctor.find_tools", lambda: tools)
    code, out, _ = run("doctor")
    assert code == status
    assert "gcc 12" in out
    assert "get x" in out
    assert json.loads(run("doctor", "--json")[1])["ready"] == (not required)


def test_version(run):
    assert run("--version") == (0, f"hotloop {hotloop.__version__}\n", "")


@pytest.mark.parametrize("command", ["optimize", "profile", "tune"])
def test_help_shows_how_to_name_the_program(run, command):
    out = run(command, "--help")[1]
    assert all(words in out for words in ("[FILE...] [OPTIONS] [-- ARGS]", "--build", "--input"))


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "hotloop", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "hotloop.cli.app" in imported
    ours = {name.split(".")[1] for name in imported if name.startswith("hotloop.")}
    assert ours <= {"cli", "errors", "version"}
    packages = {name.partition(".")[0] for name in imported}
    heavy = {"typer", "rich", "numpy", "pydantic", "islpy", "clang", "jinja2", "platformdirs"}
    assert not packages & heavy


def test_a_mistyped_command_names_the_nearest(run):
    status, _, error = run("optimise", "a.c")
    assert status == 2
    assert "'optimise' is not a command. Did you mean optimize?" in error
