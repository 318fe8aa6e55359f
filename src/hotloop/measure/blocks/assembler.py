"""Stands in for the assembler, and adds a counter to each basic block of the chosen functions.

The compiler's own code is counted, since nothing is added before its last step. A counter is a
slot in the memory that %gs points to, which native/blocks.c gives each thread. Each added stretch
has a sized symbol, by which the blocks are found in the executable.

The compiler starts this file as a script, so it imports only the standard library.
"""

import fcntl
import itertools
import re
import subprocess
import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

SLOTS = 1 << 17
"""As in native/blocks.c."""

_LABEL = re.compile(r"([\w.$]+):")
_TARGET = re.compile(r"\.L(\d+|BB\d+_\d+)")
_FUNCTION = re.compile(r"\s*\.type\s+([\w.$]+)\s*,\s*@function")
_INSTRUCTION = re.compile(r"\s+(?:(?:rep\w*|lock|notrack)[;\s]+)?([a-z]\w*)\s*([^#]*)")
_SETS_FLAGS = re.compile(r"(add|sub|and|x?or|cmp|test|neg|call|ret)[bwlq]?|v?u?comis[sd]|v?ptest")
_READS_FLAGS = re.compile(r"j.*|set.*|f?cmov.*|ad[co].*|sbb.*|rc[lr].*|pushf.*|lahf|cmc|loop.*")
_WRITES_UNSEEN = re.compile(
    r"call.*|i?div.?|mul[bwlqx]*|imul.?|c[lqw]t[dqol]|(cmp)?xchg.*|xadd.*|(movs|stos|scas|cmps)[bwlq]"
    r"|lods.?|rdtsc.?|cpuid|syscall|v?pcmp[ei]str.*|push.?|pop.?"
)
_STEP = re.compile(r"(add|sub)q \$(-?\d+), *(%r\w+)|(inc|dec)q (%r\w+)")
_LOOKAHEAD = 200


class _Text:
    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")
        self.labels: dict[str, int] = {}
        self.instructions: dict[int, tuple[str, str]] = {}
        """By line. The user's own assembly is one instruction, of which we know nothing."""
        is_users = False
        for at, line in enumerate(self.lines):
            if line.strip() in ("#APP", "#NO_APP"):
                is_users = line.strip() == "#APP"
                self.instructions |= {at: ("syscall", "")} if is_users else {}
            elif is_users:
                continue
            elif label := _LABEL.match(line):
                self.labels[label[1]] = at
            elif found := _INSTRUCTION.match(line):
                self.instructions[at] = (found[1], found[2].strip())

    def needs_flags(self, at: int) -> bool:
        """Whether the code from this line on may read the flags before it sets them."""
        for _ in range(_LOOKAHEAD):
            name, operands = self.instructions.get(at, ("", ""))
            if name == "jmp" and operands in self.labels:
                at = self.labels[operands]
            elif _SETS_FLAGS.fullmatch(name):
                return False
            elif _READS_FLAGS.fullmatch(name) or name == "syscall":
                return True
            at += 1
        return True

    def tight_loop(self, first: int, labels: Collection[str]) -> tuple[int, str, int] | None:
        """If the block jumps to itself and steps a register: its last line, that, and the step."""
        body: list[tuple[str, str]] = []
        for at in range(first, len(self.lines)):
            if (label := _LABEL.match(self.lines[at])) and _TARGET.fullmatch(label[1]):
                return None
            name, operands = self.instructions.get(at, ("", ""))
            if name.startswith("j"):
                is_loop = name != "jmp" and operands in labels
                if not is_loop or self.needs_flags(first) or self.needs_flags(at + 1):
                    return None
                found = _stepped(body)
                return found and (at, *found)
            if _WRITES_UNSEEN.fullmatch(name):
                return None
            body += [(name, operands)] * bool(name)
        return None


