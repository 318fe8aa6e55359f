"""Which OpenMP flags a patch may ask for, given the compiler and the program's own pragmas."""

from dataclasses import dataclass

from hotloop.measure.program import Program
from hotloop.toolchain.flags import has_openmp
from hotloop.verify import harm_of_flags

THREADS, VECTORS = "-fopenmp", "-fopenmp-simd"


@dataclass(frozen=True)
class Abilities:
    given: tuple[str, ...]
    """The user's own flags."""
    flag: str | None
    """The strongest OpenMP flag that is in force or may be added."""
    notes: tuple[str, ...] = ()
    wakes_code: bool = False
    """Whether the program has OpenMP code of its own, so that only `flag` is known to be safe."""

    def flags_for(self, wanted: set[str]) -> tuple[str, ...]:
        """Without a flag the pragmas are ignored, and the code is still right."""
        if not wanted or self.flag is None or has_openmp(self.given):
            return ()
        flag = self.flag if THREADS in wanted or self.wakes_code else VECTORS
        return () if flag in self.given else (flag,)


def find_abilities(program: Program, uses_openmp: bool, threads: int) -> Abilities:
    given, notes = program.target.flags, []
    if has_openmp(given):
        return Abilities(given, THREADS)
    for flag in [THREADS] * (threads > 1) + [VECTORS]:
        if not program.compiler.supports(flag):
            notes.append(f"The compiler cannot build with {flag}; `hotloop doctor` says more.")
        elif uses_openmp and (harm := harm_of_flags(program, [flag], threads)):
            notes.append(f"No patch uses {flag}: {harm.reason}")
        else:
            return Abilities(given, flag, tuple(notes), uses_openmp)
    return Abilities(given, None, tuple(notes))
