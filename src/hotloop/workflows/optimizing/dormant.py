"""Frees -fopenmp for a patch where a few stale OpenMP lines keep the program from building with it.

All of them become comments, or none: a `parallel` without its `critical` would be a race.
"""

from contextlib import suppress
from dataclasses import dataclass

from hotloop.emit.dormant import commenting_edits
from hotloop.ir.replacement import THREADS
from hotloop.ir.source import SourceFile
from hotloop.measure.program import BuildError, Program
from hotloop.report import AdjustmentReport
from hotloop.schedule.notes import Rewrite
from hotloop.toolchain.flags import has_openmp

MOST_LINES = 20
"""More are a parallel version of the program, which its author should mend."""


@dataclass(frozen=True)
class Silenced:
    original: SourceFile
    contents: bytes
    line: int

    @property
    def report(self) -> AdjustmentReport:
        return AdjustmentReport(
            id=Rewrite.COMMENT_OUT_OPENMP,
            description="made plain comments of OpenMP lines that your build ignores, since the "
            f"program does not compile when {THREADS} wakes them",
            file=str(self.original.path),
            line=self.line,
            function="",
        )


def silence_stale_openmp(program: Program) -> list[Silenced]:
    """Amends the scratch copy, so it must come before any source is read."""
    if any(has_openmp(one.flags) for one in program.compilations):
        return []
    found, count = [], 0
    for path in program.texts:
        file = SourceFile(path, (program.root / path).read_bytes())
        edits = commenting_edits(file)
        if edits is None or (edits and not program.is_patchable(path)):
            return []
        if edits:
            line = file.data.count(b"\n", 0, min(edit.start for edit in edits)) + 1
            found.append(Silenced(file, file.edited(edits), line))
            count += len(edits)
    if not 0 < count <= MOST_LINES or not program.supports(THREADS):
        return []
    with suppress(BuildError):
        program.build(flags=[THREADS])
        return []
    contents = {one.original.path: one.contents for one in found}
    with suppress(BuildError):
        # Equal code shows that the edits fell on nothing but ignored lines.
        if program.build(contents, strict=True).code_digest == program.build().code_digest:
            program.amend(contents)
            return found
    return []
