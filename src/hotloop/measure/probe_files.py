"""The probes' C sources, and the mapped files through which they talk to us."""

import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hotloop.ir.variables import ScalarType
from hotloop.measure.program import Program
from hotloop.measure.sites import Site


class Format(IntEnum):
    """`enum hotloop_format` of probe_common.h. A complex number is two of its parts."""

    INTEGER = 0
    ADDRESS = 1
    BINARY16 = 2
    BINARY32 = 3
    BINARY64 = 4
    X87 = 5
    BINARY128 = 6


def words(*names: str) -> list[tuple[str, str]]:
    """Fields of type uint64_t."""
    return [(name, "u8") for name in names]


OUTPUT = np.dtype(words("format", "element_size", "stored", "in_order", "any_order", "current"))


def native_file(name: str) -> Path:
    return Path(str(resources.files("hotloop.measure") / "native" / name))


def support_files(probe: str) -> tuple[Path, ...]:
    return native_file("probe_common.c"), native_file(f"probe_{probe}.c")


def part_size(scalar: ScalarType) -> int:
    return scalar.size // 2 if scalar.kind == "complex" else scalar.size


def format_of(scalar: ScalarType) -> Format:
    if scalar.kind == "pointer":
        return Format.ADDRESS
    if scalar.kind in ("signed", "unsigned"):
        return Format.INTEGER
    if part_size(scalar) == 16:
        is_x87 = platform.machine() == "x86_64" and "float128" not in scalar.spelling.lower()
        return Format.X87 if is_x87 else Format.BINARY128
    by_size = {2: Format.BINARY16, 4: Format.BINARY32, 8: Format.BINARY64}
    return by_size.get(part_size(scalar), Format.INTEGER)


@dataclass(frozen=True)
class ProbeFiles:
    """A folder of files named SITE.NAME, each an array of the C structs that a probe maps."""

    folder: Path
    site_count: int

    @property
    def environment(self) -> dict[str, str]:
        return {
            "HOTLOOP_PROBE_FOLDER": str(self.folder),
            "HOTLOOP_PROBE_SITES": str(self.site_count),
        }

    def path(self, site: int, name: str) -> Path:
        return self.folder / f"{site}.{name}"

    def write(self, site: int, name: str, data: NDArray[Any]) -> None:
        data.tofile(self.path(site, name))

    def write_outputs(self, number: int, site: Site) -> None:
        table = np.zeros(len(site.outputs), OUTPUT)
        table["format"] = [format_of(output.type) for output in site.outputs]
        table["element_size"] = [output.type.size for output in site.outputs]
        self.write(number, "outputs", table)

    def reserve(self, site: int, name: str, size: int) -> None:
        """Zeros that take up no disk until a probe writes to them."""
        with self.path(site, name).open("wb") as file:
            file.truncate(size)

    def read(self, site: int, name: str, dtype: DTypeLike, count: int = -1) -> NDArray[Any]:
        return np.fromfile(self.path(site, name), dtype, count)


@contextmanager
def temporary_files(program: Program, site_count: int) -> Iterator[ProbeFiles]:
    files = ProbeFiles(program.temporary("probes"), site_count)
    try:
        yield files
    finally:
        shutil.rmtree(files.folder, ignore_errors=True)
