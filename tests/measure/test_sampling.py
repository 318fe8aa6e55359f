"""Each scene of one program spends nearly all of its time in a known place."""

import platform
import re
import shutil
from pathlib import Path

import pytest

from hotloop.ir.outline import FunctionOutline, LoopOutline
from hotloop.ir.source import SourceFile, Span
from hotloop.measure import sampling
from hotloop.measure.attribution import attribute
from hotloop.measure.program import Program, RunError, Target
from hotloop.measure.sampling import Profile, sample
from hotloop.measure.scratch import Mirror
from hotloop.toolchain.compiler import Compiler, find_c_compiler
from hotloop.toolchain.symbols import Frame

SCENES = r"""
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#define APART __attribute__((noinline))
#define IS(name) !strcmp(getenv("SCENE"), name)
enum { N = 1 << 17 };
double a[N], b[N];
static inline double step(double x) {
  return x / (x * x + 3) + 1;
}
static inline void inlined(int n) {
  for (int i = 1; i < n; i++) {
    a[i] = step(a[i - 1]);
  }
}
APART void libm(int n) {
  for (int i = 0; i < n; i++) {
    a[i] = pow(b[i] + i, 1.3);
  }
}
APART void copy(double *restrict to, double *restrict from, long n) {
  for (long i = 0; i < n; i++) {
    to[i] = from[i];
  }
}
APART void faults(volatile char *pages) {
  for (int i = 0; i < 1024; i++) {
    pages[i * 4096] = 1;
  }
}
APART void threads(int n) {
  #pragma omp parallel for \
      num_threads(2)
  for (int i = 0; i < n; i++) {
    a[i] = pow(b[i] + i, 1.3);
  }
}
APART void lopsided(int n) {
  #pragma omp parallel for num_threads(2) schedule(static)
  for (int i = 0; i < 2; i++) {
    if (i == 1) libm(n);
  }
}
APART int recursive(int n) {
  if (n == 0) libm(N);
  return n ? recursive(n - 1) * 3 % 7 : 1;
}
APART int sleepy(int n) {
  for (int i = 0; i < 20; i++) {
    libm(n / 20);
    if (usleep(100)) exit(9);
  }
  return 0;
}
int main(int argc, char **argv) {
  int n = N + 1 - argc, status;
  if (IS("crash")) *(volatile int *)argv[1] = 0;
  if (IS("fork") && fork()) return wait(&status), status;
  if (IS("short")) return inlined(n), 0;
  if (IS("threads")) threads(2);
  char *pages = mmap(0, 1 << 26, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct timespec used = {0};
  for (int t = 0; !used.tv_sec && used.tv_nsec < 125000000; t++) {
    syscall(SYS_clock_gettime, CLOCK_PROCESS_CPUTIME_ID, &used);
    if (IS("inlined")) inlined(n);
    if (IS("libm") || IS("fork")) libm(n);
    if (IS("copy")) copy(a, b, n), copy(b, a, n), copy(a, b, n), copy(b, a, n);
    if (IS("faults")) faults(pages), madvise(pages, 1 << 22, MADV_DONTNEED);
    if (IS("threads")) threads(n);
    if (IS("lopsided")) lopsided(n);
    if (IS("recursive")) recursive(n / 4000);
    if (IS("sleepy")) sleepy(n);
  }
  _exit(0);
}
"""

FUNCTION = re.compile(r"^\w[^\n(]* (\w+)\([^\n]*\{$.*?^\}", re.MULTILINE | re.DOTALL)
LOOP = re.compile(r"^( +)for .*?^\1\}", re.MULTILINE | re.DOTALL)


def outline(text):
    """Enough of a parser for evenly indented C."""
    file = SourceFile(Path("scenes.c"), text.encode())

    def extent(match):
        first, last = (text.count("\n", 0, at) + 1 for at in match.span())
        return Span(*match.span(), first), last

    def loops(outer):
        found = LOOP.finditer(text, text.index("\n", outer.start()), outer.end())
        return tuple(LoopOutline(*extent(match), loops(match)) for match in found)

    return {
        match[1]: FunctionOutline(match[1], file, *extent(match), 0, 0, loops(match), frozenset())
        for match in FUNCTION.finditer(text)
    }


FUNCTIONS = outline(SCENES)


@pytest.fixture(autouse=True)
def few_samples_suffice(monkeypatch):
    monkeypatch.setattr(sampling, "WANTED_SAMPLES", 100)
    monkeypatch.setattr(sampling, "RERUN_FOR_S", 30)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    root = tmp_path_factory.mktemp("scènes x")
    (root / "scenes.c").write_text(SCENES)
    target = Target(root, (Path("scenes.c"),), ("-O3", "-fopenmp"))
    clang = shutil.which("clang-19") or shutil.which("clang")
    static = Target(root, target.sources, (*target.flags, "-static"))
    with (
        Program(target, find_c_compiler()) as with_cc,
        Program(target, Compiler((clang or "clang",), "clang")) as with_clang,
        Program(static, find_c_compiler()) as linked_statically,
    ):
        yield {"cc": with_cc, "clang": with_clang if clang else None, "static": linked_statically}


