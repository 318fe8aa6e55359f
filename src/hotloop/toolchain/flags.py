"""A compiler's flags, grouped with their values and sorted by the step that needs them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

INCLUDE_FOLDERS = ("-I", "-iquote", "-isystem", "-idirafter")
INCLUDE_FILES = ("-include", "-imacros")
_JOINABLE = (*INCLUDE_FOLDERS, *INCLUDE_FILES, "-L", "-l", "-D", "-U", "-J")
_TAKES_VALUE = {
    *_JOINABLE,
    *("-o", "-x", "-u", "-z", "-T", "-MF", "-MT", "-MQ", "-mllvm", "-target", "-isysroot"),
    *("-Xlinker", "-Xclang", "-Xassembler", "-Xpreprocessor", "--param", "--sysroot"),
    *("-B", "-e", "-MJ", "-rpath", "-include-pch", "-dumpbase", "-dumpdir", "-aux-info"),
    *("-module", "-module-dir", "-fintrinsic-modules-path"),
}
_MODULE_FOLDERS = ("-J", "-module", "-module-dir")
_LINKING = {
    *("", "-l", "-L", "-u", "-z", "-T", "-e", "-Xlinker", "-rpath"),
    *("-rdynamic", "-pie", "-no-pie", "-shared"),
}
_ABI = ("-m32", "-m64", "-mx32", "-mabi=", "-mcmodel=", "-target", "--target=", "--sysroot")
_C99_FOR = {
    **dict.fromkeys(("-ansi", "-std=c89", "-std=c90", "-std=iso9899:1990"), "-std=c99"),
    **dict.fromkeys(("-std=gnu89", "-std=gnu90"), "-std=gnu99"),
}
# We choose the outputs ourselves, and the sampler needs the symbols and the files' true names.
_OURS_TO_CHOOSE = re.compile(
    r"-[ocs]|-M(M?D|[PFTQJ].*)|-Wp,-M.*|-save-temps.*|-dump(base|dir)|-include-pch"
    r"|-gsplit-dwarf.*|-gtoggle|-f(debug|file)-prefix-map=.*|-fdebug-compilation-dir=.*"
)
_STRIPS = re.compile(r"-[sSx]|--?strip-(all|debug)|--?discard-all")


@dataclass(frozen=True)
class Flag:
    name: str
    """Empty for a file that is given bare, such as a library."""
    value: str | None = None

    @property
    def words(self) -> tuple[str, ...]:
        if self.value is None:
            return (self.name,)
        if len(self.name) == 0 or (len(self.name) == 2 and self.name in _JOINABLE):
            return (self.name + self.value,)
        return (self.name, self.value)

    @property
    def is_for_linker(self) -> bool:
        return self.name in _LINKING or self.name.startswith(("-Wl,", "-static", "-fuse-ld="))

    @property
    def sets_abi(self) -> bool:
        return self.name.startswith(_ABI)

    @property
    def makes_warnings_fatal(self) -> bool:
        return self.name.startswith(("-Werror", "-pedantic-errors"))


def group_flags(words: Iterable[str]) -> list[Flag]:
    """All that a command line holds, with its inputs and outputs."""
    flags = []
    rest = filter(None, words)
    for word in rest:
        if word in _TAKES_VALUE:
            flags.append(Flag(word, next(rest, None)))
        elif name := next((name for name in _JOINABLE if word.startswith(name)), None):
            flags.append(Flag(name, word.removeprefix(name)))
        elif re.match(r"-o(?!penmp|pt-)|-x(c|c\+\+|none|f77.*|f95.*|.*-header)$", word):
            flags.append(Flag(word[:2], word[2:]))
        elif word.startswith(("-", "@")):
            flags.append(Flag(word))
        else:
            flags.append(Flag("", word))
    return flags


def parse_flags(words: Iterable[str]) -> tuple[Flag, ...]:
    return without_outputs(group_flags(words))


def without_outputs(flags: Iterable[Flag]) -> tuple[Flag, ...]:
    """Drops what names an output or loses symbols. A folder for modules is then only read."""
    kept = []
    for flag in flags:
        if flag.name in _MODULE_FOLDERS:
            kept.append(Flag("-I", flag.value))
        elif flag.name.startswith("-Wl,"):
            parts = [part for part in flag.name.split(",") if not _STRIPS.fullmatch(part)]
            kept += [Flag(",".join(parts))] * (len(parts) > 1)
        elif flag.name == "-Xlinker":
            kept += [flag] * (not _STRIPS.fullmatch(flag.value or ""))
        elif not _OURS_TO_CHOOSE.fullmatch(flag.name):
            kept.append(flag)
    return tuple(kept)


def with_c99(flags: Iterable[Flag]) -> tuple[Flag, ...]:
    """Raises C89 to C99, but keeps what `inline` means."""
    given = tuple(flags)
    standards = [flag.name for flag in given if flag.name.startswith(("-std=", "-ansi"))]
    if not standards or not (newer := _C99_FOR.get(standards[-1])):
        return given
    return (*given, Flag(newer), Flag("-fgnu89-inline"))


def flag_words(flags: Iterable[Flag]) -> tuple[str, ...]:
    return tuple(word for flag in flags for word in flag.words)


def has_openmp(words: Iterable[str]) -> bool:
    return any(word.partition("=")[0] in ("-fopenmp", "-qopenmp") for word in words)
