"""What instructions count as, in the spelling that objdump gives them."""

import subprocess

import pytest

from hotloop.analysis.instructions import chain_cycles, describe, ends_counted_loop
from hotloop.toolchain.disassembly import code_symbols, disassemble
from sample_machines import QUAD

CASES = {
    "vfmadd231pd (%rax), %ymm1, %ymm0": "flops=8 packed_flops=8 load=1 array_bytes=32 store=0",
    "vfnmsub132sd 8(%rsp), %xmm1, %xmm0": "flops=2 packed_flops=0 stack=1 array_bytes=0",
    "vmulps %zmm1, %zmm2, %zmm3": "flops=16 packed_in_64=16 flops_of_4=16 load=0",
    "divpd %xmm1, %xmm0": "divide=1 flops=2 fast_fp=0",
    "vsqrtss (%rdi), %xmm0, %xmm0": "sqrt=1 flops=1 array_bytes=4",
    "vrsqrtps %ymm0, %ymm1": "sqrt=0 fast_fp=1",
    "vxorpd %xmm0, %xmm0, %xmm0": "fp=0",
    "vmovupd %zmm0, (%rax,%rdx,8){%k1}": "store=1 load=0 array_bytes=64",
    "vbroadcastsd (%rax), %ymm0": "load=1 array_bytes=8",
    "vgatherdpd %ymm2, (%rax,%xmm1,8), %ymm0": "gather=1 load=1 store=0",
    "cvtss2sd (%rax), %xmm0": "convert=1 array_bytes=4",
    "cvtsi2sd %eax, %xmm0": "convert=0",
    "addl $1, (%rax)": "load=1 store=1 array_bytes=8 atomic=0",
    "lock cmpxchg %rcx, (%rdx)": "atomic=1 store=1",
    "cmpl $0, (%rax)": "load=1 store=0 array_bytes=4",
    "movslq (%rax), %rdx": "array_bytes=4",
    "lea 8(%rax), %rdx": "load=0",
    "idivl (%rcx)": "integer_divide=1 store=0",
    "fmulp %st, %st(1)": "x87=1 flops=1 load=0",
    "fstpt (%rax)": "store=1 load=0",
    "push %rbx": "stack=1 store=1",
    "popcnt %rax, %rbx": "load=0",
    "call *16(%rax)": "call=1 indirect_call=1",
    "call *16(%rip)": "call=1 indirect_call=0",
    "jne .": "branch=1 jump=0",
    "notrack jmp *%rax": "branch=0 jump=1",
}


def assembled(folder, lines):
    text = "\n".join([".type f, @function", "f:", *lines, ".size f, .-f", ""])
    subprocess.run(["as", "-o", folder / "f.o"], input=text, text=True, check=True)
    return disassemble(folder / "f.o", code_symbols(folder / "f.o"))


def test_kinds_flops_and_bytes(tmp_path):
    for (text, facts), instruction in zip(CASES.items(), assembled(tmp_path, CASES), strict=True):
        expected = {name: int(value) for name, value in (one.split("=") for one in facts.split())}
        assert {name: describe(instruction).get(name, 0) for name in expected} == expected, text


@pytest.mark.parametrize(
    ("lines", "is_counted"),
    [
        (["add $32, %rax", "cmp %rax, %rdx"], True),
        (["inc %r8", "cmp %r8d, %esi"], True),
        (["sub $1, %ecx"], True),
        (["add $8, %rax", "cmpl $0, (%rax)"], False),
        (["add $8, %rax", "comisd %xmm0, %xmm1"], False),
    ],
)
def test_a_loops_own_test_is_told_from_a_choice(tmp_path, lines, is_counted):
    assert ends_counted_loop(assembled(tmp_path, [*lines, "jne f"])) is is_counted


@pytest.mark.parametrize(
    ("lines", "cycles"),
    [
        (["movsd (%rax), %xmm1", "mulsd (%rdx), %xmm1", "addsd %xmm1, %xmm0"], 4),
        (["vfmadd231pd (%rax), %ymm1, %ymm0", "vdivpd %ymm2, %ymm0, %ymm0"], 18),
        (["vmulpd (%rax), %ymm1, %ymm0", "vmovupd %ymm0, (%rdx)"], 0),
        (["pxor %xmm0, %xmm0", "addsd (%rax), %xmm0"], 0),
    ],
)
def test_the_chain_from_one_iteration_to_the_next(tmp_path, lines, cycles):
    assert chain_cycles(assembled(tmp_path, lines), QUAD.latency_cycles) == cycles
