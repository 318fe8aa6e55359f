"""`hotloop machine`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hotloop.cli.exits import exit_on_error
from hotloop.cli.options import Debug, Json, Plot
from hotloop.cli.output import print_report
from hotloop.cli.progress import show_progress
from hotloop.errors import InputError


def machine(
    sources: Annotated[
        list[str] | None,
        Option(
            "--from",
            metavar="FILE",
            help="Measure nothing: read a saved machine, a data sheet, hwloc XML, results of "
            "Comm|Scope or nvbandwidth, or a system such as h100. Repeat it to join them.",
        ),
    ] = None,
    out: Annotated[
        str | None, Option(metavar="FILE", help="Save the machine, for --machine FILE elsewhere.")
    ] = None,
    plot: Plot = None,
    page: Annotated[
        str | None, Option(metavar="FILE", help="Save the roofline and system graph as .html.")
    ] = None,
    as_json: Json = False,
    debug: Debug = False,
) -> None:
    """Measure this machine's peak, bandwidths, latencies and links, and draw its roofline.

    It uses the cores that you may use, for about 10 s, and keeps the result for the other
    commands. CC chooses the compiler.

    \b
    Examples:
      hotloop machine --out cluster.json --plot roofline.svg
      hotloop machine --from sheet.toml
      hotloop machine --from lstopo.xml --from nvbandwidth.txt --page node.html

    \b
    The shortest useful data sheet:
      cores = 12
      ghz = 3.07
      flops_per_cycle = 4
      [memory]
      bandwidth_gbs = 64
    """
    with exit_on_error(debug):
        from hotloop.render.machine import print_machine
        from hotloop.render.roofline import picture_format, roofline_picture
        from hotloop.toolchain.writing import write_file
        from hotloop.workflows.common.destinations import check_destination
        from hotloop.workflows.machine import describe_machine

        if plot is not None:
            picture_format(plot)
        if page is not None and Path(page).suffix.lower() not in (".html", ".htm"):
            raise InputError(f"--page takes a file name that ends in .html, not {page}")
        if out is not None and out in (plot, page):
            raise InputError(f"--out needs a file of its own, not {out}")
        for written in filter(None, (plot, page)):
            check_destination(Path(written), *map(Path, sources or ()))
        with show_progress() as progress:
            report = describe_machine(sources, out=out, progress=progress)
        if page is not None:
            from hotloop.render.page import render_page

            write_file(page, render_page(report).encode())
        if plot is not None:
            picture = roofline_picture(report, (), picture_format(plot))
            write_file(plot, picture)
        print_report(report, as_json, print_machine, saved=out, plot=plot, page=page)
