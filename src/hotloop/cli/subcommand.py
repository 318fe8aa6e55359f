"""Makes a subcommand of the function in the module of its name."""

from importlib import import_module

import typer

from hotloop.cli.target import TargetCommand
from hotloop.cli.trace import TraceCommand

_KINDS = dict.fromkeys(("optimize", "profile", "tune"), TargetCommand) | {"trace": TraceCommand}


def application_of(name: str) -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    settings = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
    function = getattr(import_module(f"hotloop.cli.{name}"), name)
    app.command(cls=_KINDS.get(name), context_settings=settings)(function)
    return app
