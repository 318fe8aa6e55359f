"""Compiles many versions into one program, and runs their trials."""

import os
import re
import signal
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from random import Random

from generated.programs import C_HEAD
from generated.versions import THREADS, Finding

_HERE = Path(__file__).parent
_SIZES = [(0, 0), (0, 5), (1, 1), (1, 6), (2, 0), (3, 2), (5, 1), (7, 11), (13, 6), (17, 16)]
_TRAP_OVERFLOW = "-fsanitize=signed-integer-overflow", "-fsanitize-undefined-trap-on-error"
_TOLERANCES = {"double": 1e-9, "float": 1e-3, "int": 0}


@dataclass(frozen=True)
class Build:
    name: str
    flags: tuple[str, ...]
    c_compiler: str = "gcc"
    environment: dict[str, str] = field(default_factory=dict, hash=False)


MEMORY = Build(
    "memory",
    (
        *("-O0", "-fopenmp", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"),
        "--param=asan-instrumentation-with-call-threshold=0",
        "-fsanitize-undefined-trap-on-error",
    ),
    environment={
        "ASAN_OPTIONS": "redzone=256:quarantine_size_mb=4:handle_sigill=1",
        "OMP_THREAD_LIMIT": "1",
    },
)
"""The last two flags halve the time to compile. Drop the last to learn what an `ILL` stands for."""
RACES = Build(
    "races",
    ("-O0", "-fopenmp", "-fsanitize=thread"),
    "clang-19",
    {"TSAN_OPTIONS": "ignore_noninstrumented_modules=1:halt_on_error=1", "KMP_BLOCKTIME": "0"},
)
"""Archer, a part of LLVM's OpenMP, tells the sanitizer of barriers. It serves gfortran too."""
VECTORS = Build("vectors", ("-O2", "-march=native", "-fopenmp-simd"))
"""Sanitizers keep a compiler from acting on `omp simd`. This one also goes without threads."""


def checked(folder, versions, build, tally: Counter):
    """Returns the findings. `tally` counts the versions, and those whose new loops did work."""
    if not versions:
        return []
    if errors := _compile(folder, versions, build):
        if len(versions) == 1:
            return [Finding(versions[0], errors)]
        halves = versions[: len(versions) // 2], versions[len(versions) // 2 :]
        return [one for half in halves for one in checked(folder, half, build, tally)]
    trials = [(at, *one) for at, version in enumerate(versions) for one in _trials(version, build)]
    environment = {"OMP_NUM_THREADS": str(THREADS), "OMP_WAIT_POLICY": "passive"}
    if build is RACES:
        environment["OMP_TOOL_LIBRARIES"] = str(_llvm_libraries() / "libarcher.so")
    findings, worked = [], set()
    while trials:
        ran = subprocess.run(
            [folder / "trials"],
            input="".join(" ".join(map(str, trial)) + "\n" for trial in trials),
            env={"PATH": os.environ["PATH"], **environment, **build.environment},
            capture_output=True,
            text=True,
            timeout=600,
        )
        outcomes = ran.stdout.split()
        worked |= {trial[0] for trial, one in zip(trials, outcomes, strict=False) if one == "same"}
        if ran.returncode == 0:
            break
        # A leak shows only after the last trial.
        at, n, m, overlap, *_ = trials[min(len(outcomes), len(trials) - 1)]
        cause = ran.stderr[:3000] or signal.strsignal(abs(ran.returncode))
        message = f"{build.name}: n = {n}, m = {m}, overlap {overlap}\n{cause}"
        findings.append(Finding(versions[at], message))
        trials = [trial for trial in trials if trial[0] > at]
    tally.update(
        {f"{build.name}: built": len(versions), f"{build.name}: ran new loops": len(worked)}
    )
    return findings


def _trials(version, build):
    """Sizes, each with a way of overlapping and two arrays for it; see driver.c."""
    program, random = version.program, Random(version.origin)
    sizes = _SIZES[-3:-1] if build is RACES else list(_SIZES)
    for size in sorted(set(version.sizes)):
        near = [size - 1, size, size + 1, 2 * size + 1]
        if build is not RACES:
            sizes += [(one, random.choice(near if size < 30 else [3, 7])) for one in near]
            sizes += [(random.choice([3, 7]), one) for one in near]
        elif size > 5:
            sizes += [(size + 3, 5), (5, size + 3), *[(2 * size + 1,) * 2] * (size < 33)]
    trials = [(n, m, 0, 0, 0) for n, m in dict.fromkeys(sizes)]
    data = [at for at, name in enumerate(program.ranks) if program.type_of(name) != "int"]
    for overlap in (1, 2, 3) * (program.may_overlap and bool(data)):
        for _ in range(1 if build is RACES else 3):
            pair = random.sample(data, 2) if data[1:] else data * 2
            trials.append((*random.choice(_SIZES[-3:-1]), overlap, *pair))
    return trials


def compile_originals(folder, programs):
    """With all else that the builds of one batch share. None of it needs a sanitizer's library."""
    suffix = programs[0].suffix
    originals = [
        _named(program, program.text(), program.name) + program.caller() for program in programs
    ]
    probes = [program.probe() + program.description() for program in programs]
    (folder / f"originals{suffix}").write_text(C_HEAD * (suffix == ".c") + "".join(originals))
    (folder / "probes.c").write_text(C_HEAD + '#include "driver.h"\n' + "".join(probes))
    errors = _run_all(
        folder,
        ["gcc", "-O1", "-c", _HERE / "driver.c"] * (not (folder / "driver.o").exists()),
        ["gcc", f"-I{_HERE}", "-ffp-contract=off", "-c", "probes.c"],
        ["gcc", *_TRAP_OVERFLOW, "-ffp-contract=off", "-c", f"originals{suffix}"],
    )
    assert not errors, errors


def _named(program, text, name):
    """As gfortran would name it for the linker."""
    return text.replace(program.name, name + "_" * (program.suffix == ".c"))


def _compile(folder, versions, build):
    """Returns the compiler's errors."""
    suffix = versions[0].program.suffix
    code, declarations, entries = [], ['#include "driver.h"'], []
    for at, version in enumerate(versions):
        program, text = version.program, version.text
        if build is RACES:
            # Else the first thread to wake might take all of so few passes.
            text = text.replace("schedule(dynamic)", "schedule(static, 1)")
            # If it is empty, each thread writes its dead counter. Only we force threads on it.
            text = text.replace("parallel do simd", "parallel do")
        code.append(_named(program, text, f"version{at}"))
        described, kernels = f"program{program.seed}", (f"{program.name}_", f"version{at}_")
        declarations += [f"extern const struct program {described};"]
        declarations += [f"void {kernel}();" for kernel in kernels]
        entries.append(f"{{&{described}, {', '.join(kernels)}, {_tolerance(version)}}},")
    table = [*declarations, "const struct version versions[] = {", *entries, "};"]
    (folder / "table.c").write_text("\n".join(table))
    flags = [*build.flags, "-ffp-contract=off", "-w"]
    if suffix == ".c":
        compiler, head = build.c_compiler, C_HEAD + "void fell_back_(void);\n"
    else:
        # Without its headers, gfortran calls no vector versions of `sin`.
        compiler, head = "gfortran", ""
        flags += ["-nostdinc", f"-fintrinsic-modules-path={_fortran_modules()}"]
        flags += ["-fcheck=bounds,do", "-ffrontend-optimize"] * (build is MEMORY)
    (folder / f"versions{suffix}").write_text(head + "".join(code))
    linking = [flag for flag in build.flags if flag != "-fopenmp" or build is not RACES]
    if build is RACES:
        linking += [_llvm_libraries() / "libomp.so", f"-Wl,-rpath,{_llvm_libraries()}"]
    objects = ["versions.o", "originals.o", "probes.o", "driver.o"]
    return _run_all(
        folder,
        [compiler, *flags, "-c", f"versions{suffix}"],
        [compiler, f"-I{_HERE}", "table.c", *objects, *linking, "-lm", "-o", "trials"],
    )


def _tolerance(version):
    program = version.program
    if "reassociate" in version.rewrites:
        return _TOLERANCES["float" if program.is_mixed else program.number]
    # The compiler may choose which of 0 and -0 is the greater.
    return 1e-300 if re.search("operator='m", repr(program.nests)) else 0


def _run_all(folder, *commands):
    for command in filter(None, commands):
        built = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if built.returncode:
            return built.stderr[:3000]
    return ""


@cache
def _llvm_libraries():
    folder = subprocess.check_output(["clang-19", "-print-resource-dir"], text=True)
    return Path(folder.strip()).parents[1]


@cache
def _fortran_modules():
    return subprocess.check_output(["gfortran", "-print-file-name=finclude"], text=True).strip()
