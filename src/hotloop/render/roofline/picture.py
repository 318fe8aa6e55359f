"""The roofline as SVG, PNG or PDF. matplotlib takes a second to import, so that happens late."""

import io
import math
import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hotloop.errors import InputError
from hotloop.render.roofline.chart import X_TITLE, Y_TITLE, Chart, Point, figure, fraction, lay_out
from hotloop.report import MachineReport

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NO_DATE: dict[str, dict[str, None]] = {
    "svg": {"Date": None},
    "png": {},
    "pdf": {"CreationDate": None},
}
# From Okabe and Ito's palette, which colour-blind readers can tell apart.
_ROOF_COLOURS = {"L1": "#0072B2", "L2": "#009E73", "L3": "#CC79A7", "memory": "#D55E00"}
_INK, _GREY, _GRID = "#1A1A1A", "#5F5F5F", "#EBEBEB"
_STYLE = {
    "font.size": 10,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "hotloop",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_INCHES = (7.0, 4.6)
"""Of the axes. The picture grows around them to hold its text."""
_POINTS_PER_INCH = 72
_LINE_HEIGHT = 12
_HEADROOM = 1.5
_NUMBER_OFFSETS = [(9, -9), (-9, 8), (12, 0), (-12, 0), (0, -13), (0, 12), (22, -9), (-22, 8)]
"""The first ones lie off a slope that passes through the point."""
_BACKING = {"facecolor": "white", "edgecolor": "none", "pad": 0.3}


def picture_format(path: str | Path) -> str:
    """By the file's ending. Raises `InputError` for one that is not drawn."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in _NO_DATE:
        raise InputError(f"cannot draw into {path}: its name must end in .svg, .png or .pdf")
    return kind


def roofline_picture(
    report: MachineReport, points: Sequence[Point], kind: str, cores: int | None = None
) -> bytes:
    """`kind` is `svg`, `png` or `pdf`. Draws the roofs of `cores` cores, or of all."""
    from matplotlib import style
    from matplotlib.figure import Figure

    chart = lay_out(report.to_machine(), points, cores)
    picture = io.BytesIO()
    # "default" first, so that nothing in the user's matplotlibrc, such as TeX, applies.
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        sheet = Figure(figsize=_INCHES)
        axes = sheet.add_axes((0, 0, 1, 1))
        _draw_frame(axes, chart, "measured" if report.measured_at else "from its data sheet")
        _draw_roofs(axes, chart)
        _draw_ceilings(axes, chart)
        _draw_points(axes, points)
        sheet.savefig(
            picture,
            format=kind,
            dpi=150,
            bbox_inches="tight",
            pad_inches=0.2,
            metadata=_NO_DATE[kind],
        )
    return picture.getvalue()


def _draw_frame(axes: "Axes", chart: Chart, origin: str) -> None:
    axes.set(xscale="log", yscale="log", axisbelow=True)
    intensities, rates = chart.x.powers_of_two(13), chart.y.round_numbers(10)
    axes.set_xticks(intensities, map(fraction, intensities))
    axes.set_yticks(rates, map(figure, rates))
    axes.set(xlim=(chart.x.low, chart.x.high), ylim=(chart.y.low, chart.y.high * _HEADROOM))
    axes.minorticks_off()
    axes.grid(color=_GRID)
    axes.set(xlabel=f"Operational intensity ({X_TITLE})", ylabel=Y_TITLE)
    axes.set_title(textwrap.fill(f"{chart.title} ({origin})", 85), loc="left", fontsize=11)


def _on_paper(axes: "Axes", x: float, y: float) -> tuple[float, float]:
    """In typographic points from the lower left corner."""
    across, up = (axes.transScale + axes.transLimits).transform((x, y))
    return across * _INCHES[0] * _POINTS_PER_INCH, up * _INCHES[1] * _POINTS_PER_INCH


def _draw_roofs(axes: "Axes", chart: Chart) -> None:
    above: tuple[float, bool] | None = None
    for roof in sorted(chart.roofs, key=lambda roof: -roof.rate):
        start, ridge = chart.slope(roof)
        colour = _ROOF_COLOURS[roof.name]
        axes.plot(*zip(start, ridge, strict=True), color=colour, linewidth=2, zorder=3.5)
        (left, low), (right, high) = _on_paper(axes, *start), _on_paper(axes, *ridge)
        angle = math.atan2(high - low, right - left)
        # A name goes above its line, or below it if the line above is too near.
        room = math.inf if above is None else (above[0] - low) * math.cos(angle)
        is_below = room < _LINE_HEIGHT * (2.4 if above and above[1] else 1.3)
        along, aside = 14, -4 if is_below else 3
        axes.annotate(
            f"{roof.name} {figure(roof.rate)} GB/s",
            start,
            xytext=(
                along * math.cos(angle) - aside * math.sin(angle),
                along * math.sin(angle) + aside * math.cos(angle),
            ),
            textcoords="offset points",
            rotation=math.degrees(angle),
            rotation_mode="anchor",
            va="top" if is_below else "bottom",
            bbox=_BACKING,
            color=colour,
            annotation_clip=False,
        )
        above = low, is_below


def _draw_ceilings(axes: "Axes", chart: Chart) -> None:
    free_below = math.inf
    for ceiling in chart.ceilings:
        is_peak = ceiling is chart.ceilings[0]
        colour = _INK if is_peak else _GREY
        axes.plot(
            (chart.start(ceiling), chart.x.high),
            (ceiling.rate, ceiling.rate),
            color=colour,
            linewidth=2 if is_peak else 1,
            linestyle="solid" if is_peak else "dashed",
            zorder=3.6 if is_peak else 2,
        )
        height = _on_paper(axes, chart.x.high, ceiling.rate)[1]
        label_height = min(height, free_below)
        free_below = label_height - _LINE_HEIGHT
        axes.annotate(
            f"{figure(ceiling.rate)} {Y_TITLE}: {ceiling.name}",
            (chart.x.high, ceiling.rate),
            xytext=(6, label_height - height),
            textcoords="offset points",
            va="center",
            color=colour,
            annotation_clip=False,
        )


def _draw_points(axes: "Axes", points: Sequence[Point]) -> None:
    drawn = [one for point in points for one in (point, point.before) if one and one.is_drawn]
    taken = [_on_paper(axes, point.intensity, point.gflops) for point in drawn]
    for point in drawn:
        face = _INK if point.measured else "white"
        axes.plot(point.intensity, point.gflops, "o", color=_INK, mfc=face, ms=7, zorder=4)
    for number, point in enumerate(points, 1):
        origin = "measured" if point.measured else "predicted"
        where = f"{figure(point.gflops)} {Y_TITLE} {origin}" if point.is_drawn else "not drawn"
        if point.is_drawn:
            _write_number(axes, point, number, taken)
        if point.is_drawn and point.before and point.before.is_drawn:
            where += f", from {figure(point.before.gflops)}"
            axes.annotate(
                "",
                (point.intensity, point.gflops),
                (point.before.intensity, point.before.gflops),
                arrowprops={"arrowstyle": "-|>", "color": _INK, "shrinkA": 5, "shrinkB": 5},
            )
        title = point.title if len(point.title) <= 70 else f"…{point.title[-69:]}"
        axes.annotate(
            f"{'●' if point.measured else '○'} {number}  {title}: {where}",
            (0, 0),
            xycoords="axes fraction",
            xytext=(0, -42 - (_LINE_HEIGHT + 2) * number),
            textcoords="offset points",
        )


def _write_number(
    axes: "Axes", point: Point, number: int, taken: list[tuple[float, float]]
) -> None:
    """In the first place beside the point that no other point or number has."""
    x, y = _on_paper(axes, point.intensity, point.gflops)

    def crowding(offset: tuple[int, int]) -> int:
        return sum(math.dist((x + offset[0], y + offset[1]), other) < 11 for other in taken)

    offset = min(_NUMBER_OFFSETS, key=crowding)
    taken.append((x + offset[0], y + offset[1]))
    axes.annotate(
        str(number),
        (point.intensity, point.gflops),
        xytext=offset,
        textcoords="offset points",
        ha="center",
        va="center",
        weight="bold",
        bbox=_BACKING,
        zorder=3.8,
    )