def play(program, scene, **environment):
    if program is None:
        pytest.skip("clang is not installed")
    profile = sample(program, program.build(), {"SCENE": scene, **environment})
    return profile, attribute(profile, list(FUNCTIONS.values()))


def own(shares, name):
    return shares.own_share(FUNCTIONS[name], FUNCTIONS[name].loops[0])


def total(shares, name):
    return shares.total_share(FUNCTIONS[name], FUNCTIONS[name].loops[0])


@pytest.mark.parametrize("build", ["cc", "clang", "static"])
@pytest.mark.parametrize("scene", ["inlined", "libm", "copy", "threads"])
def test_time_goes_to_the_loop_that_caused_it(programs, build, scene):
    _, shares = play(programs[build], scene)
    assert own(shares, scene) > 0.75
    assert shares.function_share(FUNCTIONS[scene]) >= own(shares, scene)
    assert own(shares, "main") < 0.25
    assert total(shares, "main") > 0.75
    assert own(shares, "faults") == 0


@pytest.mark.parametrize("clock", ["perf", "timer"])
@pytest.mark.parametrize(
    ("scene", "loop", "least"),
    [("faults", "faults", 0.4), ("fork", "libm", 0.75), ("sleepy", "libm", 0.5)],
)
def test_both_clocks_see_the_kernel_and_children_and_wake_no_sleeper(
    programs, clock, scene, loop, least
):
    _, shares = play(programs["cc"], scene, HOTLOOP_SAMPLER_CLOCK=clock)
    assert own(shares, loop) > least


@pytest.mark.parametrize("build", ["cc", "clang", "static"])
def test_a_workers_time_reaches_the_loop_around_its_call(programs, build):
    _, shares = play(programs[build], "lopsided", OMP_WAIT_POLICY="passive")
    assert own(shares, "libm") > 0.7
    assert total(shares, "lopsided") > 0.7


def test_recursion_hides_no_caller(programs):
    profile, shares = play(programs["cc"], "recursive")
    assert total(shares, "main") > 0.75
    assert max(map(len, profile.stacks)) < 15


def test_a_short_program_is_run_until_there_are_enough_samples(programs):
    profile, shares = play(programs["cc"], "short")
    assert profile.runs > 1
    assert profile.sample_count >= 100
    assert own(shares, "inlined") > 0.5


def test_a_crash_is_still_reported(programs):
    with pytest.raises(RunError, match="SIGSEGV"):
        play(programs["cc"], "crash")


def test_recursion_that_needs_its_tail_calls_is_sampled_with_them(tmp_path):
    text = "volatile long sum;\nvoid down(long n) {\n  if (n) sum += n, down(n - 1);\n}\n"
    text += "int main(void) {\n  down(50000000);\n}\n"
    (tmp_path / "scenes.c").write_text(text)
    with Program(Target(tmp_path, (Path("scenes.c"),), ("-O2",)), find_c_compiler()) as program:
        profile = sample(program, program.build())
    down = outline(text)["down"]
    assert attribute(profile, [down]).function_share(down) > 0.75


@pytest.mark.skipif(platform.machine() != "x86_64", reason="optional: its assembly is for x86")
def test_wrong_unwinding_tables_cost_only_their_own_samples(tmp_path):
    text = r"""#include <math.h>
void misleading(long);
__asm__(".text; misleading: .cfi_startproc; .cfi_def_cfa %rax, 8; xor %eax, %eax;"
        "1: dec %rdi; jnz 1b; ret; .cfi_endproc");
volatile double x = 1.1;
__attribute__((noinline))
void powers(void) {
  for (int i = 0; i < 10000000; i++) {
    x = pow(x, 0.5) + 1;
  }
}
int main(void) {
  misleading(50000000);
  powers();
}
"""
    (tmp_path / "scenes.c").write_text(text)
    with Program(Target(tmp_path, (Path("scenes.c"),), ("-O2",)), find_c_compiler()) as program:
        profile = sample(program, program.build())
    powers = outline(text)["powers"]
    assert attribute(profile, [powers]).function_share(powers) > 0.6


def test_shares_of_a_known_profile(tmp_path):
    text = """\
void f(void) {
  for (;;) {
    #pragma omp parallel for \\
        private(x)
    // rows
    for (;;) {
      g();
    }
    g();
  }
}
void g(void) {
  x();
  for (;;) {
  }
}
"""
    f, g = outline(text).values()

    def stack(*lines):
        return tuple(Frame("?", f.file.path, line) for line in lines)

    stacks = {stack(14, 7, 3): 1, stack(13, 7): 2, stack(13, 9): 4, stack(3): 8, stack(): 1}
    shares = attribute(Profile(1, 1, 16, stacks, Mirror(tmp_path, tmp_path / "copy")), [f, g])
    loops = [(f, f.loops[0]), (f, f.loops[0].inner[0]), (g, g.loops[0])]
    assert [16 * shares.own_share(*loop) for loop in loops] == [14, 10, 1]
    assert [16 * shares.total_share(*loop) for loop in loops] == [15, 11, 1]
    assert [16 * shares.function_share(function) for function in (f, g)] == [15, 7]
