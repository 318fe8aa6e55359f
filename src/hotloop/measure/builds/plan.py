"""The steps that make a program: a graph from its executables down to its sources."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from hotloop.ir.dialect import Language
from hotloop.toolchain.compiler import Compiler
from hotloop.toolchain.flags import Flag


@dataclass(frozen=True, eq=False)
class Unit:
    """One source, compiled in one way."""

    compiler: Compiler
    folder: Path
    source: Path
    """As the compiler was given it, in `folder`."""
    flags: tuple[Flag, ...]
    environment: Mapping[str, str] = field(default_factory=dict)
    is_separate: bool = False
    """Whether the user's build compiles it by another command than the one that links."""

    @property
    def path(self) -> Path:
        return self.folder / self.source

    @property
    def operand(self) -> str:
        return f"./{self.source}" if str(self.source).startswith(("-", "@")) else str(self.source)

    @property
    def is_fortran(self) -> bool:
        return self.compiler.language is Language.FORTRAN


@dataclass(frozen=True, eq=False)
class Archive:
    members: tuple[Unit | Path, ...]
    """A path is an object whose source we did not see."""


@dataclass(frozen=True, eq=False)
class Link:
    compiler: Compiler
    folder: Path
    output: Path
    items: tuple[Flag | Unit | Archive, ...]
    libraries: tuple["Link", ...] = ()
    """The project's shared libraries, which flags among the items name."""
    strangers: tuple[str, ...] = ()
    """The names of the project's own objects and libraries whose source we did not see."""
    environment: Mapping[str, str] = field(default_factory=dict)

    @property
    def flags(self) -> list[Flag]:
        return [item for item in self.items if isinstance(item, Flag)]

    @property
    def is_shared(self) -> bool:
        return Flag("-shared") in self.items

    def units(self) -> Iterator[Unit]:
        for item in self.items:
            members = item.members if isinstance(item, Archive) else [item]
            yield from (member for member in members if isinstance(member, Unit))

    def with_libraries(self) -> list["Link"]:
        """Itself first."""
        below = (link for library in self.libraries for link in library.with_libraries())
        return list(dict.fromkeys([self, *below]))


@dataclass(frozen=True)
class Plan:
    executables: tuple[Link, ...]
    """Those that the run starts, the main one first."""
    places: Mapping[Link, tuple[Path, ...]] = field(default_factory=dict)
    """Where in the scratch copy the run expects each link's output."""
    spare: tuple[Unit, ...] = ()
    """Compiled but not linked. A Fortran module of constants need not be."""
    generated: frozenset[Path] = frozenset()
    """The files that the build wrote."""
    makefiles: tuple[Path, ...] = ()
    may_load_more: bool = False
    """Whether the build makes a shared library that only `dlopen` could reach."""

    @cached_property
    def links(self) -> list[Link]:
        every = (link for one in self.executables for link in one.with_libraries())
        return list(dict.fromkeys(every))

    @cached_property
    def units(self) -> list[Unit]:
        return list(dict.fromkeys(unit for link in self.links for unit in link.units()))

    @property
    def strangers(self) -> list[str]:
        return [name for link in self.links for name in link.strangers]
