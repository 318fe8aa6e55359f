"""Parses a C file once, and reads nests from it on request."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from clang.cindex import Config, Diagnostic, TranslationUnit, TranslationUnitLoadError

from hotloop.frontends.c.callees.catalog import Callees
from hotloop.frontends.c.flags import read_flags
from hotloop.frontends.c.outline import outline
from hotloop.frontends.c.procedure import describe_procedure
from hotloop.frontends.c.region import read_region
from hotloop.frontends.c.syntax import Syntax
from hotloop.frontends.c.unit import Unit, describe
from hotloop.ir.nest import Nest
from hotloop.ir.outline import FunctionOutline, LoopOutline
from hotloop.ir.procedure import Procedure
from hotloop.ir.source import Refusal, Span


class CSource:
    """One translation unit."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._callees = Callees()
        self._loops: dict[str, dict[LoopOutline, Syntax]] = {}
        outlines = []
        preambles: dict[int, int] = {}
        for name, function in unit.functions.items():
            found, self._loops[name] = outline(unit, function, preambles.get(function.file))
            preambles[function.file] = found.preamble_at
            outlines.append(found)
        self.functions: tuple[FunctionOutline, ...] = tuple(outlines)
        """Those defined in the file and in the user's own headers."""

    @cached_property
    def uses_openmp(self) -> bool:
        """Whether `-fopenmp` could change the program, judging by inactive text as well."""
        unit = self._unit
        words = [token.text for text in unit.user_texts for token in text.tokens]
        return any(
            line[:2] == ["pragma", "omp"]
            or "_OPENMP" in line
            or ("_Pragma" in line and any(word.strip('" ').split()[:1] == ["omp"] for word in line))
            or (line[:1] == ["define"] and "omp" in line)
            for line in [*unit.directives, words]
        )

    def read(self, function: FunctionOutline, loops: Sequence[LoopOutline]) -> Nest:
        """Reads one loop at any depth, or several that directly follow each other."""
        name = function.name
        usage = self._callees.usage(self._unit, self._unit.functions[name])
        span = Span(loops[0].span.start, loops[-1].span.end, loops[0].span.line)
        nodes = [self._loops[name][loop] for loop in loops]
        return read_region(usage, nodes, span)

    def procedure(self, function: FunctionOutline) -> Procedure:
        own = self._unit.functions[function.name]
        usage, span = self._callees.usage(self._unit, own), own.text.span(own.body.offset, own.end)
        return describe_procedure(usage, lambda: read_region(usage, [own.body], span))


def parse(
    path: Path, flags: Sequence[str], root: Path, *, builtin_include: Path | None = None
) -> CSource | Refusal:
    """`flags` are the user's own; `builtin_include` is their compiler's private header folder."""
    root = Path(os.path.realpath(root))
    if not os.access(root / path, os.R_OK) or not (root / path).is_file():
        return Refusal(f"{path} cannot be read", 0)
    chosen = read_flags(flags, root)
    # Warnings are off because clang rejects by default much that gcc only warns about.
    arguments = ["-x", "c", "-Wno-everything", "-ferror-limit=0", *chosen.arguments]
    # Without an -isystem of ours, the bindings add their C++ library, which has its own math.h.
    arguments += ["-isystem", f"{Config.resource_dir}/include"]
    if builtin_include:
        arguments += ["-idirafter", str(builtin_include)]
    parsed = _load(root / path, [*arguments, *chosen.machine]) or _load(root / path, arguments)
    if parsed is None:
        return Refusal(f"clang cannot parse {path} with these flags", 0)
    for diagnostic in parsed.diagnostics:
        if diagnostic.severity == Diagnostic.Fatal:
            location = diagnostic.location
            here = location.file is not None and location.file.name == parsed.spelling
            return Refusal(
                f"{path} cannot be parsed: {describe(diagnostic)}",
                location.line if here else 0,
                "pass the -I and -D flags that the file is built with",
            )
    return CSource(Unit(parsed, chosen, root))


def _load(path: Path, arguments: list[str]) -> TranslationUnit | None:
    options = TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD
    try:
        return TranslationUnit.from_source(path, arguments, options=options)
    except (TranslationUnitLoadError, UnicodeEncodeError):
        return None
