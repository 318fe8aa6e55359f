"""Which flags a patch may ask for, given the compilers and the program's own pragmas."""

from dataclasses import dataclass

from hotloop.ir.dialect import Language
from hotloop.ir.replacement import THREADS, VECTORS, WIDE_VECTORS, for_openmp
from hotloop.machine.host import Host
from hotloop.measure.program import Program
from hotloop.toolchain.elf import zeroed_bytes
from hotloop.toolchain.flags import has_openmp
from hotloop.verify import harm_of_flags

__all__ = ["THREADS", "VECTORS", "Abilities", "find_abilities", "may_widen"]

# Above the arrays that a patch declares for each thread, and well below the usual stack of 8 MB.
LARGE_LOCALS_STAY_STATIC = f"-fmax-stack-var-size={1 << 19}"
_HALF_A_STACK = 4 << 20


@dataclass(frozen=True)
class Abilities:
    given: tuple[str, ...]
    """The user's own flags, as far as every compilation has them."""
    flag: str | None
    """The strongest OpenMP flag that is in force or may be added."""
    notes: tuple[str, ...] = ()
    wakes_code: bool = False
    """Whether the program has OpenMP code of its own, so that only `flag` is known to be safe."""
    companions: tuple[str, ...] = ()
    """What must come with -fopenmp. Threads then share the large local arrays of a procedure."""
    may_widen: bool = False

    def flags_for(self, wanted: set[str]) -> tuple[str, ...]:
        """Without a flag the pragmas are ignored, and the code is still right."""
        widens = self.may_widen and WIDE_VECTORS in wanted
        return self._openmp_flags(for_openmp(wanted)) + (WIDE_VECTORS,) * widens

    def _openmp_flags(self, wanted: list[str]) -> tuple[str, ...]:
        if not wanted or self.flag is None or has_openmp(self.given):
            return ()
        flag = self.flag if THREADS in wanted or self.wakes_code else VECTORS
        if flag in self.given:
            return ()
        return (flag, *self.companions) if flag == THREADS else (flag,)


def find_abilities(program: Program, uses_openmp: bool, threads: int) -> Abilities:
    given = program.common_flags
    if program.has_openmp:
        return Abilities(given if has_openmp(given) else (*given, THREADS), THREADS)
    notes = []
    for flag in [THREADS] * (threads > 1) + [VECTORS]:
        # It moves Fortran's local arrays to the stack, even where there is no directive.
        moves_arrays = flag == THREADS and Language.FORTRAN in program.languages
        if not program.supports(flag):
            notes.append(f"The compiler cannot build with {flag}; `hotloop doctor` says more.")
            continue
        harm = harm_of_flags(program, [flag], threads) if uses_openmp or moves_arrays else None
        # The program's own threads might call a procedure whose arrays would then be shared.
        may_cure = moves_arrays and not uses_openmp
        if harm is None and not (may_cure and _strains_the_stack(program)):
            return Abilities(given, flag, tuple(notes), uses_openmp)
        if may_cure and _is_cured(program, threads):
            notes.append(
                f"{flag} alone would move large local arrays to the stack, which may not hold "
                f"them; {LARGE_LOCALS_STAY_STATIC} keeps them where they are."
            )
            return Abilities(given, flag, tuple(notes), companions=(LARGE_LOCALS_STAY_STATIC,))
        reason = harm.reason if harm else "it would move large local arrays to the stack"
        notes.append(f"No patch uses {flag}: {reason}")
    return Abilities(given, None, tuple(notes))


def may_widen(program: Program, host: Host) -> bool:
    """Not if the user has chosen a width."""
    option = WIDE_VECTORS.partition("=")[0]
    words = (word for one in program.compilations for word in one.flags)
    is_open = not any(word.startswith(option) for word in words)
    return host.vector_bytes == 64 and is_open and program.supports(WIDE_VECTORS)


def _strains_the_stack(program: Program) -> bool:
    """Another input may reach a procedure that this one does not."""
    builds = program.build(), program.build(flags=[THREADS])
    before, after = (sum(map(zeroed_bytes, (one.path, *one.images))) for one in builds)
    return before - after > _HALF_A_STACK


def _is_cured(program: Program, threads: int) -> bool:
    return program.supports(f"fortran:{LARGE_LOCALS_STAY_STATIC}") and (
        harm_of_flags(program, [THREADS, LARGE_LOCALS_STAY_STATIC], threads) is None
    )
