"""What can be told of a module whose source is not part of the build."""

import gzip
import re
import zlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

_INTEGERS = {"int8": 1, "int16": 2, "int32": 4, "int64": 8}
KINDS = {
    "iso_fortran_env": {**_INTEGERS, "real32": 4, "real64": 8, "real128": 16},
    "iso_c_binding": {
        **{f"c_{name}_t": kind for name, kind in _INTEGERS.items()},
        "c_signed_char": 1,
        "c_bool": 1,
        "c_short": 2,
        "c_int": 4,
        "c_long": 8,
        "c_long_long": 8,
        "c_size_t": 8,
        "c_intptr_t": 8,
        "c_ptrdiff_t": 8,
        "c_float": 4,
        "c_double": 8,
        "c_float_complex": 4,
        "c_double_complex": 8,
    },
}
_NAMES = {
    "iso_c_binding": r"c_.*",
    "iso_fortran_env": r"(iostat|stat|atomic|compiler)_.*|.*_(unit|kinds|storage_size|type)",
    "mpi": r"(p?mpi|ompi|mpich|mpix)_.*",
    "mpi_f08": r"(p?mpi|ompi|mpich|mpix)_.*",
    "omp_lib": r"(omp|kmp|openmp)_.*",
    "omp_lib_kinds": r"omp_.*",
    "openacc": r"(acc|openacc)_.*",
    "ieee_arithmetic": r"ieee_.*",
    "ieee_exceptions": r"ieee_.*",
    "ieee_features": r"ieee_.*",
}


def may_export(module: str, name: str, folders: Iterable[Path]) -> bool:
    if module in _NAMES:
        return re.fullmatch(_NAMES[module], name) is not None
    compiled = (_quoted_names(folder / f"{module}.mod") for folder in folders)
    names = next(filter(None, compiled), None)
    return names is None or name in names


@cache
def _quoted_names(path: Path) -> frozenset[str]:
    """gfortran's module files are compressed text, with every name between quotes."""
    try:
        text = gzip.decompress(path.read_bytes()).decode("latin-1")
    except (OSError, EOFError, zlib.error):
        return frozenset()
    return frozenset(re.findall(r"(?<=')[\w$]+(?=')", text.lower()))
