"""The tools that hotloop uses: which were found, and how to get the others."""

import importlib.metadata
import shlex
from dataclasses import dataclass

from hotloop.errors import InputError
from hotloop.toolchain.compiler import HOW_TO_GET_COMPILER, find_c_compiler
from hotloop.toolchain.process import run_process
from hotloop.toolchain.symbols import HOW_TO_GET_ADDR2LINE, find_addr2line

_HOW_TO_GET_OPENMP = (
    "use gcc, or install clang's OpenMP run-time "
    "(Debian, Ubuntu: apt install libomp-dev; Fedora: dnf install libomp-devel)"
)


@dataclass(frozen=True)
class Tool:
    name: str
    purpose: str
    found: str | None
    """Its path and version; None if it is missing."""
    required: bool
    how_to_get: str


def find_tools() -> tuple[Tool, ...]:
    return (
        *_compiler_tools(),
        Tool("addr2line", "maps samples to source lines", _addr2line(), True, HOW_TO_GET_ADDR2LINE),
        _package("libclang", "libclang-ng", "reads C"),
        _package("islpy", "islpy", "proves that a rewrite is legal"),
    )


def _compiler_tools() -> tuple[Tool, Tool]:
    found = openmp = None
    advice = HOW_TO_GET_COMPILER
    try:
        compiler = find_c_compiler()
    except InputError as error:
        advice = str(error)
    else:
        found = f"{shlex.join(compiler.command)} ({compiler.version})"
        if compiler.supports("-fopenmp"):
            openmp = f"{shlex.join(compiler.command)} -fopenmp"
    return (
        Tool("C compiler", "builds your program", found, True, advice),
        Tool("OpenMP", "runs loops on several threads", openmp, False, _HOW_TO_GET_OPENMP),
    )


def _addr2line() -> str | None:
    try:
        path = find_addr2line()
        answer = run_process([path, "--version"], timeout_s=60)
    except InputError:
        return None
    version = answer.stdout.decode(errors="replace").partition("\n")[0]
    return f"{path} ({version})" if answer.succeeded else None


def _package(name: str, distribution: str, purpose: str) -> Tool:
    try:
        installed = importlib.metadata.distribution(distribution)
        found = f"{installed.locate_file('')} ({distribution} {installed.version})"
    except importlib.metadata.PackageNotFoundError:
        found = None
    return Tool(name, purpose, found, True, f"pip install {distribution}")
