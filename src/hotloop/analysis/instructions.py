"""What x86-64 instructions do, as far as an assessment asks."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from hotloop.machine.model import Latencies
from hotloop.toolchain.disassembly import Instruction

_ARITHMETIC = re.compile(
    r"v?(?P<operation>fn?m(?:add|sub|addsub|subadd)\d*|add|sub|addsub|h(?:add|sub)|mul|div|sqrt"
    r"|min|max|rcp\d*|rsqrt\d*)(?P<form>[sp])(?P<type>[sd])"
)
_X87_ARITHMETIC = re.compile(r"fi?(?P<operation>add|sub|mul|div|sqrt)r?p?[sl]?")
_KINDS = {
    "integer_divide": re.compile(r"i?div[bwlq]?"),
    "convert": re.compile(r"v?cvt(ss2sd|sd2ss|ps2pd|pd2ps)[xy]?"),
    "x87": re.compile(r"f(?!x|wait).*"),
    "gather": re.compile(r"vp?(gather|scatter).*"),
    "branch": re.compile(r"j(?!mp).*"),
    "jump": re.compile(r"jmp.?|ret.?"),
    "call": re.compile(r"call.?"),
}
_ONLY_WRITES = re.compile(r"v?(mov|extract|pextr|maskmov|pmaskmov|p?scatter).*|set.*|fi?st.*")
_ONLY_READS = re.compile(r"cmp[bwlq]?|test.?|bt.?|push.?|call.?|jmp.?|i?(div|mul).?|f.*")
_NO_ACCESS = re.compile(r"lea.?|nop.?|prefetch.*")
_SETS_FLAGS = re.compile(r"(add|sub|and|x?or|cmp|test|inc|dec|neg|s[ah][lr]|bt)[bwlq]?|v?u?comis.")
_STEPS = re.compile(r"(?:(?:add|sub)[lq]? \$\w+,|(?:inc|dec)[lq]? )(%\w+)")
_VECTOR_REGISTER = re.compile(r"%[xyz]mm(\d+)")
_UPDATES = re.compile(r"vfn?m.*|(?!v|mov|cvt|sqrt|pshuf).*")
_ROUNDS = 2
_VECTOR_BYTES = {"%zmm": 64, "%ymm": 32, "%xmm": 16}
_ACCESS_BYTES = [
    (re.compile(r"mov[sz]b.*"), 1),
    (re.compile(r"mov[sz]w.*"), 2),
    (re.compile(r"v?(cvtss.*|.*ss|movd|p(insr|extr)d|pbroadcastd|insertps)|movslq|.*2s[sd]l"), 4),
    (re.compile(r"v?(cvtt?sd.*|.*sd|mov(q|[hl]p.|ddup)|p(insr|extr)q|pbroadcastq)"), 8),
    (re.compile(r"v(insert|extract|broadcast).128"), 16),
]


def describe(instruction: Instruction) -> Mapping[str, int]:
    """What one execution adds to each count."""
    counts = _describe(instruction.mnemonic, instruction.operands, "lock" in instruction.prefixes)
    return {**counts, "instructions": 1, "bytes": instruction.size}


@functools.lru_cache(maxsize=1 << 14)
def _describe(mnemonic: str, operands: str, is_locked: bool) -> Counter[str]:
    counts = Counter(kind for kind, names in _KINDS.items() if names.fullmatch(mnemonic))
    counts["indirect_call"] = counts["call"] and operands[:1] == "*" and "%rip" not in operands
    width = next((size for name, size in _VECTOR_BYTES.items() if name in operands), 0)
    counts.update(_arithmetic(mnemonic, width))
    if "(" in operands.replace("%st(", "") and not _NO_ACCESS.fullmatch(mnemonic):
        is_last = re.sub(r"\{.*?\}", "", operands).endswith(")")
        stores = is_last and bool(
            _ONLY_WRITES.fullmatch(mnemonic) or not _ONLY_READS.fullmatch(mnemonic)
        )
        loads = not (stores and _ONLY_WRITES.fullmatch(mnemonic))
        counts.update(load=loads, store=stores, atomic=is_locked or mnemonic.startswith("xchg"))
        # Elsewhere %rbp is an ordinary register, but seldom with a negative offset and no index.
        if re.search(r"\(%rsp\)|-0x\w+\(%rbp\)", operands):
            counts["stack"] = 1
        elif "(%rip)" not in operands:
            counts["array_bytes"] = (loads + stores) * _access_bytes(mnemonic, operands, width)
    elif mnemonic.startswith(("push", "pop")) and not mnemonic.startswith("popcnt"):
        counts.update(["stack", "store" if mnemonic.startswith("push") else "load"])
    return +counts


def _arithmetic(mnemonic: str, width: int) -> dict[str, int]:
    if found := _ARITHMETIC.fullmatch(mnemonic):
        element = 8 if found["type"] == "d" else 4
        lanes = width // element if found["form"] == "p" else 1
    elif found := _X87_ARITHMETIC.fullmatch(mnemonic):
        element, lanes = 8, 1
    else:
        return {}
    operation = found["operation"]
    flops = lanes * (2 if operation.startswith("f") else 1)
    kind = {"div": "divide", "sqrt": "sqrt"}.get(operation, "fast_fp")
    counts = {"fp": 1, kind: 1, "flops": flops, f"flops_of_{element}": flops}
    return counts | ({"packed_flops": flops, f"packed_in_{width}": flops} if lanes > 1 else {})


def _access_bytes(mnemonic: str, operands: str, width: int) -> int:
    if size := next((size for names, size in _ACCESS_BYTES if names.fullmatch(mnemonic)), width):
        return size
    outside = re.sub(r"\(.*\)", "", operands)
    if re.search(r"%([abcd]l|[sd]il|r\d+b)", outside):
        return 1
    if "%" not in outside:
        return {"b": 1, "w": 2, "l": 4}.get(mnemonic[-1], 8)
    return 4 if re.search(r"%(e..|r\d+d)", outside) else 8


def ends_counted_loop(block: Sequence[Instruction]) -> bool:
    """Whether the jump at its end tests a register that it steps by a constant."""
    steps = (_STEPS.fullmatch(f"{one.mnemonic} {one.operands}") for one in block)
    stepped = {_wide(step[1]) for step in steps if step}
    test = next((one for one in reversed(block) if _SETS_FLAGS.fullmatch(one.mnemonic)), None)
    if test is None:
        return False
    registers = re.findall(r"%\w+", re.sub(r"\(.*\)", "", test.operands))
    return not stepped.isdisjoint(map(_wide, registers))


def _wide(register: str) -> str:
    return re.sub(r"(?<=\d)d$", "", register.replace("%e", "%r"))


def chain_cycles(body: Sequence[Instruction], latencies: Latencies) -> float:
    """The least that one iteration of a loop takes, because results in vector registers feed the
    next iteration."""
    ready: defaultdict[str, float] = defaultdict(float)
    ends = []
    for _ in range(2 * _ROUNDS):
        for one in body:
            *sources, target = re.sub(r"\(.*\)|\{.*?\}", "", one.operands).split(",")
            if not (written := _VECTOR_REGISTER.fullmatch(target)) or "comis" in one.mnemonic:
                continue
            read = _VECTOR_REGISTER.findall(" ".join(sources))
            read += [written[1]] * bool(_UPDATES.fullmatch(one.mnemonic))
            is_zeroing = "xor" in one.mnemonic and len(set(read)) == 1
            start = 0 if is_zeroing else max((ready[name] for name in read), default=0)
            ready[written[1]] = start + _latency(one, latencies)
        ends.append(max(ready.values(), default=0))
    return (ends[-1] - ends[_ROUNDS - 1]) / _ROUNDS


def _latency(instruction: Instruction, latencies: Latencies) -> float:
    if not (found := _ARITHMETIC.fullmatch(instruction.mnemonic)):
        return 0 if "mov" in instruction.mnemonic else 1
    name = found["operation"]
    others = {"mul": latencies.multiply, "div": latencies.divide, "sqrt": latencies.sqrt}
    return (latencies.fma if name.startswith("f") else others.get(name, latencies.add)) or 1
