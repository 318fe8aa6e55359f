import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import hotloop
from hotloop.advice.store import store_path
from hotloop.cli.app import main

MINE = """\
format_version = 1
[[rule]]
id = "mine"
title = "Do [bold]it"
reason = "It is {level}."
select = "SELECT metric('level') AS level, metric('level') / 10 AS gain"
fires_on = { level = 3 }
"""


@pytest.fixture
def written(tmp_path):
    def write(text=MINE, name="mine.toml"):
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return write


def origins():
    return {one.id: one.origin for one in hotloop.rules().rules}


def command(capsys, *words):
    with pytest.raises(SystemExit) as ended:
        main(["rules", *words])
    return ended.value.code, capsys.readouterr().out


def change_store(statement):
    with closing(sqlite3.connect(store_path())) as database, database:
        database.execute(statement)


def test_a_rule_is_added_shown_tested_and_removed(written, capsys):
    assert not store_path().exists()
    assert command(capsys, "add", written()) == (0, "Added mine.\n")
    assert "Do [bold]it (yours)" in command(capsys, "show", "mine")[1]
    status, out = command(capsys, "test", "--metrics", written("level=4", "m"), "--json")
    first = json.loads(out)["rules"][0]
    assert (status, first["id"], first["advice"], first["gain"]) == (0, "mine", "It is 4.", 0.4)
    hotloop.rules("remove", ["mine"])
    assert "mine" not in origins()


def test_a_shipped_rule_is_replaced_turned_off_and_restored(written):
    hotloop.rules("add", [written(MINE.replace('"mine"', '"tile"'))])
    seen = [origins()["tile"]]
    for _ in range(3):
        hotloop.rules("remove", ["tile"])
        seen.append(origins()["tile"])
    assert seen == ["user", "shipped", "removed", "shipped"]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("format_version = 1", "", "must begin with format_version"),
        ("format_version = 1", "format_version = 2", "upgrade hotloop"),
        ("[[rule]]", "[rule]", r"holds no \[\[rule\]\]"),
        ("title =", "titel =", "rule 1: title: Field required"),
        ('"mine"', '"mine', "not valid TOML"),
        ("SELECT", "SELEKT", "mine fails its test: its query is broken"),
        ("{level}", "{levle}", r"names \{levle\}"),
        ("level = 3", "level = 0", "stays silent on its fires_on case 1"),
    ],
)
def test_a_faulty_file_adds_nothing(written, old, new, complaint):
    with pytest.raises(hotloop.InputError, match=complaint):
        hotloop.rules("add", [written(MINE.replace(old, new))])
    assert not store_path().exists()


def test_a_failed_test_sets_the_exit_status(written, capsys):
    status, out = command(capsys, "test", written(MINE.replace("level = 3", "level = 0")))
    assert status == 2
    assert "1 rule tested, 1 failed." in out


def test_an_unknown_id_gets_a_suggestion():
    with pytest.raises(hotloop.InputError, match="Did you mean: interchange"):
        hotloop.rules("remove", ["interchang"])


def test_processes_that_add_at_once_lose_nothing(written):
    files = [written(MINE.replace('"mine"', f'"r{n}"'), f"{n}.toml") for n in range(3)]
    adding = [subprocess.Popen([sys.executable, "-m", "hotloop", "rules", "add", f]) for f in files]
    assert [one.wait() for one in adding] == [0, 0, 0]
    assert {"r0", "r1", "r2"} <= origins().keys()


def test_a_damaged_rule_is_skipped_and_can_be_removed(written):
    hotloop.rules("add", [written()])
    change_store("INSERT INTO rules VALUES ('torn', '{')")
    assert origins()["mine"] == "user"
    assert hotloop.rules().notes[0].startswith("Your rule torn was skipped")
    assert hotloop.rules("remove", ["torn"]).notes == []


@pytest.mark.parametrize(
    "spoil",
    [lambda: change_store("PRAGMA user_version = 2"), lambda: store_path().write_text("x" * 999)],
)
def test_a_store_that_cannot_be_read_is_left_as_it_is(written, spoil):
    hotloop.rules("add", [written()])
    spoil()
    before = store_path().read_bytes()
    assert origins()["tile"] == "shipped"
    assert "Your own rules were skipped" in hotloop.rules().notes[0]
    with pytest.raises(hotloop.InputError, match=r"rules\.sqlite"):
        hotloop.rules("add", [written()])
    assert store_path().read_bytes() == before


def test_the_manuals_rule_can_be_added(written):
    page = (Path(__file__).parents[2] / "docs/rules.md").read_text()
    file = written("".join(re.findall(r"```toml\n(.*?)```", page, re.DOTALL)))
    (rule,) = hotloop.rules("add", [file]).rules
    assert rule.recognisers == {"is_sweep": ["our_tiler", "packaged"]}
    assert f"python3 {Path(file).with_name('tiler.py')}" in rule.programs
