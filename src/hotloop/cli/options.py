"""Options that several commands take."""

from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print only the report, as JSON.")]
Debug = Annotated[bool, typer.Option("--debug", help="Show the traceback of an error.")]
Metrics = Annotated[
    list[str] | None,
    typer.Option("--metrics", metavar="FILE", help="More metrics for the rules, as name=value."),
]
Plugins = Annotated[
    list[str] | None,
    typer.Option("--plugin", metavar="RULE", help="Let this rule's own programs run."),
]
MachineFile = Annotated[
    str | None,
    typer.Option("--machine", metavar="FILE", help="A saved machine, in place of this one's."),
]
