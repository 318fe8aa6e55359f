"""A full disk, a kill, an edit and a second run lose nothing."""

import os
import resource
import signal
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from hotloop import InputError, ProfileReport, profile
from hotloop.emit.patch import unified_patch
from hotloop.measure.program import Program, Target
from hotloop.render.page import render_page
from hotloop.render.sarif import render_sarif
from hotloop.report import load, to_json
from hotloop.workflows.common import results
from hotloop.workflows.common.applying import apply_changes
from hotloop.workflows.common.destinations import check_output_folder
from hotloop.workflows.common.results import deliver, leave
from sample_reports import PATCHED

RESULT = PATCHED.model_copy(update={"patch": None, "patch_text": None, "notes": []})
OUT, HERE = Path("out"), Path()
OLD, NEW = b"1\n2\n3\n", b"0\n1\n2\nIII\n"
CHANGES = {Path(name): (OLD, NEW) for name in ("a.c", "b.c")}


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    for name in ("user", "tmp"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "user")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    monkeypatch.setattr(results, "render_page", lambda report: report.summary)
    restore()


def restore():
    for path in CHANGES:
        path.write_bytes(OLD)


def sources():
    return [path.read_bytes() for path in CHANGES]


def tree():
    return {path: path.read_bytes() for path in HERE.rglob("*") if path.is_file()}


@contextmanager
def files_up_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def strike_at(monkeypatch, step, blow):
    """Before the step-th write or rename."""
    steps = count()

    def counted(real, *arguments):
        if next(steps) == step:
            blow()
        return real(*arguments)

    for name in ("fsync", "replace", "rename"):
        monkeypatch.setattr(os, name, partial(counted, getattr(os, name)))


def test_applying_keeps_the_mode_and_the_symlink():
    real, link = Path("a.c"), Path("link.c")
    real.chmod(0o750)
    link.symlink_to(real)
    apply_changes(HERE, {link: (OLD, NEW)})
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o750)
    assert tree() == {real: NEW, link: NEW, Path("b.c"): OLD}


def test_applying_keeps_the_group_and_attributes_and_renews_the_date():
    group = max(os.getgroups(), default=os.getgid()) if os.geteuid() else 4321
    os.chown("a.c", -1, group)
    with suppress(OSError):  # Access lists are such attributes, where the disk has any.
        os.setxattr("a.c", "user.note", b"mine")
    attributes = os.listxattr("a.c")
    os.utime("a.c", (1, 1))
    apply_changes(HERE, CHANGES)
    status = Path("a.c").stat()
    assert (status.st_gid, os.listxattr("a.c"), status.st_mtime > 1) == (group, attributes, True)


def test_one_read_only_file_stops_all():
    Path("b.c").chmod(0o444)
    with pytest.raises(InputError, match=r"b.c is read-only\n.*not applied"):
        deliver(RESULT, CHANGES, OUT, HERE)
    assert sources() == [OLD, OLD]


@pytest.mark.parametrize("name", ["report.json", "report.html", "report.sarif"])
def test_only_reports_of_our_own_are_replaced(name):
    ours = {
        "html": render_page(RESULT),
        "json": to_json(RESULT),
        "sarif": render_sarif(ProfileReport()),
    }
    Path(name).write_text(ours[name.split(".")[1]])
    check_output_folder(HERE, "report.sarif")
    Path(name).write_text("a year of results")
    with pytest.raises(InputError, match=f"{name} is not hotloop's"):
        profile(["a.c"], out=HERE)


@pytest.mark.parametrize("edit", [lambda b: b.write_bytes(b"edited"), Path.unlink])
def test_one_stale_file_stops_all(edit):
    edit(Path("b.c"))
    before = tree()
    with pytest.raises(InputError, match=r"b.c changed.*\n.*not applied. It is out/hotloop.patch"):
        deliver(RESULT, CHANGES, OUT, HERE)
    assert {path: data for path, data in tree().items() if path.parent == HERE} == before
    assert not load(OUT / "report.json").applied


