"""Rewrites a Fortran subroutine under a fixed schedule, and runs it beside the original.

The subroutine is `kernel(n, m, a, b, c, r)`. Its arrays start at (-2, 0), and `r` is a result.
"""

import re
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from hotloop.analysis.model import Model, build_model
from hotloop.emit.fortran import file_edits, print_visit
from hotloop.frontends.fortran import FortranReader
from hotloop.ir.dialect import Language
from hotloop.ir.outline import FunctionOutline
from hotloop.ir.replacement import Change
from hotloop.ir.source import Refusal
from hotloop.machine.host import Host
from hotloop.measure.sites import Output, Site, Variant
from hotloop.measure.splicing import on_threads
from hotloop.schedule.candidates import Proposer
from hotloop.schedule.recipe import first_recipes
from hotloop.toolchain.compilation import Compilation
from hotloop.toolchain.compiler import Compiler

HOST = Host(2, 32, 16, 32 << 10, 512 << 10, 32 << 20, "any")
EXPLICIT, ASSUMED = "(-2:37, 0:39)", "(-2:, 0:)"
GFORTRAN = Compiler(("gfortran",), "gfortran", language=Language.FORTRAN)

_FALLBACK = re.compile(rb"(?m)^[\t !C]+the original loop")
_MAIN = """
module counts
  integer :: fallbacks
end module
subroutine fell_back
  use counts
  fallbacks = fallbacks + 1
end subroutine
program both
  use counts
  implicit none
  interface
    subroutine any_kernel(n, m, a, b, c, r)
      integer :: n, m
      double precision :: a{shape}, b{shape}, c{shape}, r
    end subroutine
  end interface
  procedure(any_kernel) :: {names}
  integer, parameter :: w = 40, cells = 3 * w * w
  integer, parameter :: ns(*) = [0, 0, 1, 1, 2, 3, 5, 7, 13, 16, 29]
  integer, parameter :: ms(*) = [0, 5, 1, 6, 0, 2, 1, 11, 6, 16, 27]
  double precision, target :: pool(cells + 1)
  double precision :: expected(cells + 1)
  integer :: size_at, sharing, version, guarded_out = 0
  do size_at = 1, size(ns)
    do sharing = 0, {sharings}
      call run(0, ns(size_at), ms(size_at))
      expected = pool
      do version = 1, {versions}
        fallbacks = 0
        call run(version, ns(size_at), ms(size_at))
        if (any(abs(pool - expected) > {tolerance} * (1 + abs(expected)))) then
          print *, "version, n, m, sharing:", version, ns(size_at), ms(size_at), sharing
          stop 1
        end if
        if (fallbacks > 0 .and. ns(size_at) > 20 .and. sharing == 0) guarded_out = 1
      end do
    end do
  end do
  print '(i0)', guarded_out
contains
  subroutine run(version, n, m)
    integer, value :: version, n, m
    double precision, pointer :: a(:, :), b(:, :), c(:, :)
    integer :: cell
    pool = [(mod(cell * 37, 101) / 53d0 - 0.7d0, cell = 0, cells)]
    a(1:w, 1:w) => pool
    b(1:w, 1:w) => pool(w * w + 1:)
    c(1:w, 1:w) => pool(2 * w * w + 1:)
    if (sharing == 1) b => a
    if (sharing == 2) c(1:w, 1:w) => pool(w + 4:)
    if (sharing == 3) b => a(:, w:1:-1)
    select case (version)
{calls}
    end select
  end subroutine
end program
"""


