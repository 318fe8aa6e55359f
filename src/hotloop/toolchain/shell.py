"""What can be told of a shell command line without running it."""

import os
import re
import shlex
import shutil
from itertools import pairwise, takewhile
from pathlib import Path

_MPI_LAUNCHER = re.compile(r"(mpirun|mpiexec|orterun|prterun|srun|aprun|jsrun)([._]\w+)?")
_RANK_OPTIONS = ("-n", "-np", "--n", "--np", "--ntasks")
_NEEDS_SHELL = re.compile(r"[|&;<>()$`*?\[\]{}~#!\n\\]|^\s*\w+=")
_SEPARATORS = ("&&", "||", "|", ";", "&", "\n", ")")


def words_of(line: str) -> list[str]:
    """Operators are words too. Nothing is expanded."""
    words = []
    for part in line.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(part, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        try:
            words += [*lexer, "\n"]
        except ValueError:
            words += [*part.split(), "\n"]
    return words[:-1]


def through_shell(line: str, pipefail: bool = False) -> list[str]:
    """People write for bash: `source env.sh`, `&> log`."""
    if bash := shutil.which("bash"):
        return [bash, *["-o", "pipefail"] * pipefail, "-c", line]
    return ["/bin/sh", "-c", line]


def plain_words(line: str) -> list[str] | None:
    """The program and its arguments, if a shell would do no more than split them."""
    try:
        return None if _NEEDS_SHELL.search(line) else shlex.split(line)
    except ValueError:
        return None


def is_mpi_launcher(word: str) -> bool:
    return bool(_MPI_LAUNCHER.fullmatch(Path(word).name))


def launched_ranks(text: str) -> int | None:
    """None without a launcher. One that is given no number usually fills the cores."""
    words = words_of(text)
    known = {**os.environ, **dict(re.findall(r"\b(\w+)=[\"']?(?:\$\{\w+:-)?(\d+)", text))}
    counts = []
    for start in (at for at, word in enumerate(words) if is_mpi_launcher(word)):
        line = " ".join(takewhile(lambda word: word not in _SEPARATORS, words[start:]))
        line = re.sub(r"\$\{?(\w+)\}?", lambda name: known.get(name[1], ""), line)
        line = re.sub(r" (-n|--ntasks|--np)=?(\d)", r" \1 \2", line)
        counts.append(sum(map(_first_count, line.split(" : "))))
    return (max(counts) or len(os.sched_getaffinity(0))) if counts else None


def _first_count(part: str) -> int:
    """A later `-n` is the program's own."""
    for option, value in pairwise(part.split()):
        if option in _RANK_OPTIONS and value.isdecimal():
            return int(value)
        if value.startswith("./"):
            break
    return 0
