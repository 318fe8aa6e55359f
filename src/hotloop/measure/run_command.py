"""The user's --run command line, made to work in the scratch copy."""

# The tests in os.path never raise; those of Path do, for long names and closed folders.
# ruff: noqa: PTH113

import os
import re
import shutil
import signal
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from hotloop.measure.builds.relocation import Relocation, rewrite
from hotloop.measure.scratch import Scratch
from hotloop.toolchain import shell
from hotloop.toolchain.binaries import first_bytes
from hotloop.toolchain.process import Finished, run_process

_SIGNALLED = 128
_CHANGES_FOLDER = ("cd", "pushd", "-wdir", "--wdir", "-wd", "-C")
_SHEBANG = re.compile(rb"#!.*\b(ba|da|k|z)?sh\b")
_OUR_THREADS = "HOTLOOP_THREADS"
_SETS_THREADS = re.compile(
    r"""(\bOMP_NUM_THREADS(?:=| +(?=\d)))"""
    r"""("[^"\n]*"|'\d+'|\$\(\([^\n]*?\)\)|\$\([^)\n]*\)|\$\{[^}\n]*\}|`[^`\n]*`|[\w$,]+)"""
)


class RunCommand:
    """Make it once the copy is there. It adapts the shell scripts that the line names."""

    def __init__(self, scratch: Scratch, relocation: Relocation, line: str) -> None:
        self._scratch = scratch
        self._environment = relocation.environment()
        self._given = relocation.of_text(line)
        self._line = _yielding_threads(self._given)
        self.text = self._given
        """With that of its scripts."""
        self.scripts: list[Path] = []
        pending = [self._given]
        while pending:
            for path in self._files_in(pending.pop()):
                is_script = path.suffix == ".sh" or _SHEBANG.match(first_bytes(path, 80))
                if is_script and path not in self.scripts:
                    self.scripts.append(path)
                    pending.append(text := os.fsdecode(path.read_bytes()))
                    self.text += "\n" + re.sub(r"(?m)^\s*#.*", "", text)
        self.ranks = shell.launched_ranks(self.text)
        numbers = (value.strip("\"'") for _, value in _SETS_THREADS.findall(self.text))
        self.threads = next((int(n) for n in numbers if n.isdecimal() and int(n)), None)
        """What it sets OMP_NUM_THREADS to."""

    def adapt_scripts(self) -> None:
        for path in filter(os.path.isfile, self.scripts):
            text = os.fsdecode(path.read_bytes())
            if _SETS_THREADS.search(text):
                rewrite(path, os.fsencode(_yielding_threads(text)))

    def named_files(self) -> list[Path]:
        """The real paths of the files in the copy that the line itself names."""
        return list(self._files_in(self._given))

    def mentions(self, name: str) -> bool:
        return bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", self.text))

    def run(
        self, environment: Mapping[str, str], stdin: bytes, timeout_s: float, idle_s: float | None
    ) -> Finished:
        variables = {**self._environment, **environment}
        if "OMP_NUM_THREADS" in environment:
            variables[_OUR_THREADS] = environment["OMP_NUM_THREADS"]
        words = shell.plain_words(self._line)
        if not words or not self._can_start(words[0]):
            # Without pipefail, `./app | tee log` would hide a crash.
            words = shell.through_shell(self._line, pipefail=True)
        result = run_process(
            words,
            cwd=self._scratch.root,
            environment=variables,
            stdin=stdin,
            timeout_s=timeout_s,
            idle_s=idle_s,
            may_detach=True,
        )
        number = result.status - _SIGNALLED
        if number == signal.SIGPIPE and "|" in self._line:
            return replace(result, status=0)  # As in `yes | ./app`.
        # This is how shells and mpirun report a signal.
        return replace(result, status=-number) if 0 < number < signal.SIGRTMIN else result

    def _can_start(self, name: str) -> bool:
        found = shutil.which(str(self._scratch.root / name) if "/" in name else name)
        return found is not None and first_bytes(Path(found)).startswith(b"\x7fELF")

    def _files_in(self, text: str) -> Iterator[Path]:
        words = [word for word in shell.words_of(text) if "\0" not in word]
        folders = [self._scratch.root]
        for word, following in pairwise(words):
            if word in _CHANGES_FOLDER:
                folders += [folders[-1] / following]
        for path in (folder / word for word in words for folder in folders):
            if os.path.isfile(path) and path.resolve().is_relative_to(self._scratch.mirror.base):
                yield path.resolve()


def _yielding_threads(text: str) -> str:
    """The check and the timing choose the number of threads themselves."""
    return _SETS_THREADS.sub(rf"\1${{{_OUR_THREADS}:-\2}}", text)
