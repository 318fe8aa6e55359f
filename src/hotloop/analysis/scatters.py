"""Finds what a scatter writes, by running only the statements that its subscripts come from."""

from collections.abc import Sequence
from dataclasses import replace

from hotloop.analysis.accesses import Access, Situation, effects_of
from hotloop.analysis.actions import Action
from hotloop.ir.nest import Statement
from hotloop.ir.variables import Variable


def address_slice(actions: Sequence[Action], variable: Variable) -> list[Action] | None:
    """The writers of the variable, each reduced to its `observes`, and what they read from.

    None unless that reads nothing that the nest changes, and writes only private variables.
    """
    changed = {a.storage for one in actions for a in one.accesses if a.writes and not a.private}
    kept: dict[int, Action] = {}
    for action in actions:
        writes = [one for one in action.accesses if one.writes and one.variable == variable]
        targets = [one.reference for one in writes if one.reference and one.reference.span]
        if not writes:
            continue
        is_sure = all(one.situation == Situation() for one in writes)
        if len(targets) < len(writes) or not is_sure or not isinstance(action.node, Statement):
            return None
        reads = tuple(
            access
            for target in targets
            for operand in target.operands
            for access in reads_of(action, Statement(action.node.span, operand))
        )
        if any(access.writes for access in reads):
            return None
        kept[action.number] = replace(action, accesses=reads, observes=tuple(targets))
    writers = set(kept)
    pending = list(kept.values())
    while pending:
        for access in pending.pop().accesses:
            if access.storage in changed:
                return None
            for number in access.private.actions if access.private else ():
                if not any(_assigns(one, access) for one in actions[number].accesses):
                    continue
                if number in writers:
                    return None
                if number not in kept:
                    kept[number] = actions[number]
                    pending.append(actions[number])
    return [kept[number] for number in sorted(kept)]


def reads_of(action: Action, part: Statement) -> list[Access]:
    """The accesses of a part of the action's statement."""
    privates = {access.variable: access.private for access in action.accesses}
    found = effects_of(part, frozenset(action.at.keys)).accesses
    return [replace(access, private=privates.get(access.variable)) for access in found]


def _assigns(access: Access, other: Access) -> bool:
    return access.writes and access.private == other.private
