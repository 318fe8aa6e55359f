"""What the manual names exists: pages, headings, files, commands, options and arguments."""

import ast
import inspect
import re
import shlex
import tomllib

import pytest
from typer.main import get_command

import hotloop
from hotloop.cli import app
from hotloop.cli.subcommand import application_of
from manual import PAGES, ROOT, blocks_of, is_synopsis, prose_of, text_of
from projects import EXAMPLES
from relaying import SPLIT, Sample

COMMANDS = {name: get_command(application_of(name)) for name in app.COMMANDS}
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
on_each_page = pytest.mark.parametrize("page", PAGES)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings}


def links_of(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        yield (PAGES[page].parent / target).resolve() if target else PAGES[page], anchor


def options_of(name):
    return {one for option in COMMANDS[name].params for one in option.opts if one.startswith("--")}


def options_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text))


def check_hotloop(command, is_whole):
    """A synopsis, or a part of a command within a sentence, cannot be parsed as it stands."""
    name, *words = shlex.split(command.partition("hotloop ")[2].partition(" -- ")[0])
    assert name in COMMANDS, command
    if is_whole:
        COMMANDS[name].make_context(name, words)
    else:
        assert options_in(" ".join(words)) <= options_of(name), command


@on_each_page
def test_links_and_anchors_resolve(page):
    for path, anchor in links_of(page):
        assert path.exists(), path
        assert not anchor or anchor in anchors_of(path.name), f"{path.name}#{anchor}"


def test_the_readme_lists_every_page():
    listed = {path.name for path, _ in links_of("README.md")}
    assert set(PAGES) - listed == {"README.md"}


@on_each_page
def test_files_of_the_project_exist(page):
    roots = ROOT, ROOT / "src/hotloop", ROOT / "src/hotloop/render/page"
    tops = "|".join(one.name for root in roots[:2] for one in root.iterdir() if one.is_dir())
    for path in re.findall(rf"[` ]((?:{tops})/[a-z_\d/*.-]*)[` \n]", text_of(page)):
        if not path.startswith(("hotloop-out", "build")):
            assert any(any(root.glob(path)) for root in (*roots, EXAMPLES)), path


@on_each_page
def test_commands_parse(page):
    shown = [command for block in blocks_of(page) for command in block.commands]
    mentioned = re.findall(r"`([^`]+)`", prose_of(page))
    for command in shown + mentioned:
        if re.search(r"(^| )hotloop [a-z]", command):
            check_hotloop(command, is_whole=command in shown and not is_synopsis(command))
        elif script := re.search(r"benchmarks/\w+\.py (.*)", command):
            source = (ROOT / script[0].split()[0]).read_text()
            assert options_in(script[1]) - {"--help"} <= options_in(source), command
        elif target := re.fullmatch(r"make ([\w-]+)", command):
            assert f"\n{target[1]}:" in (ROOT / "Makefile").read_text(), command
        elif extra := re.match(r"pip install .*\[(\w+)\]", command):
            assert extra[1] in PROJECT["optional-dependencies"], command


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_a_page_with_all_its_options(name):
    (page,) = (one for one in PAGES if text_of(one).startswith(f"# `hotloop {name}`"))
    assert options_of(name) - {"--json", "--debug"} <= options_in(text_of(page))


@on_each_page
def test_calls_in_python_fit_the_signatures(page):
    examples = [block.text for block in blocks_of(page) if block.language == "python"]
    mentioned = re.findall(r"`(hotloop\.\w+\([^`]*\))`", prose_of(page))
    for code in examples + mentioned:
        for call in ast.walk(ast.parse(code.replace("…", "..."))):
            if isinstance(call, ast.Call) and ast.unparse(call.func).startswith("hotloop."):
                signature = inspect.signature(getattr(hotloop, call.func.attr))
                signature.bind(*call.args, **{one.arg: one.value for one in call.keywords})


def test_the_readme_shows_the_patch_that_hotloop_writes(tmp_path):
    (excerpt,) = (block.text for block in blocks_of("README.md") if block.language == "diff")
    before, after = (
        "".join(line[1:] for line in excerpt.splitlines(keepends=True) if line[0] != other)
        for other in "+-"
    )
    source = (EXAMPLES / "layouts/particles.c").read_text()
    sample = Sample(tmp_path, {"particles.c": source.replace("drift", "kernel")})
    assert before in source
    assert after in sample.changed(SPLIT, "p")["particles.c"].replace("kernel", "drift")
