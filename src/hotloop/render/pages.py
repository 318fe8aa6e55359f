"""Fills the templates of the pages. All that goes into them is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from hotloop.render.printable import printable


def fill_template(name: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("hotloop.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return printable(environment.get_template(name).render(**values))
