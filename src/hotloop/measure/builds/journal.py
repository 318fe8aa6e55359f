"""Turns the compiler runs of a build into steps.

Outputs are known again by their contents. So it does not matter how a build moves or copies them,
or which tool packs them into an archive.
"""

# The tests in os.path never raise; those of Path do, for long names and closed folders.
# ruff: noqa: PTH113

import functools
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

from hotloop.ir.dialect import Language
from hotloop.measure.builds.intercept import Process
from hotloop.measure.builds.plan import Archive, Link, Unit
from hotloop.measure.scratch import Scratch
from hotloop.toolchain import binaries
from hotloop.toolchain.compiler import identify
from hotloop.toolchain.flags import Flag, parse_flags
from hotloop.toolchain.invocation import Goal, Invocation, Source, read_invocation
from hotloop.toolchain.languages import language_of_driver

_TRIAL = re.compile(r"CMakeFiles/(CMakeTmp|CMakeScratch|[\d.]+/CompilerId)|meson-private|conftest")
_VARIABLES = (
    *("PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "LD_RUN_PATH", "COMPILER_PATH"),
    *("GCC_EXEC_PREFIX", "SOURCE_DATE_EPOCH"),
)
_INCLUDE_VARIABLES = {
    Language.C: {"CPATH": "-I", "C_INCLUDE_PATH": "-isystem"},
    Language.CXX: {"CPATH": "-I", "CPLUS_INCLUDE_PATH": "-isystem"},
    Language.FORTRAN: {},
}
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")


@dataclass
class _Inputs:
    items: list[Flag | Unit | Archive] = field(default_factory=list)
    libraries: list[Link] = field(default_factory=list)
    strangers: list[str] = field(default_factory=list)


class Journal:
    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._kept = scratch.temporary("objects")
        self._began = time.time()
        self._objects: dict[bytes, dict[Path, Unit]] = {}
        self._preprocessed: dict[bytes, Invocation] = {}
        self.texts: dict[Unit, bytes] = {}
        """What each source held when it was compiled."""
        self.images: dict[bytes, Link] = {}
        """By `image_fingerprint`, in the order in which they were linked."""
        self.failures: dict[tuple[Path, str], Process] = {}
        """Compiler runs that failed and were not made good later."""
        self.makefiles: list[Path] = []

    def observe(self, process: Process) -> Callable[[int], None] | None:
        if process.real_program.name in ("make", "gmake"):
            self._note_make(process)
        # The real name, since `gcc` may be a link to ccache, which then starts the compiler.
        if language_of_driver(process.real_program.name) is None:
            return None
        return functools.partial(self._ended, process)

    def adopt(self, invocation: Invocation) -> None:
        """Takes an entry of a compilation database for the origin of an object that is there."""
        words = identify((invocation.program,), Language.C).wrapped_flags
        self._compiled(replace(invocation, items=(*invocation.items, *parse_flags(words))), {})

    def _note_make(self, process: Process) -> None:
        folder, named = process.folder, []
        for option, value in pairwise(process.words):
            if option == "-C":
                folder /= value
            elif option in ("-f", "--file"):
                named.append(value)
        found = [folder / name for name in named or _MAKEFILES if os.path.isfile(folder / name)]
        self.makefiles += [path.resolve() for path in (found if named else found[:1])]

    def _ended(self, process: Process, status: int) -> None:
        call = read_invocation(str(process.program), process.words[1:], process.folder)
        operands = [source.operand for source in call.sources]
        place = self._scratch.mirror.in_users_terms(" ".join([f"{call.folder}/", *operands]))
        has_inputs = operands or any(flag.name in ("", "-l") for flag in call.flags)
        if _TRIAL.search(place) or call.goal is Goal.OTHER or call.output == os.devnull:
            return
        subject = call.folder, call.output or " ".join(operands)
        if status:
            if has_inputs:
                self.failures[subject] = process
            return
        self.failures.pop(subject, None)
        if call.goal is Goal.COMPILE:
            self._compiled(call, process.environment)
        elif call.goal is Goal.LINK and has_inputs:
            self._linked(call, process.environment)
        elif call.output and len(operands) == 1 and os.path.isfile(call.folder / call.output):
            text = (call.folder / call.output).read_bytes()
            self._preprocessed[binaries.fingerprint(text)] = call

    def _compiled(self, call: Invocation, environment: Mapping[str, str]) -> None:
        for source in call.sources:
            if os.path.isfile(output := call.object_of(source)):
                alike = self._objects.setdefault(binaries.fingerprint(output.read_bytes()), {})
                alike[output.resolve()] = self._unit(call, source, environment)

    def _unit(self, call: Invocation, source: Source, environment: Mapping[str, str]) -> Unit:
        flags, path = call.flags_for(source), Path(source.operand)
        first = self._preprocessed.get(binaries.fingerprint((call.folder / path).read_bytes()))
        if first and (first.program, first.folder) == (call.program, call.folder):
            # Ninja has Fortran preprocessed in a step of its own. The user edits what went in.
            original = first.sources[0]
            if Path(original.operand).suffix.lower() == path.suffix.lower():
                earlier, path = first.flags_for(original), Path(original.operand)
                later = (f for f in flags if f not in earlier and f.name != "-fpreprocessed")
                flags = (*(flag for flag in earlier if flag.name != "-P"), *later)
        for variable, name in _INCLUDE_VARIABLES[source.language].items():
            folders = filter(None, environment.get(variable, "").split(":"))
            flags += tuple(Flag(name, folder) for folder in folders)
        compiler = identify((call.program,), source.language)
        is_separate = call.goal is Goal.COMPILE
        unit = Unit(compiler, call.folder, path, flags, _of_note(environment), is_separate)
        self.texts[unit] = unit.path.read_bytes()
        return unit

    def _linked(self, call: Invocation, environment: Mapping[str, str]) -> None:
        output = (call.folder / (call.output or "a.out")).resolve()
        if not binaries.is_image(output):
            return
        inputs = _Inputs()
        for item, file in _with_files(call, environment):
            if isinstance(item, Source):
                inputs.items.append(self._unit(call, item, environment))
            elif file is None or not self._may_be_ours(file):
                inputs.items.append(item)
            else:
                self._take(item, file, inputs)
        language = language_of_driver(Path(call.program).name) or Language.C
        fingerprint = binaries.image_fingerprint(output)
        self.images.pop(fingerprint, None)
        self.images[fingerprint] = Link(
            identify((call.program,), language),
            call.folder,
            output,
            tuple(inputs.items),
            tuple(dict.fromkeys(inputs.libraries)),
            tuple(inputs.strangers),
            _of_note(environment),
        )

    def _may_be_ours(self, file: Path) -> bool:
        is_inside = file.resolve().is_relative_to(self._scratch.top)
        return is_inside or file.suffix == ".o" or file.stat().st_mtime >= self._began - 1

    def _take(self, flag: Flag, file: Path, inputs: _Inputs) -> None:
        if binaries.is_archive(file):
            members = [self._object(Path(n), data) for n, data in binaries.archive_members(file)]
            inputs.strangers += [member.name for member in members if isinstance(member, Path)]
            is_known = any(isinstance(member, Unit) for member in members)
            inputs.items.append(Archive(tuple(members)) if is_known else flag)
        elif binaries.is_binary(file) and not binaries.is_image(file):
            found = self._object(file.resolve(), file.read_bytes())
            inputs.items.append(found if isinstance(found, Unit) else Flag("", str(found)))
            inputs.strangers += [file.name] * isinstance(found, Path)
        else:
            inputs.items.append(flag)
            if library := self.images.get(binaries.image_fingerprint(file)):
                inputs.libraries.append(library)
            else:
                inputs.strangers.append(file.name)

    def _object(self, path: Path, data: bytes) -> Unit | Path:
        """Its unit, or else a copy that the build cannot delete."""
        fingerprint = binaries.fingerprint(data)
        if alike := self._objects.get(fingerprint):
            return alike.get(path) or next(reversed(alike.values()))
        copy = self._kept / fingerprint.hex()[:16] / path.name
        copy.parent.mkdir(exist_ok=True)
        copy.write_bytes(data)
        return copy


def _of_note(environment: Mapping[str, str]) -> dict[str, str]:
    """A build script may have loaded a module."""
    return {name: environment[name] for name in _VARIABLES if name in environment}


def _with_files(
    call: Invocation, environment: Mapping[str, str]
) -> Iterator[tuple[Flag | Source, Path | None]]:
    """Each item with the file that the linker reads for it, unless that is the system's."""
    named = [flag.value for flag in call.flags if flag.name == "-L" and flag.value]
    folders = [*named, *filter(None, environment.get("LIBRARY_PATH", "").split(":"))]
    always = is_static = any(flag.name in ("-static", "-static-pie") for flag in call.flags)
    for item in call.items:
        files = []
        if isinstance(item, Flag):
            if mode := re.findall(r",-B(static|dynamic)", item.name):
                is_static = always or mode[-1] == "static"
            elif item.name == "" and item.value:
                files = [call.folder / item.value]
            elif item.name == "-l" and item.value:
                names = [f"lib{item.value}.so"] * (not is_static) + [f"lib{item.value}.a"]
                names = [item.value[1:]] if item.value.startswith(":") else names
                files = [call.folder / folder / name for folder in folders for name in names]
        yield item, next(filter(os.path.isfile, files), None)
