"""`hotloop doctor`: look for the tools that hotloop runs."""

from hotloop.report import DoctorReport, ToolReport
from hotloop.toolchain.survey import find_tools


def doctor() -> DoctorReport:
    """Says which tools were found, and how to get the missing ones."""
    tools = [ToolReport.model_validate(tool, from_attributes=True) for tool in find_tools()]
    ready = all(tool.found is not None for tool in tools if tool.required)
    return DoctorReport(ready=ready, tools=tools)
