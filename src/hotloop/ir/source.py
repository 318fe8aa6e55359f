"""Source files, places in them, and edits to them. All offsets count bytes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, order=True)
class Span:
    start: int
    end: int
    line: int

    def contains(self, other: "Span") -> bool:
        return self.start <= other.start and other.end <= self.end


@dataclass(frozen=True)
class Edit:
    """Replaces the bytes from `start` to `end`; an insertion where the two are equal."""

    start: int
    end: int
    text: str

    @property
    def data(self) -> bytes:
        return self.text.encode("utf-8", "surrogateescape")


@dataclass(frozen=True)
class SourceFile:
    path: Path
    """Relative to the project's folder, or absolute for a file outside it."""
    data: bytes = field(repr=False)

    def text(self, start: int, end: int) -> str:
        """Bytes that are not UTF-8 become surrogates, which `edited` turns back."""
        return self.data[start:end].decode("utf-8", "surrogateescape")

    def edited(self, edits: Iterable[Edit]) -> bytes:
        """Insertions at one place keep their order, and precede a replacement starting there."""
        pieces, position = [], 0
        for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
            if edit.start < position:
                raise ValueError(f"edits overlap at byte {edit.start} of {self.path}")
            pieces.append(self.data[position : edit.start])
            pieces.append(edit.data)
            position = edit.end
        return b"".join([*pieces, self.data[position:]])


@dataclass(frozen=True)
class Refusal:
    """A "no" with its reason and place. It is returned, never raised."""

    reason: str
    line: int
    remedy: str = ""
    cause: str = field(default="", compare=False)
    """What several refusals have in common, where they do."""


MAY_OVERLAP = "overlap"
"""The cause that knowing the whole program may lift."""
