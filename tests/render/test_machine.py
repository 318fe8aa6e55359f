"""The machine's table, and the roofline in the terminal and as a picture."""

import io
import math
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from rich.console import Console

from hotloop import InputError
from hotloop.machine.model import Ceilings, Machine
from hotloop.render.machine import print_machine
from hotloop.render.roofline import Point, picture_format, print_roofline, roofline_picture
from hotloop.report import MachineReport
from sample_machines import QUAD

REPORT = MachineReport.of(QUAD)
BARE = MachineReport.of(Machine(name="bare", cores=1, peak_gflops=147.36))
TILED = Point("a.c:3 [b] $x^{$ <i>\x1b", 4, 50, True, before=Point("naive", 1 / 4, 2))


def shown(draw, width=80, encoding="utf-8"):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    draw(Console(file=stream, width=width))
    stream.seek(0)
    return stream.read()


def roofline(points=(), report=REPORT, cores=None, **options):
    return shown(lambda console: print_roofline(report, points, console, cores), **options)


def find(text, mark):
    return next(
        (line.index(mark), row) for row, line in enumerate(text.split("\n")) if mark in line
    )


def test_the_table_has_the_figures():
    text = shown(lambda console: print_machine(REPORT, console, saved="[q].json"))
    assert re.search(r"L3 +8 MiB +16 +64 B +2 cores +100 +30 +20 ns +50\n", text)
    for part in ("Quad [x] $a_1$", "160 GFlop/s", "80 without FMA", "TLB miss 30", "[q].json"):
        assert part in text
    assert "memory unknown, distances 21 10" in text


def test_a_bare_data_sheet_shows_no_zeros():
    text = shown(lambda console: print_machine(BARE, console))
    assert "147.36 GFlop/s" in text
    assert "not measured" in text
    assert "No bandwidth is known" in text
    assert not re.search(r"\b0\b|None", text)


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
@pytest.mark.parametrize("width", [60, 80, 100, 200])
def test_everything_is_labelled_and_fits(width, encoding):
    text = roofline([TILED], width=width, encoding=encoding)
    assert max(map(len, text.splitlines())) <= min(width, 100)
    plot = text.partition("flops per byte")[0]
    for label in ("L1", "L2", "L3", "memory", "160 peak", "80 no FMA", "40 no SIMD", "48 one core"):
        assert label in plot
    assert r"a.c:3 [b] $x^{$ <i>\x1b" in text


def test_a_point_is_where_the_axes_say():
    text = roofline([Point("p", 1, 20, measured=True)])
    lines = text.split("\n")
    column, row = find(text, "●1")
    assert lines[row].split()[0] == "20"
    assert lines[find(text, "└")[1] + 1][column - 1 : column + 2] == " 1 "


def test_an_arrow_leads_from_before_to_after():
    text = roofline([TILED])
    before, after = find(text, "○"), find(text, "●1")
    assert before[0] < after[0]
    assert before[1] > after[1]
    assert math.dist(find(text, "↗"), after) < 2
    assert "before, 2 GFlop/s predicted" in " ".join(text.split())


def test_points_in_one_place_keep_their_numbers():
    assert "○1,2,3" in roofline([Point(name, 1, 10) for name in "abc"])


def test_the_axes_grow_to_hold_every_point():
    plot = roofline([Point("low", 1e-4, 1e-3), Point("high", 1e4, 900)]).partition("└")[0]
    assert re.search("(?s)(○2|2○).*(○1|1○)", plot)


@pytest.mark.parametrize(
    "point", [Point("p", 0, 0), Point("p", math.inf, 1), Point("p", 1, math.nan)]
)
def test_a_point_with_no_place_is_only_listed(point):
    assert "○1 p: not drawn" in roofline([point])


def test_the_roofs_of_one_core():
    text = roofline(cores=1)
    assert "48 peak" in text
    assert "L1 160, L2 80, L3 30, memory 8" in text


def test_a_ceiling_that_is_the_peak_is_left_out():
    zen = replace(QUAD, ceilings_gflops=Ceilings(no_fma=158, no_simd=40, no_simd_no_fma=39.5))
    assert "FMA" not in roofline(report=MachineReport.of(zen))


def test_the_svg_holds_the_user_s_names_as_text_and_is_the_same_each_time():
    svg = roofline_picture(REPORT, [TILED, Point("漢字", 0, 0)], "svg")
    text = "\n".join(ElementTree.fromstring(svg).itertext())
    for part in ("Quad [x] $a_1$", "$x^{$ <i>", "漢字", "memory 20 GB/s", "80 GFlop/s: no FMA"):
        assert part in text
    assert svg == roofline_picture(REPORT, [TILED, Point("漢字", 0, 0)], "svg")


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_the_ending_chooses_the_format(name, start):
    assert roofline_picture(BARE, [], picture_format(name)).startswith(start)


def test_another_ending_is_refused():
    with pytest.raises(InputError, match=r"\.svg, \.png or \.pdf"):
        picture_format("roofline.jpg")
