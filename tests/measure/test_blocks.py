"""Counting blocks in the compiler's assembly: the counts are exact and the results unchanged."""

import itertools
from pathlib import Path

import pytest

from hotloop import InputError
from hotloop.analysis.instructions import describe
from hotloop.measure.blocks import count_blocks
from hotloop.measure.blocks.assembler import with_counters
from hotloop.measure.program import Program, Target
from hotloop.toolchain.disassembly import code_symbols

SOURCE = r"""
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>
double a[3][1003], b[1003];
__attribute__((noinline)) void scale(double *restrict to, int n)
{
    for (int i = 0; i < n; i++) to[i] = 2.5 * to[i] + b[i];
}
__attribute__((noinline)) int order(double x, double y, int k)
{
    switch (k) { case 0: return x == y; case 1: return 5; case 2: return 9; case 3: return x != y;
                 case 4: return k * (int)x; case 5: return (int)y; }
    return x < y ? -1 : x > y ? 1 : x == y ? 0 : 7;
}
void *work(void *row) { for (int r = 0; r < 5000; r++) scale(row, 1003 - (b[0] > 0)); return 0; }
int main(void)
{
    if (!fork()) { work(a[2]); _exit(0); }
    pthread_t thread;
    pthread_create(&thread, 0, work, a[1]);
    work(a[0]);
    pthread_join(thread, 0);
    wait(0);
    int sum = 0;
    for (int k = 0; k < 7; k++) sum += order(b[0] + 1, 2, k) + order(b[0] / b[1], 3, k + 6);
    return sum != 0 + 5 + 9 + 1 + 4 + 2 - 1 + 7 * 7;
}
"""


def counted(tmp_path, flags):
    (tmp_path / "p.c").write_text(SOURCE)
    with Program(Target(tmp_path, (Path("p.c"),), (*flags.split(), "-pthread"))) as program:
        executable = program.build()
        # The compiler may clone a function under another name.
        names = [symbol.name for symbol in code_symbols(executable.path)]
        return count_blocks(program, executable, names, 1, 60)


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", "-O0"),
        ("gcc", "-O3 -march=native -pipe"),
        ("gcc", "-O2 -static -funroll-loops"),
        ("clang-19", "-O3 -march=native"),
    ],
)
def test_flops_are_exact_over_threads_and_children(tmp_path, monkeypatch, compiler, flags):
    monkeypatch.setenv("CC", compiler)
    blocks = counted(tmp_path, flags)
    flops = sum(b.runs * describe(one).get("flops", 0) for b in blocks for one in b.instructions)
    assert 0 <= flops - 3 * 5000 * 1003 * 2 <= 14
    assert not any("%gs" in one.operands for b in blocks for one in b.instructions)
    assert all(0 <= (b.fall_throughs or 0) <= b.runs for b in blocks)


def test_assembly_that_cannot_be_read_is_a_clear_error(tmp_path):
    with pytest.raises(InputError, match="AT&T assembly"):
        counted(tmp_path, "-O2 -masm=intel")


def rewritten(*lines):
    text = "\n".join(one if one.endswith(":") or "APP" in one else f"\t{one}" for one in lines)
    return with_counters(f"\t.type f, @function\nf:\n{text}\n", ["f"], itertools.count())


def test_a_tight_loop_is_counted_from_outside():
    text = rewritten("nop", ".L2:", "addq $32, %rax", "cmpq %rax, %rdx", "jne .L2", "ret")
    before, loop = text.split(".Lhotloop1:")
    assert "subq %rax, %gs:8" in before
    assert "%gs" not in loop.partition("jne .Lhotloop1")[0]


@pytest.mark.parametrize("other", ["movl (%rdi), %eax", "cltq", "call g", "idivq %rcx"])
def test_a_register_that_something_else_changes_counts_nothing(other):
    text = rewritten(".L2:", "addq $32, %rax", other, "cmpq %rax, %rdx", "jne .L2", "ret")
    assert "Lhotloop" not in text


def test_flags_that_are_still_needed_are_kept():
    text = rewritten(
        "cmpl %esi, %edi", "je .L3", "jmp .L4", ".L3:", "ret", ".L4:", "setg %al", "ret"
    )
    assert "incq" not in text.partition("je .L3")[2].partition("jmp .L4")[0]


def test_the_users_own_assembly_is_left_alone():
    lines = ["#APP", ".L9:", "decq %rcx", "jnz .L9", "#NO_APP"]
    assert "#APP\n.L9:\n\tdecq %rcx\n\tjnz .L9\n#NO_APP" in rewritten(*lines, "ret")
