"""`hotloop machine`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from hotloop.cli.exits import exit_on_error
from hotloop.cli.options import Debug, Json


def machine(
    source: Annotated[
        str | None,
        Option("--from", metavar="FILE", help="Read a saved machine or a data sheet instead."),
    ] = None,
    out: Annotated[
        str | None, Option(metavar="FILE", help="Save the machine, for --machine FILE elsewhere.")
    ] = None,
    plot: Annotated[
        str | None, Option(metavar="FILE", help="Save the roofline as .svg, .png or .pdf.")
    ] = None,
    as_json: Json = False,
    debug: Debug = False,
) -> None:
    """Measure this machine's peak, bandwidths and latencies, and draw its roofline.

    It uses the cores that you may use, for about 10 s, and keeps the result for the other
    commands. CC chooses the compiler.

    \b
    Examples:
      hotloop machine --out cluster.json --plot roofline.svg
      hotloop machine --from sheet.toml

    \b
    The shortest useful data sheet:
      cores = 12
      ghz = 3.07
      flops_per_cycle = 4
      [memory]
      bandwidth_gbs = 64
    """
    with exit_on_error(debug):
        from rich.console import Console

        from hotloop.cli.progress import show_progress
        from hotloop.render.machine import print_machine
        from hotloop.render.roofline import picture_format, roofline_picture
        from hotloop.report import to_json, write_atomically
        from hotloop.workflows.machine import check_destination, describe_machine

        if plot is not None:
            picture_format(plot)
            check_destination(Path(plot), source=None if source is None else Path(source))
        with show_progress() as progress:
            report = describe_machine(source, out=out, progress=progress)
        if plot is not None:
            picture = roofline_picture(report, (), picture_format(plot))
            write_atomically(os.path.realpath(plot), picture)
        if as_json:
            print(to_json(report), end="")
        else:
            print_machine(report, Console(), saved=out, plot=plot)
