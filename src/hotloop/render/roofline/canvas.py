"""A grid of characters to draw on. Braille patterns give lines eight dots to a character."""

from rich.text import Text

Place = tuple[float, float]
"""A column, and a row from the top. Whole numbers are the middles of characters."""

_BRAILLE = 0x2800
_DOTS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))


class Canvas:
    """Text covers dots. What falls outside the grid is dropped."""

    def __init__(self, columns: int, rows: int, ascii_only: bool) -> None:
        self.columns, self.rows, self._ascii_only = columns, rows, ascii_only
        self._dots: dict[tuple[int, int], tuple[int, str]] = {}
        self._text: dict[tuple[int, int], tuple[str, str]] = {}
        self._reserved: set[tuple[int, int]] = set()

    def line(self, start: Place, end: Place, style: str) -> None:
        across, down = end[0] - start[0], end[1] - start[1]
        # ASCII has one dot to a character, and more than one step would thicken the line.
        density = (1, 1) if self._ascii_only else (2, 4)
        steps = max(1, round(abs(across) * density[0]), round(abs(down) * density[1]))
        for step in range(steps + 1):
            x = int((start[0] + across * step / steps + 0.5) * 2)
            y = int((start[1] + down * step / steps + 0.5) * 4)
            dots, _ = self._dots.get((x // 2, y // 4), (0, ""))
            self._dots[x // 2, y // 4] = dots | _DOTS[y % 4][x % 2], style

    def rule(self, start: int, row: int, character: str, style: str) -> None:
        """From `start` to the right edge, behind the lines."""
        for column in range(start, self.columns):
            if (column, row) not in self._dots:
                self._text[column, row] = character, style

    def write(self, column: int, row: int, text: str, style: str, reserve: bool = True) -> None:
        for offset, character in enumerate(text):
            self._text[column + offset, row] = character, style
            if reserve:
                self._reserved.add((column + offset, row))

    def is_free(self, column: int, row: int, width: int) -> bool:
        inside = 0 <= row < self.rows and 0 <= column <= self.columns - width
        return inside and all((column + i, row) not in self._reserved for i in range(width))

    def covered(self, column: int, row: int, width: int, but_for: str) -> int:
        """How many characters of lines in other styles a text there would hide."""
        cells = (self._dots.get((column + i, row)) for i in range(width))
        return sum(cell is not None and cell[1] != but_for for cell in cells)

    def row(self, row: int) -> Text:
        return Text.assemble(*(self._cell(column, row) for column in range(self.columns)))

    def _cell(self, column: int, row: int) -> tuple[str, str]:
        if (column, row) in self._text:
            return self._text[column, row]
        if (column, row) in self._dots:
            dots, style = self._dots[column, row]
            return "." if self._ascii_only else chr(_BRAILLE + dots), style
        return " ", ""
