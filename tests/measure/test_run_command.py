"""Running the user's own command line with a variant in place."""

import signal
from pathlib import Path

import pytest

from hotloop.errors import InputError
from hotloop.measure.program import RunError
from hotloop.toolchain.shell import launched_ranks
from projects import MAIN, allow_mpi, copy_example, opened, printed, sources, value

FILES = {"main.c": MAIN, "v.c": value(1), "tool.c": "int main(void) {}"}
BUILD = "cc main.c v.c -o app && cc tool.c -o tool && echo made > data"
THREADS = '#include <stdlib.h>\nint value(void) { return atoi(getenv("OMP_NUM_THREADS")); }'


def test_every_run_finds_what_the_build_left(tmp_path):
    run = "cat data -; rm data; mkdir out && ./app > out/result; cat < out/result"
    with opened(tmp_path, FILES, BUILD, run, stdin=b"in ") as program:
        runs = [program.run(program.build()) for _ in range(2)]
    assert [run.stdout for run in runs] == [b"made\nin 1"] * 2
    assert list(runs[1].files) == [Path("out/result")]


def test_a_script_is_watched_to_find_the_program_that_it_starts(tmp_path):
    script = "#!/bin/sh\nname=ap\nmkdir work || exit 1\ncp ${name}p work; cd work; ./${name}p\n"
    with opened(tmp_path, FILES | {"go": script}, BUILD, "./go") as program:
        assert sources(program) == ["main.c", "v.c"]
        run = program.run(program.build({Path("v.c"): value(2).encode()}))
    assert (run.stdout, run.files) == (b"2", {})


def test_several_programs_in_one_run(tmp_path):
    with opened(tmp_path, FILES, BUILD, "./tool && ./app") as program:
        executable = program.build()
        assert [path.name for path in (executable.path, *executable.images)] == ["app", "tool"]


@pytest.mark.parametrize("run", ["OMP_NUM_THREADS=3 ./app", "sh go.sh"])
def test_our_number_of_threads_wins(tmp_path, run):
    files = FILES | {"v.c": THREADS, "go.sh": 'export OMP_NUM_THREADS="3"\n./app\n'}
    with opened(tmp_path, files, BUILD, run) as program:
        assert (program.default_threads, printed(program)) == (3, "3")
        assert program.run(program.build(), {"OMP_NUM_THREADS": "5"}).stdout == b"5"


def test_a_pipe_does_not_hide_a_crash(tmp_path):
    files = FILES | {"v.c": value("*(volatile int *)0")}
    with opened(tmp_path, files, BUILD, "yes | ./app | cat") as program:
        assert printed(program, {"v.c": value(1)}) == "1"
        with pytest.raises(RunError, match="crashed with SIGSEGV") as caught:
            printed(program)
    assert caught.value.crash == signal.SIGSEGV


def test_a_run_that_rebuilds_is_refused(tmp_path):
    with (
        opened(tmp_path, FILES, BUILD, "cc main.c v.c -o app && ./app") as program,
        pytest.raises(InputError, match="writes app anew"),
    ):
        printed(program)


def test_loose_sources_with_a_run_command(tmp_path):
    loose = (Path("main.c"), Path("v.c"))
    with opened(tmp_path, FILES, None, "./main | tr 2 7", sources=loose) as program:
        assert printed(program, {"v.c": value(2)}) == "7"
    with (
        pytest.raises(InputError, match=r"must start \./main"),
        opened(tmp_path, {}, None, "./a.out", sources=loose),
    ):
        pass


@pytest.mark.parametrize("loose", [(), (Path("wave.c"), Path("strip.c"))])
def test_mpi(tmp_path, monkeypatch, loose):
    allow_mpi(monkeypatch)
    monkeypatch.delenv("CC", raising=False)
    copy_example("wave", tmp_path)
    build = None if loose else "make"
    with opened(tmp_path, {}, build, "mpirun -np 2 ./wave 20 3", sources=loose) as program:
        assert (program.uses_mpi, program.ranks, program.default_threads) == (True, 2, 1)
        folders = [word[2:] for word in program.compilations[0].flags if word.startswith("-I")]
        assert any(Path(folder, "mpi.h").exists() for folder in folders)
        assert "checksum" in printed(program)


@pytest.mark.parametrize(
    ("line", "ranks"),
    [
        ("./app -n 4", None),
        ("cd x && /opt/bin/mpiexec --bind-to core -n 3 ./app -n 9 > log", 3),
        ("srun --ntasks=5 app", 5),
        ("srun -n6 app", 6),
        ("NP=7\nmpirun -np ${NP} \\\n app", 7),
        ("mpirun -np 1 ./a : -np 2 ./b", 3),
    ],
)
def test_ranks(line, ranks):
    assert launched_ranks(line) == ranks