def test_an_edit_to_a_header_stops_the_patch_and_a_touch_does_not():
    Path("main.c").write_text('#include "n.h"\nint main(void) { return N; }\n')
    Path("n.h").write_text("#define N 0\n")
    with Program(Target(Path.cwd(), (Path("main.c"),))) as program:
        os.utime("main.c", (1, 1))
        Path("n.h").write_text("#define N 10\n")
        edited = program.edited_meanwhile()
        assert (edited, program.is_users_file(Path("n.h"))) == ([Path("n.h")], True)
    with pytest.raises(InputError, match=r"n\.h changed while"):
        deliver(RESULT, CHANGES, OUT, HERE, edited)
    assert sources() == [OLD, OLD]
    assert "n.h changed" in load(OUT / "report.json").notes[0]


def test_a_full_disk_leaves_the_earlier_results_and_the_sources():
    deliver(RESULT, CHANGES, OUT, None)
    before = tree()
    for write in (lambda: deliver(RESULT, {}, OUT, HERE), lambda: leave(RESULT, OUT)):
        with pytest.raises(InputError, match=r"json: File too large$"), files_up_to(500):
            write()
        assert tree() == before
    assert not os.listdir(tempfile.gettempdir())  # noqa: PTH208


def test_results_that_cannot_be_written_go_elsewhere():
    OUT.touch()
    with pytest.raises(InputError, match="The results are in") as raised:
        deliver(RESULT, CHANGES, OUT, HERE)
    saved = load(Path(str(raised.value).split()[-2], "report.json"))
    assert (Path(saved.patch).read_bytes(), sources()) == (unified_patch(CHANGES), [OLD, OLD])


def test_an_interrupt_at_any_step_applies_all_or_nothing():
    def interrupt():
        raise KeyboardInterrupt

    for step in count():
        restore()
        try:
            with pytest.MonkeyPatch.context() as patch:
                strike_at(patch, step, interrupt)
                deliver(RESULT, CHANGES, OUT, HERE)
            break
        except KeyboardInterrupt:
            assert sources() in ([OLD, OLD], [NEW, NEW])
            assert not list(HERE.rglob("*.tmp"))
    assert step > 10


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_at_any_step_leaves_whole_files_and_both_patches():
    earlier, states = b"the way back from an earlier run", set()
    for step in count():
        restore()
        (out := OUT / str(step)).mkdir(parents=True)
        (out / "hotloop.patch").write_bytes(earlier)
        if not (child := os.fork()):
            try:
                strike_at(pytest.MonkeyPatch(), step, lambda: signal.raise_signal(signal.SIGKILL))
                deliver(RESULT, CHANGES, out, HERE)
            finally:
                os._exit(0)
        has_ended = os.waitpid(child, 0)[1] == 0
        assert earlier in [path.read_bytes() for path in out.glob("*.patch")]
        states.add(tuple(sources()))
        if NEW in sources():
            finish = "patch -p1 -N -F0 -r - -i"
            subprocess.run([*finish.split(), out / "hotloop.patch"], capture_output=True)
            assert sources() == [NEW, NEW]
        if has_ended:
            break
    assert states == {(OLD, OLD), (NEW, OLD), (NEW, NEW)}


def test_of_runs_at_once_one_is_applied_and_all_patches_are_kept():
    rivals = [dict.fromkeys(CHANGES, (OLD, b"%d\n" % number)) for number in range(6)]
    with ThreadPoolExecutor(len(rivals)) as pool:
        runs = [pool.submit(deliver, RESULT, changes, OUT, HERE) for changes in rivals]
    (winner,) = (changes for changes, run in zip(rivals, runs, strict=True) if not run.exception())
    assert sources() == [new for _, new in winner.values()]
    assert {path.read_bytes() for path in OUT.glob("*.patch")} == set(map(unified_patch, rivals))
    assert load(OUT / "report.json").patch_text == (OUT / "hotloop.patch").read_text()


def test_the_same_patch_again_is_neither_kept_twice_nor_undone():
    deliver(RESULT, CHANGES, HERE, HERE)
    with pytest.raises(InputError, match="changed while hotloop ran"):
        deliver(RESULT, CHANGES, HERE, HERE)
    assert (sources(), list(HERE.glob("*.patch"))) == ([NEW, NEW], [Path("hotloop.patch")])


def test_a_fault_in_drawing_the_page_leaves_the_patch_and_the_report(monkeypatch):
    monkeypatch.setattr(results, "render_page", lambda report: 1 / 0)
    deliver(RESULT, CHANGES, OUT, None)
    assert Path(load(OUT / "report.json").patch).read_bytes() == unified_patch(CHANGES)
    assert "ZeroDivisionError" in (OUT / "report.html").read_text()
