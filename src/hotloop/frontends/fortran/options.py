"""What a file's suffix and flags say about how it is to be read. The rules are gfortran's."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hotloop.ir.dialect import Dialect, Language
from hotloop.toolchain.compilation import Compilation

_FIXED_SUFFIXES = (".f", ".for", ".ftn", ".fpp", ".f77")
_FORMS = {"-ffixed-form": True, "-ffree-form": False, "f77": True, "f77-cpp-input": True}
_PREPROCESSING = {"-cpp": True, "-nocpp": False, "f77-cpp-input": True, "f95-cpp-input": True}
_PROMOTION = re.compile(r"-f(real|integer)-(\d+)-\1-(\d+)")


@dataclass(frozen=True)
class Options:
    dialect: Dialect
    is_preprocessed: bool
    awake: str
    """The marks of the conditional lines that are compiled."""
    include_folders: tuple[Path, ...]
    default_kinds: Mapping[str, int]
    promotions: Mapping[tuple[str, int], int]
    has_static_locals: bool


def options_of(compilation: Compilation) -> Options:
    flags, suffix = compilation.flags, compilation.source.suffix
    words = [flag.removeprefix("-x") for flag in flags]
    is_fixed = _last(words, _FORMS, suffix.lower() in _FIXED_SUFFIXES)
    has_openmp = _last(flags, {"-fopenmp": True, "-fno-openmp": False}, "-fopenmp-simd" in flags)
    promotions = filter(None, map(_PROMOTION.fullmatch, flags))
    return Options(
        Dialect(Language.FORTRAN, is_fixed, _line_limit(flags, is_fixed)),
        _last(words, _PREPROCESSING, suffix == ".fpp" or suffix[1:2].isupper()),
        "$" * has_openmp + "d" * ("-fd-lines-as-code" in flags),
        tuple(compilation.folder / folder for folder in _folders(flags)),
        _default_kinds(flags),
        {(found[1], int(found[2])): int(found[3]) for found in promotions},
        any(flag.startswith(("-fno-automatic", "-fmax-stack-var-size")) for flag in flags),
    )


def _last(flags: Sequence[str], meanings: Mapping[str, bool], default: bool) -> bool:
    return next((meanings[flag] for flag in reversed(flags) if flag in meanings), default)


def _line_limit(flags: Sequence[str], is_fixed: bool) -> int | None:
    prefix = f"-f{'fixed' if is_fixed else 'free'}-line-length-"
    for flag in reversed(flags):
        if flag.startswith(prefix):
            columns = flag.removeprefix(prefix)
            return int(columns) or None if columns.isdecimal() else None
    return 72 if is_fixed else 132


def _folders(flags: Sequence[str]) -> Iterator[str]:
    for flag, following in zip(flags, (*flags[1:], ""), strict=False):
        if flag.startswith(("-I", "-J")):
            yield flag[2:] or following


def _default_kinds(flags: Sequence[str]) -> dict[str, int]:
    real = next((kind for kind in (16, 10, 8) if f"-fdefault-real-{kind}" in flags), 4)
    integer = 8 if "-fdefault-integer-8" in flags else 4
    double = 8 if real == 4 or "-fdefault-double-8" in flags else 16
    return {"real": real, "complex": real, "double": double, "integer": integer, "logical": integer}
