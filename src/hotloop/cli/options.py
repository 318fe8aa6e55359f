"""Options that every command takes."""

from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print only the report, as JSON.")]
Debug = Annotated[bool, typer.Option("--debug", help="Show the traceback of an error.")]
