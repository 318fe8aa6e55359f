"""The original's results in a check build, and whether it gives the same ones a second time."""

import re
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from hotloop.errors import ProgramError
from hotloop.measure.probe_files import ProbeFiles
from hotloop.measure.program import BuildError, Executable, Program, RunError
from hotloop.measure.recording import (
    MEGABYTE,
    Quota,
    SiteRecord,
    build_recorder,
    prepare,
    read_records,
    share_quota,
)
from hotloop.measure.sites import Site
from hotloop.verify.comparison import compare_exactly

_STORED_BYTES = 384 * MEGABYTE
_NEW_SECOND_S = 1.1

# In this order, because clang's -fno-fast-math turns contraction back on.
_STRICT = (
    "-fno-fast-math",
    "-fno-unsafe-math-optimizations",
    "-fno-associative-math",
    "-fno-reciprocal-math",
    "-fsigned-zeros",
    "-fno-finite-math-only",
    "-ffp-contract=off",
)
_ZEROED_LOCALS = "-ftrivial-auto-var-init=zero"
# gcc 12's vectoriser forms fmaddsub whatever -ffp-contract says. Taking the instructions away
# leaves it at work, so that a wrong `simd` pragma still shows.
_NO_FMA = ("-mno-fma", "-mno-fma4", "-mno-avx512f")
_NO_VECTORS = ("-fno-tree-loop-vectorize", "-fno-tree-slp-vectorize")
_ASKS_FOR_FMA = re.compile(rb"__(FMA|AVX512)")

# Fresh heap is filled with 0x3f, an ordinary number as a float or a double. Unlike zeros, it
# shows a lost initialisation. The per-thread cache would hand out blocks unfilled.
_FILLED_HEAP = {"MALLOC_PERTURB_": "192", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
_THREADS = {
    "OMP_NUM_THREADS": "1",
    "OMP_DYNAMIC": "false",
    # Two threads are forced even onto one core, where spinning would take whole time slices.
    "GOMP_SPINCOUNT": "3000",
    "KMP_BLOCKTIME": "0",
}


@dataclass
class Recording:
    records: Mapping[Site, SiteRecord]
    executable: Executable
    """Its `flags` are those of a check build."""
    environment: Mapping[str, str]
    quota: Quota
    began: float
    """On the monotonic clock."""
    wall_s: float
    _second_run: Mapping[Site, SiteRecord] | None = field(default=None, repr=False)

    def second_run(self, program: Program) -> Mapping[Site, SiteRecord]:
        """Digests from another run, made when first asked for."""
        if self._second_run is None:
            wait_for_new_second(self.began)
            sites = list(self.records)
            files = ProbeFiles(program.temporary("second-run"), len(sites))
            prepare(files, sites, Quota(), hashed=True)
            program.run(self.executable, {**self.environment, **files.environment})
            self._second_run = read_records(files, sites)
        return self._second_run


def wait_for_new_second(began: float) -> None:
    """Within one second, a program that is seeded with time() repeats itself."""
    time.sleep(max(0.0, began + _NEW_SECOND_S - time.monotonic()))


def record_reference(program: Program, sites: Sequence[Site], threads: int) -> Recording:
    """The program's own loops run on one thread, whatever `threads` is, to fix their order."""
    sites = list(dict.fromkeys(sites))
    executable = _check_build(program, sites)
    try:
        return _record(program, sites, executable, _THREADS | _FILLED_HEAP)
    except RunError:
        # It may count on fresh heap being zero, or reserve far more than it ever touches.
        return _record(program, sites, executable, _THREADS)


def ensure_repeatable(
    program: Program, reference: Recording, sites: Iterable[Site] | None = None
) -> None:
    """Raises ProgramError if the original differs from itself at one of `sites`, or at any.

    A program that repeats its work for a set time may differ in the number of calls.
    """
    again = reference.second_run(program)
    for site in reference.records if sites is None else sites:
        agreement = compare_exactly(site, reference.records[site], again[site])
        if agreement.problem:
            raise ProgramError(
                "the program gives different results on each run, so no patch can be checked: "
                f"at the loop at {site.place}, {agreement.problem}. If it seeds random numbers "
                "from the clock, give it a fixed seed"
            )


def _check_build(program: Program, sites: Sequence[Site]) -> Executable:
    flags = list(_STRICT)
    if program.compiler.supports(_ZEROED_LOCALS):
        flags.append(_ZEROED_LOCALS)
    if program.compiler.is_clang:
        return build_recorder(program, sites, [*flags, "-fveclib=none"])
    if any(_ASKS_FOR_FMA.search(site.file.data) for site in sites):
        return build_recorder(program, sites, [*flags, *_NO_VECTORS])
    try:
        return build_recorder(program, sites, [*flags, *_NO_FMA])
    except BuildError:
        # Not x86, or intrinsics that need those instructions.
        return build_recorder(program, sites, [*flags, *_NO_VECTORS])


def _record(
    program: Program, sites: Sequence[Site], executable: Executable, environment: Mapping[str, str]
) -> Recording:
    files = ProbeFiles(program.temporary("reference"), len(sites))
    quota = share_quota(files.folder, len(sites), _STORED_BYTES)
    prepare(files, sites, quota, hashed=True)
    began = time.monotonic()
    run = program.run(executable, {**environment, **files.environment})
    return Recording(read_records(files, sites), executable, environment, quota, began, run.wall_s)
