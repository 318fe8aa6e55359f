"""Statement labels and construct names, each of which a routine may define only once."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from hotloop.emit.fortran.lines import Line, read_lines, statements_in
from hotloop.emit.fortran.rows import Kind, read_rows
from hotloop.emit.fortran.style import Style
from hotloop.emit.loops.state import UnprintableError
from hotloop.ir.dialect import Dialect

_GREATEST = 99999
_DO = re.compile(r"(?:\w+:)?do(\d*),?(while\(\)|concurrent\(\).*|[a-z]\w*=[^,]+,.+|)")
_DO_LABEL = re.compile(r"(?i)^((?:\w+\s*:\s*)?d\s*o)\s*(\d[\d ]*)\s*,?\s*")
_JUMP = re.compile(r"(if\(\))?goto(\d+|\(\).*)|if\(\)\d+,\d+,\d+")
_TARGETS = re.compile(r"(?is)(go\s*to\s*\()([\d,\s]+)|(go\s*to|\))([\d,\s]+)$")
_NAME = re.compile(r"(\w+)\s*:(?!:)\s*")


@dataclass(frozen=True)
class OuterLabels:
    """The labels in a nest that the code around it uses."""

    entry: str = ""
    """That of its first statement."""
    shared_end: str = ""
    """That of its last statement, if a loop around it ends there too."""

    @staticmethod
    @lru_cache(maxsize=64)
    def of(data: bytes, dialect: Dialect, start: int, end: int) -> "OuterLabels":
        statements = statements_in(read_lines(data, dialect, start, end))
        last = statements[-1].label
        is_shared = bool(last) and _is_open(last, read_lines(data, dialect, 0, start), start)
        return OuterLabels(statements[0].label, last if is_shared else "")

    def __bool__(self) -> bool:
        return bool(self.entry or self.shared_end)

    def around(self, lines: Sequence[Line], style: Style) -> list[Line]:
        entry, end = (
            [Line(style.word("continue"), label=label)] if label else []
            for label in (self.entry, self.shared_end)
        )
        return [*entry, *lines, *end]

    def taken_from(self, lines: Sequence[Line], spare: str) -> list[Line]:
        """The nest without them. Its own loops end at `spare` instead."""
        return relabelled(lines, {self.entry: "", self.shared_end: spare})


def do_label(line: Line) -> str | None:
    """None unless it is a DO statement; empty if that names no label."""
    found = _DO.fullmatch(line.outline) if line.kind is Kind.STATEMENT else None
    return found[1].lstrip("0") if found else None


def is_counted_do(line: Line) -> bool:
    found = _DO.fullmatch(line.outline)
    return bool(found and "=" in found[2] and not found[2].startswith("concurrent("))


def spare_labels(data: bytes, dialect: Dialect, like: str = "") -> Iterator[str]:
    """Those that the file does not use. The first few differ for each label that they are like."""
    used = _labels_in(data, dialect)
    near = [f"{like}{digit}" for digit in range(1, 10)] if 0 < len(like) < 5 else []
    far = map(str, range(_GREATEST - int(like or 0) % 1000 * 10, 0, -1))
    for labels in near, far:
        yield from (label for label in labels if label not in used)


def relabelled(lines: Sequence[Line], new: Mapping[str, str]) -> list[Line]:
    def renamed(number: re.Match[str]) -> str:
        return new.get(number[0].replace(" ", "").lstrip("0")) or number[0]

    def targets(found: re.Match[str]) -> str:
        return (found[1] or found[3]) + re.sub(r"\d([\d ]*\d)?", renamed, found[2] or found[4])

    def changed(line: Line) -> Line:
        text = line.text
        if (label := do_label(line)) and label in new:
            text = _DO_LABEL.sub(rf"\g<1> {new[label]} ", text)
        elif line.kind is Kind.STATEMENT and _JUMP.fullmatch(line.outline):
            text = _TARGETS.sub(targets, text)
        return replace(line, text=text, label=line.label and new.get(line.label, line.label))

    return [changed(line) for line in lines]


def unlabelled(lines: Sequence[Line], style: Style) -> list[Line]:
    """With END DO, and without labels or construct names, so that it may be printed many times."""
    names = [found[1] for line in statements_in(lines) if (found := _NAME.match(line.text))]
    loops: list[tuple[str, int]] = []
    result = []
    for line in lines:
        if line.kind is not Kind.STATEMENT:
            result.append(line)
            continue
        if _JUMP.fullmatch(line.outline) or re.fullmatch(r"(if\(\))?(cycle|exit)\w+", line.outline):
            raise UnprintableError("a jump in it cannot be written as `cycle` or `exit`")
        plain = replace(line, text=_unnamed(line, names), label="")
        ends_loop = bool(loops) and loops[-1][0] == line.label
        if label := do_label(line):
            loops.append((label, line.indent))
            plain = replace(plain, text=_DO_LABEL.sub(r"\1 ", plain.text).rstrip())
        is_idle = plain.outline == "continue" or (ends_loop and plain.outline == "enddo")
        if not (line.label and is_idle):
            result.append(plain)
        else:
            result += [Line(one, Kind.COMMENT, line.indent) for one in line.remarks if one]
        while loops and loops[-1][0] == line.label:
            result.append(replace(style.end("do"), indent=loops.pop()[1]))
    if loops:
        raise UnprintableError("the end of a labelled loop lies outside it")
    return result


def _unnamed(line: Line, names: Sequence[str]) -> str:
    if found := _NAME.match(line.text):
        return line.text[found.end() :]
    if names and re.match(r"(end|else|case)[^=]*$", line.outline):
        return re.sub(rf"(?i)(\s+|(?<=\)))({'|'.join(names)})$", "", line.text)
    return line.text


def _is_open(label: str, lines: Sequence[Line], before: int) -> bool:
    """Whether a DO statement names the label, and that has not been defined since."""
    for line in reversed(statements_in(lines)):
        if line.rows[0] >= before:
            continue
        if do_label(line) == label:
            return True
        if line.label == label:
            return False
    return False


@lru_cache(maxsize=8)
def _labels_in(data: bytes, dialect: Dialect) -> frozenset[str]:
    return frozenset(row.label for row in read_rows(data, dialect))
