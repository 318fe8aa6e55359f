"""The user's C compiler, and what it can do."""

import functools
import os
import shlex
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from hotloop.errors import InputError
from hotloop.toolchain.process import run_process

HOW_TO_GET_COMPILER = (
    "install gcc or clang (Debian, Ubuntu: apt install gcc; Fedora: dnf install gcc; "
    "a cluster: module load gcc), or name one in CC"
)
_PROBE_TIMEOUT_S = 60

# Without the region, a linker that drops unused libraries would hide a missing run-time.
_PROBE = """\
#ifdef _OPENMP
#include <omp.h>
#endif
int main(void) {
    int threads = 1;
#ifdef _OPENMP
#pragma omp parallel reduction(+ : threads)
    threads += omp_get_num_threads();
#endif
    return threads == 0;
}
"""


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    version: str
    """The first line that `--version` prints."""

    @functools.cached_property
    def is_clang(self) -> bool:
        """Also true of the vendors' compilers that are built on clang."""
        return "#define __clang__ " in _ask(self.command, "-dM", "-E", "-x", "c", os.devnull)

    @functools.cached_property
    def builtin_include(self) -> Path | None:
        """The folder of the compiler's own headers, such as stddef.h."""
        folder = Path(_ask(self.command, "-print-file-name=include").strip())
        return folder if folder.is_absolute() and folder.is_dir() else None

    def supports(self, flag: str) -> bool:
        """Whether a small program compiles and links with `flag`."""
        return _builds_with(self.command, flag)


def find_c_compiler() -> Compiler:
    """The compiler that CC names, or else the first of cc, gcc and clang."""
    chosen = os.environ.get("CC", "").strip()
    if not chosen:
        found = next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None)
        if found is None:
            raise InputError(f"no C compiler was found: {HOW_TO_GET_COMPILER}")
        return _identify(found)
    try:
        name, *words = [chosen] if shutil.which(chosen) else shlex.split(chosen)
    except ValueError as error:
        raise InputError(f"CC={chosen} cannot be read as a command: {error}") from error
    found = shutil.which(name)
    if found is None:
        raise InputError(f"CC names {name}, which was not found: {HOW_TO_GET_COMPILER}")
    return _identify(found, *words)


def _identify(program: str, *words: str) -> Compiler:
    # Absolute, since builds run in another folder; not resolved, since wrappers go by their name.
    command = (str(Path(program).absolute()), *words)
    lines = _ask(command, "--version").strip().splitlines()
    if not lines:
        raise InputError(
            f"{shlex.join(command)} does not answer --version as a C compiler does: "
            f"{HOW_TO_GET_COMPILER}"
        )
    return Compiler(command, lines[0])


def _ask(command: tuple[str, ...], *question: str) -> str:
    answer = run_process([*command, *question], timeout_s=_PROBE_TIMEOUT_S)
    return os.fsdecode(answer.stdout) if answer.succeeded else ""


@functools.cache
def _builds_with(command: tuple[str, ...], flag: str) -> bool:
    with tempfile.TemporaryDirectory(prefix="hotloop-probe-") as name:
        folder = Path(name)
        (folder / "probe.c").write_text(_PROBE)
        # -Werror, because clang only warns about flags that it ignores.
        build = [*command, "-Werror", flag, "probe.c", "-o", "probe"]
        return run_process(build, cwd=folder, timeout_s=_PROBE_TIMEOUT_S).succeeded
