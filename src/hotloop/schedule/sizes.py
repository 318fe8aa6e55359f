"""The sizes of a recipe as a space, which `optimize` and `tune` search in the same way."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from hotloop.analysis.model import Model
from hotloop.machine.host import Host
from hotloop.schedule.candidates import TIE
from hotloop.schedule.recipe import Recipe, register_blocks
from hotloop.tuning.search import Result, Search
from hotloop.tuning.space import Parameter, Point, Space, Value

_BLOCK, _PANEL_ROWS, _JAMMED_ROWS = "block", "panel_rows", "jammed_rows"
_NAMES: Mapping[str, tuple[str, ...]] = {
    "strip": ("strip_size",),
    "tile": ("tile_size",),
    "jam": (_JAMMED_ROWS,),
    "block": (_BLOCK, _PANEL_ROWS, "panel_depth"),
}
_FACTORS = (0.25, 0.5, 1, 2, 4, 8)
_MOST_JAMMED, _MOST_JAMMED_IN_TILES = 8, 16
"""More rows from memory outrun the prefetcher, which repetitions on a warm cache do not show."""
_FEWEST_RESULTS = 4
"""From which the search can learn anything."""


class Sizes:
    """Those around a recipe's own, which are the point `start`."""

    def __init__(self, recipe: Recipe, model: Model, host: Host) -> None:
        self._recipe = recipe
        self.start = _as_point(recipe)
        self.parameters = [
            Parameter(name, _around(name, size, recipe), ordered=True)
            if isinstance(size, int)
            else Parameter(name, _blocks(size, model, host))
            for name, size in self.start.items()
        ]

    def allows(self, point: Point) -> bool:
        """A panel holds whole blocks, or else each one would end in a slow partial block."""
        if _BLOCK not in self.start or point[_PANEL_ROWS] == self.start[_PANEL_ROWS]:
            return True
        return all(int(point[_PANEL_ROWS]) % side == 0 for side in _numbers(point[_BLOCK]))

    def recipe(self, point: Point) -> Recipe:
        numbers = tuple(number for name in self.start for number in _numbers(point[name]))
        bands = len(self._recipe.band_tiles)
        return replace(self._recipe, band_tiles=numbers[:bands], sizes=numbers[bands:])

    def next_recipes(self, ratios: Mapping[Recipe, float | None]) -> Iterator[Recipe]:
        """One for each single step from the start that has no time yet; None is a failure's.

        Where a step has already lost elsewhere, the search chooses a point in its place.
        """
        known = list(self._results(ratios))
        steps = [one for one in self._steps() if all(one != point for point, _ in known)]
        if not steps:
            return
        can_learn = len(known) >= _FEWEST_RESULTS
        hopeful = [one for one in steps if not (can_learn and self._has_lost(one, known))]
        space = Space(self.parameters, self._is_near)
        search = Search(space, len(known) + len(steps), first=hopeful, noisy=False)
        for point, ratio in known:
            search.tell(point, ratio)
        while points := search.ask():
            yield from map(self.recipe, points)

    def _results(self, ratios: Mapping[Recipe, float | None]) -> Iterator[Result]:
        for recipe, ratio in ratios.items():
            point = _as_point(recipe)
            is_in_range = all(point.get(one.name) in one.values for one in self.parameters)
            if is_in_range and self.recipe(point) == recipe:
                yield point, ratio

    def _steps(self) -> list[Point]:
        start = self.start
        changes = [(one.name, v) for one in self.parameters if not one.ordered for v in one.values]
        for factor in 2, 0.5:
            sizes = (
                (one, int(int(start[one.name]) * factor)) for one in self.parameters if one.ordered
            )
            changes += ((one.name, size) for one, size in sizes if size in one.values)
        points = ({**start, name: value} for name, value in changes if value != start[name])
        return [point for point in points if self.allows(point)]

    def _is_near(self, point: Point) -> bool:
        return self.allows(point) and all(
            size // 2 <= int(point[name]) <= 2 * size
            for name, size in self.start.items()
            if isinstance(size, int)
        )

    def _has_lost(self, step: Point, known: list[Result]) -> bool:
        (name,) = (name for name in step if step[name] != self.start[name])
        return any(
            before is not None and (after is None or after > TIE * before)
            for base, before in known
            if base[name] == self.start[name]
            for point, after in known
            if point == {**base, name: step[name]}
        )


def _as_point(recipe: Recipe) -> dict[str, Value]:
    sizes: tuple[Value, ...] = recipe.sizes
    if recipe.shape == "block":
        sizes = (f"{sizes[0]}x{sizes[1]}", *sizes[2:])
    bands = ((f"band_size_{level}", size) for level, size in enumerate(recipe.band_tiles, 1))
    return dict([*bands, *zip(_NAMES.get(recipe.shape, ()), sizes, strict=True)])


def _numbers(value: Value) -> list[int]:
    return [int(part) for part in str(value).split("x")]


def _around(name: str, size: int, recipe: Recipe) -> tuple[int, ...]:
    sizes = {int(size * factor) for factor in _FACTORS}
    jammed = _MOST_JAMMED_IN_TILES if recipe.band_tiles else _MOST_JAMMED
    most = jammed if name == _JAMMED_ROWS else max(sizes)
    return tuple(sorted({one for one in sizes if 2 <= one <= most} | {size}))


def _blocks(own: Value, model: Model, host: Host) -> tuple[Value, ...]:
    shapes = (f"{rows}x{columns}" for rows, columns in register_blocks(model, host))
    return tuple(dict.fromkeys([own, *shapes]))
