"""The user's program, built and run in a scratch copy of their folder."""

import re
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hotloop.errors import ProgramError
from hotloop.measure import inputs
from hotloop.measure.building import Builder, BuildError, Executable, Unit
from hotloop.measure.scratch import Scratch
from hotloop.toolchain.compiler import Compiler
from hotloop.toolchain.flags import flag_words, parse_flags
from hotloop.toolchain.process import SPOOLED_BYTES, Finished, Stop, run_process

__all__ = ["DEFAULT_FLAGS", "BuildError", "Executable", "Program", "Run", "RunError", "Target"]

DEFAULT_FLAGS = ("-O3", "-march=native")
IDLE_LIMIT_S = 30.0
_TAIL_LINES = 10
_TAIL_BYTES = 2000
_READS_STDIN = re.compile(rb"\b(scanf|getchar|stdin|STDIN_FILENO)\b")


@dataclass(frozen=True)
class Target:
    """Relative paths in sources, flags and arguments start at `root`."""

    root: Path
    sources: tuple[Path, ...]
    flags: tuple[str, ...]
    arguments: tuple[str, ...] = ()
    stdin: bytes = b""
    timeout_s: float = 300


@dataclass(frozen=True)
class Run:
    wall_s: float
    stdout: bytes
    stderr: bytes
    files: Mapping[Path, str]
    """A digest of each file that the run created or changed."""


class RunError(ProgramError):
    def __init__(self, message: str, crash: int | None = None) -> None:
        super().__init__(message)
        self.crash = crash
        """The signal that ended the program, unless we sent it."""


class Program:
    """Use it in a `with` block, and from one thread at a time."""

    def __init__(self, target: Target, compiler: Compiler) -> None:
        inputs.check_sources(target.root, target.sources)
        self.target = target
        self.compiler = compiler
        self._scratch = scratch = Scratch(target.root)
        self.mirror = scratch.mirror
        self.root = scratch.root
        try:
            scratch.bring(Path())
            given = parse_flags(target.flags)
            # A shell pattern and a name can give one file twice.
            sources = {self.mirror.name_of(source): source for source in target.sources}
            units = [
                Unit(inputs.bring_source(scratch, path), inputs.bring_headers(scratch, path, given))
                for path in sources.values()
            ]
            flags = tuple(inputs.remap_flags(scratch, given))
            self._arguments = [inputs.bring_argument(scratch, word) for word in target.arguments]
            scratch.copy()
            self._builder = Builder(scratch, compiler, units, flags)
        except BaseException:
            scratch.remove()
            raise
        self.sources = tuple(unit.source for unit in units)
        self.flags = flag_words(flags)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.remove()

    def temporary(self, name: str) -> Path:
        """A fresh folder for our own files, which goes with the scratch copy."""
        return self._scratch.temporary(name)

    def build(
        self,
        edits: Mapping[Path, bytes] = {},
        flags: Sequence[str] = (),
        support: Sequence[Path] = (),
        strict: bool = False,
    ) -> Executable:
        """Builds with `edits` as the contents of those files, and `flags` after the user's.

        `support` names C files of our own to link in; the user's flags do not reach them.
        Our probes are not the user's code, so edits meet -Werror and C89 only if `strict`.
        """
        return self._builder.build(edits, flags, support, strict or not edits)

    def run(
        self,
        executable: Executable,
        environment: Mapping[str, str] = {},
        timeout_s: float | None = None,
    ) -> Run:
        """Every run finds the folder in the same state, and sees the same name for itself."""
        timeout_s = self.target.timeout_s if timeout_s is None else timeout_s
        result = run_process(
            [f"./{self.sources[0].stem}", *self._arguments],
            executable=executable.path,
            cwd=self.root,
            environment={"PWD": str(self.root), **environment},
            stdin=self.target.stdin,
            timeout_s=timeout_s,
            idle_s=IDLE_LIMIT_S,
        )
        files = self._scratch.undo_run()
        if not result.succeeded:
            message = self.mirror.in_users_terms(_explain(result, timeout_s))
            if not self.target.stdin and self._seems_to_read_stdin():
                message += "\nIts standard input was empty; --input FILE gives it one."
            crashed = result.status < 0 and result.stopped is None
            raise RunError(message, -result.status if crashed else None)
        return Run(result.wall_s, result.stdout, result.stderr, files)

    def _seems_to_read_stdin(self) -> bool:
        return any(_READS_STDIN.search((self.root / path).read_bytes()) for path in self.sources)


def _explain(result: Finished, timeout_s: float) -> str:
    if result.stopped is Stop.TIMEOUT:
        return (
            f"the program was stopped after {round(timeout_s, 2):g} s: "
            "give it a smaller input, or more time with --timeout"
        )
    if result.stopped is Stop.FLOOD:
        return f"the program was stopped after it had printed over {SPOOLED_BYTES >> 30} GB"
    if result.stopped is Stop.IDLE:
        what = f"seems to hang: it was stopped after waiting {IDLE_LIMIT_S:g} s without using a CPU"
    elif result.status < 0:
        what = _describe_signal(-result.status)
    else:
        what = f"failed with exit status {result.status}"
    # Many programs print their usage or their complaint on standard output.
    output = result.stderr.strip() or result.stdout.strip()
    tail = output[-_TAIL_BYTES:].decode(errors="replace").splitlines()[-_TAIL_LINES:]
    if not tail:
        return f"the program {what}"
    return "\n  ".join([f"the program {what}. Its last output was:", *tail])


def _describe_signal(number: int) -> str:
    if number == signal.SIGKILL:
        return "was killed (SIGKILL), perhaps because memory ran out"
    name = next((known.name for known in signal.Signals if known == number), f"signal {number}")
    return f"crashed with {name} ({signal.strsignal(number)})"
