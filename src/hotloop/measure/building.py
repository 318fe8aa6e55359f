"""Compiles and links variants of one program, doing no step twice."""

import hashlib
import os
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from hotloop.errors import ProgramError
from hotloop.measure.scratch import Scratch
from hotloop.toolchain.compiler import Compiler
from hotloop.toolchain.elf import code_digest
from hotloop.toolchain.flags import Flag, flag_words, parse_flags, with_c99
from hotloop.toolchain.process import Stop, run_process

BUILD_TIMEOUT_S = 600
_SHOWN_LINES = 40
# Older versions of addr2line misread clang's DWARF 5.
_DEBUG_FLAGS = ("-g", "-gdwarf-4")


class BuildError(ProgramError):
    def __init__(self, summary: str, output: str) -> None:
        lines = output.strip().splitlines()
        if len(lines) > _SHOWN_LINES:
            # The first error must not drown in the warnings before it.
            first = next((n for n, line in enumerate(lines) if "error" in line), 0)
            lines = [*lines[max(0, first - 3) :][:_SHOWN_LINES], "[shortened]"]
        super().__init__("\n".join([f"{summary}:" if lines else summary, *lines]))
        self.output = output


@dataclass(frozen=True)
class Executable:
    path: Path
    code_digest: str
    """Of the user's code and data alone: equal digests mean the same program."""
    edits: Mapping[Path, bytes] = field(repr=False, compare=False)
    flags: tuple[str, ...]
    support: tuple[Path, ...]


@dataclass(frozen=True)
class Unit:
    source: Path
    """Valid in the scratch copy's root."""
    includes: frozenset[Path]
    """The user's files that it may read, itself among them."""


@dataclass(frozen=True)
class _Step:
    arguments: tuple[str, ...]
    output: Path
    failure: str


class Builder:
    def __init__(
        self, scratch: Scratch, compiler: Compiler, units: Sequence[Unit], flags: Sequence[Flag]
    ) -> None:
        self._scratch, self._compiler = scratch, compiler
        self._units, self._flags = units, flags
        self._folder = scratch.temporary("build")
        self._done: dict[Path, set[tuple[str, ...]]] = {}

    def build(
        self,
        edits: Mapping[Path, bytes],
        flags: Sequence[str],
        support: Sequence[Path],
        strict: bool,
    ) -> Executable:
        contents = {self._scratch.mirror.name_of(path): data for path, data in edits.items()}
        lenient = with_c99(flag for flag in self._flags if not flag.makes_warnings_fatal)
        users = self._flags if strict else lenient
        every = [*users, *parse_flags(flags)]
        units = [self._compile_unit(unit, every, contents) for unit in self._units]
        steps = [*units, *(self._compile_support(path, every) for path in support)]
        link = self._link(steps, every)
        with self._scratch.edited(contents):
            self._perform(steps)
        self._perform([link])
        digest = _hash([code_digest(step.output.read_bytes()) for step in units])
        return Executable(link.output, digest, dict(edits), tuple(flags), tuple(support))

    def _compile_unit(
        self, unit: Unit, flags: Sequence[Flag], edits: Mapping[Path, bytes]
    ) -> _Step:
        name_of = self._scratch.mirror.name_of
        others = {name_of(other.source) for other in self._units} - unit.includes
        seen = sorted((path, data) for path, data in edits.items() if path not in others)
        flags = [flag for flag in flags if not flag.is_for_linker]
        shaping = [flag for flag in flags if not flag.makes_warnings_fatal]
        source = str(unit.source)
        operand = f"./{source}" if source.startswith(("-", "@")) else source
        return _Step(
            (*flag_words(flags), *_DEBUG_FLAGS, "-c", operand),
            self._folder / f"{_hash((source, shaping, seen))}.o",
            f"{name_of(unit.source)} does not compile",
        )

    def _compile_support(self, path: Path, flags: Sequence[Flag]) -> _Step:
        options = (*flag_words(flag for flag in flags if flag.sets_abi), "-O2", "-fPIC")
        return _Step(
            (*options, "-c", str(path.absolute())),
            self._folder / f"{_hash((options, path.read_bytes()))}.o",
            f"hotloop's own {path.name} does not compile",
        )

    def _link(self, steps: Sequence[_Step], flags: Sequence[Flag]) -> _Step:
        general = (f for f in flags if not (f.is_for_linker or f.makes_warnings_fatal))
        arguments = (
            *flag_words(flag for flag in general if flag.name != "-x"),
            *_DEBUG_FLAGS,
            *(str(step.output) for step in steps),
            *flag_words(flag for flag in flags if flag.is_for_linker),
            "-lm",
        )
        return _Step(arguments, self._folder / _hash(arguments), "the program does not link")

    def _perform(self, steps: Sequence[_Step]) -> None:
        needed = {step.output: step for step in steps if not self._is_done(step)}
        cancel = threading.Event()
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            try:
                for job in [pool.submit(self._run, step, cancel) for step in needed.values()]:
                    job.result()
            finally:
                # Ctrl-C reaches this thread only; the others must be told to end their compilers.
                cancel.set()
                pool.shutdown(cancel_futures=True)

    def _is_done(self, step: _Step) -> bool:
        """An object that passed -Werror serves a build without it, but not the reverse."""
        earlier = self._done.get(step.output, ())
        fatal = {word for word in step.arguments if Flag(word).makes_warnings_fatal}
        return any(fatal.issubset(arguments) for arguments in earlier)

    def _run(self, step: _Step, cancel: threading.Event) -> None:
        # A failing compiler deletes its output, which an earlier build may have made.
        partial = step.output.with_suffix(".partial")
        result = run_process(
            [*self._compiler.command, *step.arguments, "-o", partial],
            cwd=self._scratch.root,
            environment={"TMPDIR": str(self._folder), "PWD": str(self._scratch.root)},
            timeout_s=BUILD_TIMEOUT_S,
            cancel=cancel,
        )
        if result.stopped is Stop.TIMEOUT:
            raise BuildError(f"{step.failure} within {BUILD_TIMEOUT_S} s", "")
        if not result.succeeded or not partial.exists():
            output = (result.stdout + result.stderr).decode(errors="replace")
            raise BuildError(step.failure, self._scratch.mirror.in_users_terms(output))
        partial.replace(step.output)
        self._done.setdefault(step.output, set()).add(step.arguments)


def _hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]