def _stepped(body: Sequence[tuple[str, str]]) -> tuple[str, int] | None:
    written = [
        _family(operands.rpartition(",")[2].strip())
        for name, operands in body
        if not name.startswith(("cmp", "test"))
    ]
    for name, operands in body:
        if step := _STEP.fullmatch(f"{name} {operands}"):
            register = step[3] or step[5]
            amount = int(step[2] or 1) * (-1 if name.startswith(("sub", "dec")) else 1)
            if amount and written.count(_family(register)) == 1:
                return register, amount
    return None


def _family(operand: str) -> str:
    """%rax, %eax, %ax and %al are one register."""
    found = re.fullmatch(r"%(?:(r\d+)[dwb]?|[re]?([abcd])[xlh]|[re]?([sd]i|[sb]p)l?)", operand)
    return "".join(filter(None, found.groups())) if found else ""


def _named(name: str, instructions: Sequence[str]) -> list[str]:
    return [f"{name}:", *(f"\t{one}" for one in instructions), f"\t.size {name}, .-{name}"]


def _counter(slot: int, keeps_flags: bool) -> list[str]:
    place = f"%gs:{8 * slot}"
    careful = [
        "leaq -128(%rsp), %rsp",  # A leaf function keeps its variables below the stack pointer.
        "pushq %rax",
        f"movq {place}, %rax",
        "leaq 1(%rax), %rax",
        f"movq %rax, {place}",
        "popq %rax",
        "leaq 128(%rsp), %rsp",
    ]
    return _named(f"hotloop.block.{slot}.1", careful if keeps_flags else [f"incq {place}"])


def with_counters(assembly: str, functions: Collection[str], slots: Iterator[int]) -> str:
    """An increment would slow a tight loop, so that is counted by how far a register moves."""
    text, result = _Text(assembly), []
    declared = {found[1] for found in map(_FUNCTION.match, text.lines) if found}
    names = {at: name for name, at in text.labels.items()}
    is_chosen, entries = False, []
    closings: dict[int, list[str]] = {}
    for at, line in enumerate(text.lines):
        if label := names.get(at):
            is_chosen = label in functions if label in declared else is_chosen
            entries += [label] * (label in declared or bool(_TARGET.fullmatch(label)))
        if at not in text.instructions:
            result.append(line)
            continue
        if is_chosen and entries:
            slot = next(slots)
            if loop := text.tight_loop(at, entries):
                last, register, step = loop
                start, change = f".Lhotloop{slot}", f"q {register}, %gs:{8 * slot}"
                name = f"hotloop.block.{slot}.{abs(step)}"
                result += _named(name, [("sub" if step > 0 else "add") + change, ".p2align 4"])
                result.append(f"{start}:")
                closing = _named(f"hotloop.end.{slot}", [("add" if step > 0 else "sub") + change])
                closings[last] = [f"\t{text.instructions[last][0]} {start}", *closing]
            else:
                result += _counter(slot, text.needs_flags(at))
        entries = []
        result += closings.get(at, [line])
        if is_chosen and re.fullmatch(r"j(?!mp).*", text.instructions[at][0]):
            result += _counter(next(slots), text.needs_flags(at + 1))
    return "\n".join(result)


def _main(folder: Path, assembler: str, arguments: list[str]) -> int:
    named = [word for word in arguments if word.endswith(".s")]
    data = Path(named[0]).read_bytes() if named else sys.stdin.buffer.read()
    assembly = data.decode("latin-1")
    if ".intel_syntax" not in assembly:
        functions = set((folder / "functions").read_text("latin-1").split())
        with (folder / "slots").open("r+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            slots = itertools.count(int(file.read()))
            counted = with_counters(assembly, functions, slots)
            if (used := next(slots)) <= SLOTS:
                assembly = counted
                file.seek(0)
                file.write(str(used))
    command = [assembler, *(word for word in arguments if word not in named)]
    return subprocess.run(command, input=assembly.encode("latin-1"), check=False).returncode


if __name__ == "__main__":
    sys.exit(_main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:]))
