"""Small projects with builds of their own."""

import contextlib
import shutil
import subprocess
from pathlib import Path

from hotloop.measure.program import Program, Target

EXAMPLES = Path(__file__).parents[1] / "examples"
MAIN = '#include <stdio.h>\nint value(void);\nint main(void) { printf("%d", value()); }\n'
CMAKE = "cmake -S . -B build && cmake --build build"
# CI runs as root, on a machine with few cores. All traffic stays on it.
MPI_VARIABLES = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}


def value(number):
    return f"int value(void) {{ return {number}; }}\n"


def write(root, files):
    for name, text in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        if text.startswith("#!"):
            path.chmod(0o755)


def shell(root, line):
    return subprocess.run(line, shell=True, cwd=root, check=True, capture_output=True).stdout


def copy_example(name, root):
    leftovers = shutil.ignore_patterns("build", "obj", "hotloop-out", "*.o", name)
    shutil.copytree(EXAMPLES / name, root, ignore=leftovers, dirs_exist_ok=True)


def allow_mpi(monkeypatch):
    for name, setting in MPI_VARIABLES.items():
        monkeypatch.setenv(name, setting)


def state(root):
    return {path: path.lstat().st_mtime_ns for path in [root, *root.rglob("*")]}


@contextlib.contextmanager
def opened(root, files, build="make", run="./app", **rest):
    """Also holds the program to leaving the user's folder alone."""
    write(root, files)
    before = state(root)
    try:
        with Program(Target(root, build=build, run=run, **rest)) as program:
            yield program
    finally:
        assert state(root) == before


def printed(program, edits={}, **options):  # noqa: B006
    contents = {Path(name): text.encode() for name, text in edits.items()}
    return program.run(program.build(contents, **options)).stdout.decode().strip()


def sources(program):
    return sorted(map(str, program.sources))
