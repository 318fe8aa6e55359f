"""Says where in the user's build a new flag belongs."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hotloop.ir.dialect import Language
from hotloop.measure.builds.plan import Plan
from hotloop.measure.builds.relocation import CMAKE_CACHE
from hotloop.measure.scratch import Mirror
from hotloop.toolchain import shell
from hotloop.toolchain.binaries import is_binary
from hotloop.toolchain.flags import flag_words
from hotloop.toolchain.languages import language_of_driver

_ASSIGNMENT = re.compile(r" *(?:(?:export|override) +)*([\w.]+)\s*[:?+]*=(.*)")
_REFERENCE = re.compile(r"\$[({]?(\w[\w.]*)")
_COMPILER_VARIABLE = re.compile(r"(?i)(\w*_|MPI)?(CC|CXX|FC|F77|F9\d|LD)|.*(COMP|LINK|FORT).*")
_FLAG_VARIABLE = re.compile(r"(?i).*(FLAG|OPT).*")
_BUILT_IN = {Language.C: "CFLAGS", Language.CXX: "CXXFLAGS", Language.FORTRAN: "FFLAGS"}
_MOST_PLACES = 8


@dataclass(frozen=True)
class _Line:
    place: str
    text: str


def advise(plan: Plan, mirror: Mirror, build: str, flags: Sequence[str]) -> str:
    spelled = shlex.join(flags)
    if advice := _for_cmake(plan, mirror, spelled):
        return advice
    root = mirror.copy_of(mirror.root)
    named = [root / word for word in shell.words_of(build) if os.access(root / word, os.R_OK)]
    scripts = [path for path in named if path.is_file() and not is_binary(path)]
    files = plan.makefiles or [path for path in scripts if path.suffix in ("", ".sh", ".bash")]
    lines = [line for path in _with_included(files) for line in _lines(path, mirror, plan)]
    places = list(dict.fromkeys(_places(lines, plan, build, is_make=bool(plan.makefiles))))
    if not places:
        return f"Add {spelled} to every compile and link command that `{build}` runs."
    shown = [*places[:_MOST_PLACES], *["their like elsewhere"] * (len(places) > _MOST_PLACES)]
    return (
        f"Add {spelled} to {_listed(shown)}, so that it reaches every compile and the link. "
        "Then rebuild from clean."
    )


def _for_cmake(plan: Plan, mirror: Mirror, spelled: str) -> str | None:
    main = plan.executables[0]
    folders = (folder for folder in (main.folder, *main.folder.parents))
    cache = next((at / CMAKE_CACHE for at in folders if (at / CMAKE_CACHE).exists()), None)
    text = os.fsdecode(cache.read_bytes()) if cache and cache.is_relative_to(mirror.base) else ""
    if not (home := re.search(r"(?m)^CMAKE_HOME_DIRECTORY:\w+=(.*)", text)):
        return None
    lists = Path(home[1], "CMakeLists.txt")
    text = os.fsdecode(lists.read_bytes())
    call = re.search(r"(?im)^[ \t]*project\s*\([^)]*\)", text)
    line = text.count("\n", 0, call.end()) + 1 if call else 1
    return (
        f"Add the lines `add_compile_options({spelled})` and `add_link_options({spelled})` after "
        f"project() at {mirror.name_of(lists)}:{line}, so that they reach the target "
        f"{main.output.name} and its libraries."
    )


def _with_included(files: Iterable[Path]) -> list[Path]:
    found = [(path, path.parent) for path in files if path.is_file()]
    for path, folder in found:
        for names in re.findall(r"(?m)^[-s]?include +(.*)", os.fsdecode(path.read_bytes())):
            # A variable at the start usually leads to this folder or one above it.
            for name in (re.sub(r"^\$[({]\w+[)}]/", "", name) for name in names.split()):
                tries = (at / name for at in (folder, *folder.parents[:2]))
                other = next((one.resolve() for one in tries if os.access(one, os.R_OK)), None)
                if other and other.is_file() and all(other != known for known, _ in found):
                    found.append((other, folder))
    return [path for path, _ in found]


def _lines(path: Path, mirror: Mirror, plan: Plan) -> Iterator[_Line]:
    name, number = mirror.name_of(path), 1
    if name in plan.generated:
        return
    for line in re.split(r"(?<!\\)\n", os.fsdecode(path.read_bytes()).replace("\r", "")):
        yield _Line(f"{name}:{number}", line.replace("\\\n", " ").partition("#")[0])
        number += line.count("\n") + 1


def _places(lines: Sequence[_Line], plan: Plan, build: str, is_make: bool) -> Iterator[str]:
    assigned: dict[str, list[_Line]] = {}
    commands = []
    for line in lines:
        if found := _ASSIGNMENT.match(line.text):
            assigned.setdefault(found[1], []).append(_Line(line.place, found[2]))
        elif (line.text.startswith("\t") or not is_make) and _starts_compiler(line.text):
            commands.append(line)
    used = {word for unit in plan.units for word in flag_words(unit.flags)}
    used |= {word for link in plan.links for word in flag_words(link.flags)}

    def where(name: str) -> str:
        if re.search(rf"\b{re.escape(name)}=", build):
            return f"{name} in the build command"
        if name not in assigned:
            return f"{name} (a new line `{name} += ...` in {lines[0].place.rpartition(':')[0]})"
        # Of several, as under `ifdef DEBUG`, the one whose flags the build really had.
        best = max(assigned[name], key=lambda line: _agreement(line.text, used))
        return f"{name} ({best.place})"

    def expanded(command: _Line) -> str:
        """With what stands in a variable such as `FCOMPILE = $(FC) -c $(FFLAGS)`."""
        compilers = filter(_COMPILER_VARIABLE.fullmatch, _REFERENCE.findall(command.text))
        held = (line.text for name in compilers for line in assigned.get(name, ()))
        return " ".join([command.text, *held])

    for command in commands:
        names = list(filter(_FLAG_VARIABLE.fullmatch, _REFERENCE.findall(expanded(command))))
        names.sort(key=lambda name: (name not in assigned, name == "CPPFLAGS"))
        is_known = names and (is_make or names[0] in assigned)
        yield where(names[0]) if is_known else f"the command at {command.place}"
    if is_make and lines:
        # make's built-in rules compile what no recipe does.
        texts = " ".join(map(expanded, commands))
        has_rule = re.search(r"\s-c\b|COMPILE\.", texts)
        apart = (unit for unit in plan.units if unit.is_separate or not commands)
        for name in sorted({_BUILT_IN[unit.compiler.language] for unit in apart}):
            if name not in _REFERENCE.findall(texts) and (name in assigned or not has_rule):
                yield where(name)
        if not commands:
            yield where("LDFLAGS")


def _starts_compiler(command: str) -> bool:
    for part in re.split(r"&&|;", command):
        first = next(iter(part.strip("\t @-+").split()), "").strip('"')
        if variable := _REFERENCE.match(first):
            if _COMPILER_VARIABLE.fullmatch(variable[1]):
                return True
        elif language_of_driver(name := Path(first).name) or re.fullmatch(r"mpi[cfCgi].*", name):
            return True
    return False


def _agreement(value: str, used: set[str]) -> int:
    flags = [word for word in value.replace('"', " ").split() if word.startswith("-")]
    return sum(1 if flag in used else -100 for flag in flags)


def _listed(things: Sequence[str]) -> str:
    return things[0] if len(things) == 1 else f"{', '.join(things[:-1])} and {things[-1]}"
