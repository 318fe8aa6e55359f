"""Finds the variables that each iteration may have a copy of.

A scalar such as `sum` ties all iterations together only because they share its storage. Its uses
are grouped by the values that flow between them. A group into which no value flows from outside
the nest, and none from one iteration of a loop to another, is private to that iteration.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from hotloop.analysis import sets
from hotloop.analysis.accesses import Private
from hotloop.analysis.actions import Action
from hotloop.analysis.flows import value_flows
from hotloop.analysis.last_values import outlives
from hotloop.ir.index import Condition, Index, Zero, condition_keys
from hotloop.ir.variables import Step, Variable

MOST_ELEMENTS, _MOST_IN_A_ROW = 256, 4096
"""Of an array that is declared before the nest. Its copies lie on the threads' stacks."""


def with_private_variables(
    actions: Sequence[Action], declared_depth: Mapping[str, int], variables: Mapping[str, Variable]
) -> tuple[list[Action], list[Condition]]:
    """Also the values of constants on which that rests, for the guard to test."""
    users: dict[Variable, dict[int, Action]] = defaultdict(dict)
    for action in actions:
        for access in action.accesses:
            users[access.variable][action.number] = action
    lives: list[Private] = []
    assumed: list[Condition] = []
    for variable, using in users.items():
        declared = declared_depth.get(variable.key)
        if declared is None and not _may_be_copied(variable, using, variables):
            continue
        found = _lives(variable, using, declared, ())
        if not found and (values := _small_constants(variable, using.values(), variables)):
            found = _lives(variable, using, declared, values)
            assumed += values if found else ()
        lives += found
    copies = {(number, life.variable): life for life in lives for number in life.actions}

    def with_copies(action: Action) -> Action:
        uses = (
            replace(a, private=copies.get((action.number, a.variable))) for a in action.accesses
        )
        return replace(action, accesses=tuple(uses))

    return list(map(with_copies, actions)), assumed


def _small_constants(
    variable: Variable, users: Iterable[Action], variables: Mapping[str, Variable]
) -> list[Condition]:
    """Only `NVARS == 4` and `RHO == 0` show that a loop up to `NVARS` has filled `q[RHO]`."""
    keys: set[str] = set()
    for action in users:
        uses = (access for access in action.accesses if access.variable == variable)
        own = {key for use in uses for index in use.subscripts if index for key in index.keys}
        keys.update(own, *(one for one in map(condition_keys, action.at.domain) if one & own))
    return [
        Zero(Index.of(key) - value)
        for key in sorted(keys & variables.keys())
        if (value := variables[key].value) is not None and abs(value) <= MOST_ELEMENTS
    ]


def _may_be_copied(
    variable: Variable, users: dict[int, Action], variables: Mapping[str, Variable]
) -> bool:
    """Whether it is a scalar, or a small local array that is dead after the nest."""
    if outlives(variable):
        uses = (a for one in users.values() for a in one.accesses if a.variable == variable)
        is_plain = variable.text.isidentifier() and not variable.hazards
        return is_plain and not any(access.is_hidden for access in uses)
    if not variable.axes or variable.live_after:
        return not variable.axes and not variable.live_after
    # A size such as `sizeof d / sizeof d[0]` cannot declare another `d`.
    values = {
        key: one.value
        for key, one in variables.items()
        if one.value is not None and one.text.isidentifier()
    }
    count = 1
    for axis in variable.axes:
        extent = axis.extent and axis.extent.substitute(values)
        if extent is None or extent.terms or axis.member or axis.step is not Step.NESTED:
            return False
        count *= extent.constant
    most = _MOST_IN_A_ROW if _is_row_buffer(variable, list(users.values())) else MOST_ELEMENTS
    return variable.text.isidentifier() and count <= most


def _is_row_buffer(variable: Variable, users: Sequence[Action]) -> bool:
    """Whether inner loops use it for one row of a result. Copies would hinder a loop over time."""
    depth = _shared_depth(users)
    if not depth or any(action.depth == depth for action in users):
        return False
    row = users[0].at.keys[depth - 1]
    written = (a for one in users for a in one.accesses if a.writes and a.variable != variable)
    return any(index and row in index.keys for one in written for index in one.subscripts)


def _lives(
    variable: Variable, users: dict[int, Action], declared: int | None, assumed: Sequence[Condition]
) -> list[Private]:
    if declared is None and not any(
        a.writes and a.variable == variable for one in users.values() for a in one.accesses
    ):
        return []
    if variable.axes and declared is not None:
        keys = next(iter(users.values())).at.keys[:declared]
        return [Private(variable, frozenset(users), keys)]
    flows, reading_outside = value_flows(
        variable, [*users.values()], sets.holds(*assumed), declared or 0
    )
    if variable.axes and reading_outside:
        return []  # It may read what any other life left behind when the nest last ran.
    groups = {number: frozenset([number]) for number in users}
    for flow in flows:
        merged = groups[flow.source.number] | groups[flow.target.number]
        groups.update(dict.fromkeys(merged, merged))
    lives = []
    for group in dict.fromkeys(groups.values()):
        depth = _shared_depth([users[number] for number in group])
        for flow in flows:
            while flow.source.number in group and not flow.stays_in_iteration(depth):
                depth -= 1
        if group & reading_outside:
            depth = declared or 0
        if depth:
            lives.append(Private(variable, group, users[min(group)].at.keys[:depth]))
    return lives


def _shared_depth(actions: Sequence[Action]) -> int:
    depth = min(action.depth for action in actions)
    while len({action.at.time[: 2 * depth] for action in actions}) > 1:
        depth -= 1
    return depth
