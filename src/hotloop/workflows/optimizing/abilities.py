"""Which OpenMP flags a patch may ask for, given the compiler and the program's own pragmas."""

from dataclasses import dataclass

from hotloop.measure.program import Program
from hotloop.verify import flag_is_harmless

THREADS, VECTORS = "-fopenmp", "-fopenmp-simd"


@dataclass(frozen=True)
class Abilities:
    given: tuple[str, ...]
    """The user's own flags."""
    flag: str | None
    """The strongest OpenMP flag that is in force or may be added."""
    notes: tuple[str, ...] = ()

    def flags_for(self, wanted: set[str]) -> tuple[str, ...]:
        """Without a flag the pragmas are ignored, and the code is still right."""
        if not wanted or self.flag is None or _has_threads(self.given):
            return ()
        flag = THREADS if THREADS in wanted and self.flag == THREADS else VECTORS
        return () if flag in self.given else (flag,)


def find_abilities(program: Program, uses_openmp: bool, threads: int) -> Abilities:
    given, notes = program.target.flags, []
    if _has_threads(given):
        return Abilities(given, THREADS)
    for flag in [THREADS] * (threads > 1) + [VECTORS]:
        if not program.compiler.supports(flag):
            notes.append(f"The compiler cannot build with {flag}; `hotloop doctor` says more.")
        elif uses_openmp and (harm := flag_is_harmless(program, [flag], threads)):
            notes.append(f"No patch uses {flag}: {harm.reason}")
        else:
            return Abilities(given, flag, tuple(notes))
    return Abilities(given, None, tuple(notes))


def _has_threads(flags: tuple[str, ...]) -> bool:
    return any(flag.partition("=")[0] == THREADS for flag in flags)
