"""Runs the user's build command in the scratch copy, and learns the plan from it."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from hotloop.errors import HotloopError, InputError
from hotloop.measure.builds.failure import COMPLAINT, BuildError
from hotloop.measure.builds.intercept import Interceptor, Process
from hotloop.measure.builds.journal import Journal
from hotloop.measure.builds.plan import Link, Plan, Unit
from hotloop.measure.builds.relocation import Relocation
from hotloop.measure.run_command import RunCommand
from hotloop.measure.scratch import Scratch
from hotloop.toolchain import binaries, shell
from hotloop.toolchain.compiler import Compiler
from hotloop.toolchain.database import find_database, read_database
from hotloop.toolchain.languages import is_header, language_of_file
from hotloop.toolchain.process import Finished, Stop, run_process

BUILD_TIMEOUT_S = 3600
_LONG_AGO = 946_684_800
_DAY_S = 86_400
_SHOWN_BYTES = 600


class Project:
    def __init__(
        self,
        scratch: Scratch,
        relocation: Relocation,
        build: str,
        run: RunCommand,
        c_compiler: Compiler,
    ) -> None:
        self._scratch, self._relocation, self._build, self._run = scratch, relocation, build, run
        self._interceptor = Interceptor(scratch, relocation, c_compiler)
        files = scratch.files()
        self._products = [path for path in files if binaries.is_binary(path)]
        self._sources = [path for path in files if language_of_file(path) or is_header(path)]
        self._written: set[Path] = set()

    def learn(self, stdin: bytes, timeout_s: float) -> Plan:
        """A tree that is already built must be made to build again, but keep its bought libraries.

        Old dates are the gentlest way. They also have generated sources written anew, which shows
        them for what they are. Stamp files and tests for existence need the harsher ways.
        """
        harsher = [self._hide_products] if self._products else []
        ways = [self._age_everything, *harsher, self._renew_sources]
        for way in ways[:-1]:
            try:
                plan = self._attempt(way, stdin, timeout_s)
                if way != self._age_everything or not self._may_be_stale(plan.strangers):
                    return plan
            except HotloopError as error:
                if way == self._age_everything and _is_final(error):
                    raise
            self._scratch.undo_run()
        return self._attempt(ways[-1], stdin, timeout_s)

    def _age_everything(self) -> list[Path]:
        _date(self._products, _LONG_AGO)
        for path in self._sources:
            # A preprocessor makes x.f90 from x.F90.
            _date([path], _LONG_AGO + _DAY_S * (2 if path.suffix.isupper() else 1))
        return []

    def _renew_sources(self) -> list[Path]:
        _date(self._products, _LONG_AGO)
        _date(self._sources, None)
        return []

    def _hide_products(self) -> list[Path]:
        _date(self._sources, None)
        return self._products

    def _may_be_stale(self, objects: Sequence[str]) -> bool:
        stems = {path.name.split(".")[0] for path in self._sources if language_of_file(path)}
        own = (".so" in name or name.split(".")[0] in stems for name in objects)
        return bool(self._products) and any(own)

    def _attempt(self, prepare: Callable[[], list[Path]], stdin: bytes, timeout_s: float) -> Plan:
        journal = Journal(self._scratch)
        self._read_database(journal)
        aside = self._scratch.temporary("aside")
        hidden = {path: path.rename(aside / str(n)) for n, path in enumerate(prepare())}
        before = self._scratch.files()
        result = self._perform(journal)
        after = self._scratch.files()
        for path, kept in hidden.items():
            if path.parent.is_dir() and not os.path.lexists(path):
                kept.rename(path)
        self._written |= {path for path, mark in after.items() if before.get(path) != mark}
        if not result.succeeded:
            raise self._failure(journal, result)
        places = _places(journal, self._scratch.files())
        for unit, text in journal.texts.items():
            if not unit.path.exists() and unit.path.resolve().is_relative_to(self._scratch.top):
                # make deletes the intermediate files that it has generated.
                unit.path.parent.mkdir(parents=True, exist_ok=True)
                unit.path.write_bytes(text)
                self._written.add(unit.path.resolve())
        self._run.adapt_scripts()

        executables = self._started(journal, places, stdin, timeout_s, result)
        plan = Plan(tuple(sorted(executables, key=lambda link: -_size(link, journal))), places)
        if any(_is_about(process, plan.strangers) for process in journal.failures.values()):
            raise self._failure(journal, result)
        self._check(plan, journal)
        linked = {link for one in places if not one.is_shared for link in one.with_libraries()}
        return replace(
            plan,
            spare=tuple(u for u in journal.texts if u not in plan.units and u.path.exists()),
            generated=frozenset(map(self._scratch.mirror.name_of, self._written)),
            makefiles=tuple(dict.fromkeys(journal.makefiles)),
            may_load_more=any(link not in linked for link in places),
        )

    def _read_database(self, journal: Journal) -> None:
        path = find_database(self._scratch.root)
        try:
            entries = read_database(path) if path else []
        except InputError:
            return  # It was only a help.
        for entry in entries:
            if entry.folder.is_relative_to(self._scratch.mirror.base):
                journal.adopt(entry)

    def _perform(self, journal: Journal) -> Finished:
        own = {"TMPDIR": str(self._scratch.temporary("tmp")), "CCACHE_DISABLE": "1"}
        # One stream keeps each message next to the command that it is about.
        line = f"exec 2>&1; {self._relocation.of_text(self._build)}"
        with self._interceptor.observing(journal.observe) as variables:
            return run_process(
                shell.through_shell(line),
                cwd=self._scratch.root,
                environment={**self._relocation.environment(), **own, **variables},
                timeout_s=BUILD_TIMEOUT_S,
                may_detach=True,
            )

    def _failure(self, journal: Journal, result: Finished) -> BuildError:
        if result.stopped is Stop.TIMEOUT:
            return _FinalError(f"the build did not end within {BUILD_TIMEOUT_S} s", "")
        said = (result.stdout + result.stderr).decode(errors="replace")
        failed = next(iter(journal.failures.values()), None)
        if failed and not COMPLAINT.search(said) and failed.folder.is_dir():
            # The build has sent the message elsewhere.
            again = run_process(
                [failed.program, *failed.words[1:]], cwd=failed.folder, timeout_s=BUILD_TIMEOUT_S
            )
            said += again.stderr.decode(errors="replace")
        summary = f"the build failed with exit status {result.status}"
        if result.succeeded:
            summary = "a step of the build failed, although the build command went on"
        is_compile = failed is not None and "-c" in failed.words
        kind = _FinalError if is_compile and ".mod" not in said else BuildError
        return kind(summary, self._scratch.mirror.in_users_terms(said))

    def _started(
        self,
        journal: Journal,
        places: dict[Link, tuple[Path, ...]],
        stdin: bytes,
        timeout_s: float,
        built: Finished,
    ) -> list[Link]:
        """The executables that the run command uses."""
        offered = [link for link in places if not link.is_shared]
        named = self._run.named_files()
        found = [link for link in offered if set(places[link]).intersection(named)]
        if found and not self._run.scripts:
            return found
        said = ""
        if offered:
            seen, result = self._watch_run(journal, stdin, timeout_s)
            # Nothing is preloaded into a static executable.
            unseen = [one for one in offered if any("-static" in f.name for f in one.flags)]
            found += [link for link in unseen if self._run.mentions(link.output.name)]
            found += [link for link in seen if link in offered]
            said = result.stderr[-_SHOWN_BYTES:].decode(errors="replace").strip()
        if found:
            return list(dict.fromkeys(found))
        if journal.failures:
            raise self._failure(journal, built)
        if not offered:
            raise InputError(
                "the build command linked no program, as far as hotloop could see. It must run "
                "the compilers on this machine, and leave the program inside this folder"
            )
        names = ", ".join(str(self._scratch.mirror.name_of(places[one][0])) for one in offered[:8])
        message = f"the run command starts none of the programs that the build makes: {names}"
        raise InputError(self._scratch.mirror.in_users_terms(f"{message}\n{said}"))

    def _watch_run(
        self, journal: Journal, stdin: bytes, timeout_s: float
    ) -> tuple[list[Link], Finished]:
        seen = []

        def observe(process: Process) -> None:
            if process.real_program.is_relative_to(self._scratch.top):
                seen.append(journal.images.get(binaries.image_fingerprint(process.real_program)))
            elif shell.is_mpi_launcher(process.program.name):
                self._run.ranks = shell.launched_ranks(" ".join(["mpirun", *process.words[1:]]))

        with self._scratch.excursion(), self._interceptor.observing(observe) as variables:
            result = self._run.run(variables, stdin, timeout_s, None)
        if self._interceptor.redirected:
            raise _OutsideError(
                f"the run command gives {self._interceptor.redirected[0]} an absolute path into "
                "this folder, which hotloop must not touch: use a relative one"
            )
        return [link for link in seen if link], result

    def _check(self, plan: Plan, journal: Journal) -> None:
        if not plan.units:
            raise InputError(
                f"the build command links {plan.executables[0].output.name}, but compiles no C, "
                "C++ or Fortran source for it"
            )
        for unit in plan.units:
            if not _is_as_compiled(unit, journal):
                raise InputError(
                    f"the build changes or removes {self._scratch.mirror.name_of(unit.path)} "
                    "after compiling it, so its steps cannot be repeated"
                )


class _FinalError(BuildError):
    """No other way to prepare the tree would help."""


class _OutsideError(InputError):
    """Nor would one here."""


def _is_final(error: HotloopError) -> bool:
    return isinstance(error, _FinalError | _OutsideError)


def _date(paths: Sequence[Path], seconds: float | None) -> None:
    for path in paths:
        os.utime(path, None if seconds is None else (seconds, seconds))


def _places(journal: Journal, files: dict[Path, tuple[int, ...]]) -> dict[Link, tuple[Path, ...]]:
    outputs = {link.output: link for link in journal.images.values()}
    places: dict[Link, tuple[Path, ...]] = {}
    for path in sorted(filter(binaries.is_image, files)):
        if link := journal.images.get(binaries.image_fingerprint(path)) or outputs.get(path):
            places[link] = (*places.get(link, ()), path)
    return places


def _size(link: Link, journal: Journal) -> int:
    return sum(len(journal.texts[unit]) for one in link.with_libraries() for unit in one.units())


def _is_about(failed: Process, objects: Sequence[str]) -> bool:
    """Whether an old object may have been linked in place of the one that it did not make."""
    stems = {Path(word).name.split(".")[0] for word in failed.words[1:] if re.match(r"[^-]", word)}
    return any(name.split(".")[0] in stems for name in objects)


def _is_as_compiled(unit: Unit, journal: Journal) -> bool:
    return unit.path.exists() and unit.path.read_bytes() == journal.texts[unit]
