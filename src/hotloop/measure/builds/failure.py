"""A build that failed, with the compiler's own words."""

import re

from hotloop.errors import ProgramError

_SHOWN_LINES = 40
# gfortran names the place and shows the line before it says "Error".
_LINES_BEFORE = 6
COMPLAINT = re.compile(r"(?<![-\w])error[: ]\s*(?!\d)|undefined reference", re.IGNORECASE)


class BuildError(ProgramError):
    def __init__(self, summary: str, output: str) -> None:
        lines = output.strip().splitlines()
        if len(lines) > _SHOWN_LINES:
            # The first error must not drown in the warnings before it.
            errors = (number for number, line in enumerate(lines) if COMPLAINT.search(line))
            start = max(0, next(errors, len(lines) - _SHOWN_LINES + _LINES_BEFORE) - _LINES_BEFORE)
            lines = [*lines[start:][:_SHOWN_LINES], "[shortened]"]
        super().__init__("\n".join([f"{summary}:" if lines else summary, *lines]))
        self.output = output
