"""The programs to compare: our own, or those that a TOML file lists."""

import tomllib
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError


class SuiteError(Exception):
    """The suite file is unusable."""


class Program(BaseModel, frozen=True, extra="forbid"):
    name: str = Field(pattern=r"^\w[\w.+-]*$")
    folder: Path
    sources: list[str] = Field(min_length=1)
    function: str
    cflags: str = ""
    arguments: list[str] = Field(default_factory=list)


class _Suite(BaseModel, extra="forbid"):
    program: list[Program] = Field(min_length=1)


def own_programs() -> list[Program]:
    folder = Path(__file__).parent / "programs"
    return [
        Program(name=source.stem, folder=folder, sources=[source.name], function="kernel")
        for source in sorted(folder.glob("*.c"))
    ]


def load_suite(path: Path) -> list[Program]:
    try:
        listed = _Suite.model_validate(tomllib.loads(path.read_text())).program
    except ValidationError as error:
        first = error.errors()[0]
        raise SuiteError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    except (OSError, ValueError) as error:
        raise SuiteError(f"{path}: {error}") from error
    programs = [each.model_copy(update={"folder": path.parent / each.folder}) for each in listed]
    for program in programs:
        for source in program.sources:
            if not (program.folder / source).is_file():
                raise SuiteError(f"{path}: {program.folder / source} does not exist")
    return programs
