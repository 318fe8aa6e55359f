import pytest

from projects import MAIN, write


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "name the source files, or give --build"),
        (["--build", "make"], "--build needs --run"),
        (["--build", " ", "--run", "./app"], "--build takes a shell command line"),
        (["--run", "./app"], "--run needs source files, or a build command"),
        (["main.c", "--build", "make", "--run", "./app"], "not both"),
        (["--build", "make", "--run", "./app", "--cflags", "-O2"], "a build has its own flags"),
        (["--build", "make", "--run", "./app", "--", "5"], "go into that command"),
    ],
)
def test_a_wrong_combination(project, words, message):
    outcome = project.optimize(*words, sources=())
    assert outcome.status == 2
    assert message in outcome.message


def test_a_compilation_database_alone_cannot_link(project):
    write(project.root, {"compile_commands.json": "[]"})
    outcome = project.optimize("--run", "./app", sources=())
    assert outcome.status == 2
    assert "does not say how the program is linked" in outcome.message


def test_a_failing_build_gives_status_1(project):
    write(project.root, {"main.c": MAIN, "Makefile": "app:\n\t-cc main.c -o app\n"})
    outcome = project.optimize("--build", "make", "--run", "./app", sources=())
    assert outcome.status == 1
    assert "undefined reference to `value'" in outcome.message
