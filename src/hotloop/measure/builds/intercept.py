"""Sees every process that a command starts, and keeps them out of the user's folder."""

import contextlib
import os
import socketserver
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from hotloop.errors import InputError
from hotloop.measure.builds.relocation import Relocation
from hotloop.measure.scratch import Scratch
from hotloop.toolchain.compiler import Compiler
from hotloop.toolchain.invocation import LAUNCHERS
from hotloop.toolchain.process import run_process

_COMPILE_TIMEOUT_S = 120
_LONGEST_FOLDER = 90
"""A socket's name holds 107 bytes."""
_POLL_S = 0.02


@dataclass(frozen=True)
class Process:
    folder: Path
    program: Path
    """Absolute, but by the name that it was called. For a script it is the interpreter."""
    real_program: Path
    words: Sequence[str]
    environment: Mapping[str, str]


Observer = Callable[[Process], Callable[[int], None] | None]
"""Called as a process starts. What it returns is called with the exit status, while the parent
still waits. No two calls overlap."""


class Interceptor:
    def __init__(self, scratch: Scratch, relocation: Relocation, compiler: Compiler) -> None:
        self._scratch, self._relocation = scratch, relocation
        self._folder = scratch.temporary("intercept")
        self._lock = threading.Lock()
        self.redirected: list[str] = []
        """The programs that were about to use the user's own folder."""
        source = str(resources.files("hotloop.measure.builds") / "intercept.c")
        result = run_process(
            [*compiler.command, "-std=gnu11", "-w", "-shared", "-fPIC", source, "-o", "preload.so"],
            cwd=self._folder,
            environment={"TMPDIR": str(self._folder)},
            timeout_s=_COMPILE_TIMEOUT_S,
        )
        if not result.succeeded:
            said = result.stderr.decode(errors="replace").strip()[-1000:]
            raise InputError(f"{compiler.command[0]} cannot build hotloop's intercept.c: {said}")

    @contextlib.contextmanager
    def observing(self, observer: Observer) -> Iterator[dict[str, str]]:
        """Gives the variables with which to run the command."""
        errors: list[Exception] = []
        converse = self._converse

        class Handler(socketserver.StreamRequestHandler):
            def handle(self) -> None:
                try:
                    converse(self, observer)
                except (EOFError, ConnectionError):
                    pass  # It was killed.
                except Exception as error:
                    errors.append(error)

        self.redirected = []
        with (
            _plain_name(self._folder) as folder,
            socketserver.ThreadingUnixStreamServer(f"{folder}/socket", Handler) as server,
        ):
            server.daemon_threads = True
            threading.Thread(target=server.serve_forever, args=(_POLL_S,), daemon=True).start()
            try:
                yield {
                    "LD_PRELOAD": f"{folder}/preload.so {os.environ.get('LD_PRELOAD', '')}".strip(),
                    "HOTLOOP_BUILD_SOCKET": f"{folder}/socket",
                    "HOTLOOP_BUILD_ROOT": str(self._scratch.mirror.root),
                    "HOTLOOP_BUILD_BASE": str(self._scratch.mirror.base),
                    "HOTLOOP_BUILD_TOP": str(self._scratch.top),
                    # A program built with the address sanitizer refuses to come second.
                    "ASAN_OPTIONS": f"{os.environ.get('ASAN_OPTIONS', '')}"
                    ":verify_asan_link_order=0",
                }
            finally:
                server.shutdown()
                (self._folder / "socket").unlink()
        if errors:
            raise errors[0]

    def _converse(self, line: socketserver.StreamRequestHandler, observer: Observer) -> None:
        process = _read_process(_words(line))
        if again := self._corrected(process):
            line.wfile.write(b"".join(os.fsencode(word) + b"\0" for word in ["again", *again]))
            return
        with self._lock:
            at_end = observer(process)
        if at_end:
            line.wfile.write(b"watch\0")
            if status := line.rfile.read(1):
                with self._lock:
                    at_end(status[0])

    def _corrected(self, process: Process) -> list[str] | None:
        given = [str(process.folder), str(process.program), *process.words]
        folder, program, *words = wanted = list(map(self._relocation.of_text, given))
        if os.path.realpath(folder) == given[0]:
            wanted[0] = given[0]  # A link leads back out, into a virtual environment.
        if wanted != given:
            self.redirected.append(process.program.name)
        elif process.program.name in LAUNCHERS and words[1:] and not words[1].startswith("-"):
            program, words = words[1], words[1:]
        else:
            return None
        return [folder, program, str(len(words)), *words]


def _words(line: socketserver.StreamRequestHandler) -> Iterator[str]:
    rest = b""
    while data := line.connection.recv(1 << 16):
        *whole, rest = (rest + data).split(b"\0")
        yield from map(os.fsdecode, whole)
    raise EOFError


def _read_process(words: Iterator[str]) -> Process:
    folder, called, real = (Path(next(words)) for _ in range(3))
    command = [next(words) for _ in range(int(next(words)))]
    variables = dict(next(words).partition("=")[::2] for _ in range(int(next(words))))
    is_itself = Path(os.path.realpath(folder / called)) == real
    return Process(folder, folder / called if is_itself else real, real, command, variables)


@contextlib.contextmanager
def _plain_name(folder: Path) -> Iterator[str]:
    """A short name without the blanks and colons at which LD_PRELOAD is split."""
    name = os.fsencode(folder)
    if len(name) <= _LONGEST_FOLDER and not set(name) & set(b" :"):
        yield str(folder)
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield f"/proc/{os.getpid()}/fd/{descriptor}"
    finally:
        os.close(descriptor)
