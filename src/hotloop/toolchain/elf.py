"""Reads just enough ELF to compare two object files, and to name a library's functions."""

import hashlib
import struct
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

_SYMBOLS, _RELOCATIONS_WITH_ADDEND, _ZEROS, _RELOCATIONS, _EXPORTS = 2, 4, 8, 9, 11
_LOADED = 2


class _Section(NamedTuple):
    name_at: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class _Symbol(NamedTuple):
    name: bytes
    """Empty for a local symbol: compilers number those by counters that any flag may move."""
    section: bytes | int
    value: int


def code_digest(data: bytes) -> str:
    """A hash of code, data and what they refer to, without debug information.

    Objects that hold no machine code yet (-flto) are hashed whole, so equal still means equal.
    """
    if not data.startswith(b"\x7fELF") or b".gnu.lto_" in data:
        return hashlib.sha256(data).hexdigest()
    elf = _Object(data)
    digest = hashlib.sha256(repr(sorted(repr(s) for s in elf.symbols if s.name)).encode())
    for section in elf.sections:
        if section.flags & _LOADED:
            digest.update(repr((elf.name(section), section.size, section.alignment)).encode())
            digest.update(elf.contents(section))
        elif (
            section.kind in (_RELOCATIONS, _RELOCATIONS_WITH_ADDEND)
            and elf.sections[section.info].flags & _LOADED
        ):
            digest.update(repr(elf.relocations(section)).encode())
    return digest.hexdigest()


def exported_functions(library: Path) -> dict[int, list[str]]:
    """The names at each address. Even a stripped library has these."""
    names = defaultdict(list)
    for symbol in _Object(library.read_bytes(), _EXPORTS).symbols:
        if symbol.name and symbol.value:
            names[symbol.value].append(symbol.name.decode(errors="replace"))
    return dict(names)


def zeroed_bytes(image: Path) -> int:
    """The size of its static data that has no first value."""
    return sum(one.size for one in _Object(image.read_bytes()).sections if one.kind == _ZEROS)


class _Object:
    def __init__(self, data: bytes, symbol_table: int = _SYMBOLS) -> None:
        self._data = data
        self._wide = data[4] == 2
        self._order = "<" if data[5] == 1 else ">"
        self._word = word = "Q" if self._wide else "I"
        header = f"{self._order}24x3{word}10xHHH"
        _, _, table, step, count, names = struct.unpack_from(header, data)
        layout = f"{self._order}II4{word}II2{word}"
        self.sections = [
            _Section(*struct.unpack_from(layout, data, table + index * step))
            for index in range(count)
        ]
        self._names = self.sections[names]
        self.symbols = [
            symbol
            for section in self.sections
            if section.kind == symbol_table
            for symbol in self._read_symbols(section)
        ]

    def name(self, section: _Section) -> bytes:
        return self._string(self._names, section.name_at)

    def contents(self, section: _Section) -> bytes:
        size = 0 if section.kind == _ZEROS else section.size
        return self._data[section.offset : section.offset + size]

    def relocations(self, section: _Section) -> list[tuple[object, ...]]:
        layout = self._order + self._word * (2 if section.kind == _RELOCATIONS else 3)
        kinds = 1 << (32 if self._wide else 8)
        return [
            (place, info % kinds, self.symbols[info // kinds], addend)
            for place, info, *addend in struct.iter_unpack(layout, self.contents(section))
        ]

    def _read_symbols(self, table: _Section) -> list[_Symbol]:
        layout = self._order + ("IBxHQ8x" if self._wide else "II4xBxH")
        symbols = []
        for name_at, *fields in struct.iter_unpack(layout, self.contents(table)):
            info, index, value = fields if self._wide else (*fields[1:], fields[0])
            is_local = info >> 4 == 0
            name = b"" if is_local else self._string(self.sections[table.link], name_at)
            section = self.name(self.sections[index]) if index < len(self.sections) else index
            symbols.append(_Symbol(name, section, value))
        return symbols

    def _string(self, table: _Section, offset: int) -> bytes:
        start = table.offset + offset
        return self._data[start : self._data.index(b"\0", start)]
