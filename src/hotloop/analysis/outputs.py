"""What the check compares: all that a nest writes and that the program may read afterwards."""

from dataclasses import dataclass

from hotloop.analysis.footprints import Footprint
from hotloop.analysis.model import Model
from hotloop.analysis.work_arrays import work_arrays
from hotloop.ir.variables import Storage, Variable


@dataclass(frozen=True)
class Outputs:
    in_memory: list[Footprint]
    scalars: list[Variable]
    """Locals, whose addresses are not taken."""


def outputs(model: Model) -> Outputs:
    # What is dead afterwards, and partly replaced by copies, may end with another value.
    copied = {use.variable for action in model.actions for use in action.accesses if use.private}
    copied -= {use.variable for one in model.actions if one.hands_back for use in one.accesses}
    copied |= set(temporary_arrays(model))
    if any(one.is_written and not one.variable.live_after for one in model.footprints):
        copied |= {one.variable for one in work_arrays(model) if not one.is_read_later}
    written = [one for one in model.footprints if one.is_written and one.variable not in copied]
    scalars = [one.variable for one in written if not _is_in_memory(one)]
    scalars += dict.fromkeys(one.counter for one in model.exit_values)
    return Outputs([one for one in written if _is_in_memory(one)], scalars)


def temporary_arrays(model: Model) -> list[Variable]:
    """Those that only hand values from one statement of the nest to later ones."""
    found = []
    for variable in (one.variable for one in model.footprints if one.is_written):
        uses = [
            (action.number, access)
            for action in model.actions
            for access in action.accesses
            if access.variable == variable
        ]
        is_plain = all(
            access.reference and access.reference.span and None not in access.subscripts
            for _, access in uses
        )
        first = [access for number, access in uses if number == uses[0][0]]
        is_handed_on = len(first) == 1 and first[0].writes and first[0].is_exact and len(uses) > 1
        if variable.axes and not variable.live_after and is_plain and is_handed_on:
            found.append(variable)
    return found


def _is_in_memory(footprint: Footprint) -> bool:
    return bool(footprint.variable.axes) or footprint.variable.storage is not Storage.PRIVATE