@dataclass
class Kernel:
    folder: Path
    function: FunctionOutline
    model: Model | Refusal

    @property
    def site(self):
        nest = self.model.nest
        visit, arrays, scalars = print_visit(self.model)
        outputs = [tuple(Output(v.text, v.type) for v in group) for group in (arrays, scalars)]
        return Site(nest.file, nest.span, 0, outputs[0], visit.text, outputs[1], (), nest.dialect)

    def following(self, *recipes):
        made = filter(None, map(Proposer(self.model).make, recipes))
        return [candidate.replacement for candidate in made]

    def proposed(self, reassociate=False):
        return self.following(*first_recipes(self.model, HOST, True, reassociate))

    def patched(self, replacement) -> bytes:
        change = Change(self.model.nest, replacement, self.function.preamble_at)
        return self.model.nest.file.edited(file_edits([change]))

    def agrees(self, *replacements, tolerance=0, flags=("-fopenmp",), sharings=3) -> bool:
        """Fails unless all give the original's results. True if large sizes passed the guards."""
        assert replacements
        nest, site = self.model.nest, self.site
        # The sizes here are too small to be worth threads, but must meet them all the same.
        forced = (replace(r, text=on_threads(site, Variant(r.text), 3).code) for r in replacements)
        texts = [nest.file.data, *map(self.patched, forced)]
        versions = b"\n".join(
            _FALLBACK.sub(b"      call fell_back", re.sub(rb"(?i)\bkernel\b", name, text))
            for name, text in ((b"kernel%d" % number, text) for number, text in enumerate(texts))
        )
        main = _MAIN.format(
            shape=ASSUMED if ASSUMED.encode() in nest.file.data else EXPLICIT,
            names=", &\n".join(f"kernel{number}" for number in range(len(texts))),
            sharings=sharings,
            versions=len(replacements),
            tolerance=f"{tolerance:e}".replace("e", "d"),
            calls="\n".join(
                f"case ({number}); call kernel{number}(n, m, a, b, c, pool(cells + 1))"
                for number in range(len(texts))
            ),
        )
        kernels = f"kernels{nest.file.path.suffix}"
        (self.folder / kernels).write_bytes(versions)
        (self.folder / "main.f90").write_text(main)
        shown = versions.decode("latin-1")
        options = ["-fcheck=bounds", "-ffp-contract=off", "-Werror=line-truncation", *flags]
        command = ["gfortran", *options, kernels, "main.f90", "-o", "both"]
        built = subprocess.run(command, capture_output=True, text=True, cwd=self.folder)
        assert built.returncode == 0, built.stderr + shown
        environment = {"OMP_NUM_THREADS": "1", "OMP_WAIT_POLICY": "passive"}
        ran = subprocess.run(
            [self.folder / "both"], capture_output=True, text=True, env=environment, timeout=120
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr + shown
        return ran.stdout == "0\n"


def kernel(folder, body, shape=EXPLICIT, declarations="", **choices) -> Kernel:
    code = f"""subroutine kernel(n, m, a, b, c, r)
  implicit none
  integer :: n, m, i, j, k, t
  double precision :: a{shape}, b{shape}, c{shape}, r, s
  {declarations}{body}
end subroutine kernel
"""
    return kernel_from(folder, code, **choices)


def fixed_kernel(folder, body, **choices) -> Kernel:
    code = f"""      SUBROUTINE KERNEL(N, M, A, B, C, R)
      IMPLICIT DOUBLE PRECISION (A-H, O-Z)
      DIMENSION A{EXPLICIT}, B{EXPLICIT}, C{EXPLICIT}{body}
      END
"""
    return kernel_from(folder, code, name="kernel.f", **choices)


def kernel_from(folder, code, name="kernel.f90", loops=1, depth=0, first=0) -> Kernel:
    (folder / name).write_bytes(code if isinstance(code, bytes) else code.encode())
    compilation = Compilation(Path(name), folder, Language.FORTRAN, GFORTRAN, ("-O2",))
    reader = FortranReader(folder, [compilation])
    (function,) = (one for one in reader.functions_in(Path(name)) if one.name.lower() == "kernel")
    outlines = function.loops
    for _ in range(depth):
        outlines = outlines[0].inner
    nest = reader.read(function, outlines[first : first + loops])
    if depth:
        # The front end does not offer a loop with labels that the code around it uses.
        nest = replace(nest, obstacles=())
    return Kernel(folder, function, nest if isinstance(nest, Refusal) else build_model(nest))


def new_code(replacement) -> str:
    """The rewritten loops alone, on one line."""
    text = replacement.text.partition("the original loop")[0]
    joined = re.sub(r"&\r?\n( *!\$omp&)?|\n     \S|\n.\$OMP&", " ", text)
    return " ".join(joined.split())
