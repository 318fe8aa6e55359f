"""Chooses the variables of the new loops: the user's own where they are free, or new ones."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from hotloop.analysis.model import Model
from hotloop.emit.fortran.names import Local, Names
from hotloop.emit.loops.state import UnprintableError
from hotloop.ir.code import Buffer, Code, For, If, InOrder, Let, Run, walk_code
from hotloop.ir.index import Extreme, Index
from hotloop.ir.nest import Loop, walk_nodes
from hotloop.ir.variables import Role, Step, Storage, Variable


class Variables:
    def __init__(self, model: Model, code: Sequence[Code], names: Names, may_reuse: bool) -> None:
        self._nest = nest = model.nest
        self._may_reuse = may_reuse
        moved = walk_nodes(one.node for one in walk_code(code) if isinstance(one, Run))
        reserved = [one for one in nest.variables.values() if one.role is not Role.COUNTER]
        reserved += [n.counting.counter for n in moved if isinstance(n, Loop) and n.counting]
        self._reserved = {one.text.lower() for one in reserved}
        self._shared = {one.variable.key for one in model.footprints}
        self._wide: set[str] = set()
        """The user's counters, by name, whose new bounds might not fit their kind."""
        self._hidden: set[str] = set()
        """Those that are declared anew, since the user's own must keep its value."""
        self._survey(code, names)

    def counter(self, loop: For, names: Names) -> Local:
        own = loop.counter.stands_for
        if own is None:
            is_small = not loop.first.terms and not loop.last.terms and abs(loop.step) == 1
            fits = is_small and max(abs(loop.first.constant), abs(loop.last.constant)) < 2**30
            return Local(names.fresh(loop.counter.name, names.integer_type(not fits)), not fits)
        name = own.text.lower()
        kind = names.integer_type() if name in self._wide else own.type.spelling
        local = Local(own.text, name in self._wide or own.type.size == 8, own)
        is_free = name not in self._reserved and not names.is_in_use(name)
        is_reused = name not in self._wide and name not in self._hidden
        if is_free and (is_reused or names.block.declare(own.text, kind)):
            return local
        return replace(local, name=names.fresh(own.text, kind))

    def buffer(self, buffer: Buffer, names: Names) -> str:
        variable = buffer.variable
        is_copy = buffer.whole and not buffer.suffix and not buffer.shape
        is_idle = variable.key not in self._shared and not names.is_in_use(variable.text)
        if is_copy and self._may_reuse and _is_spare(variable) and is_idle:
            return variable.text
        wish = re.findall(r"[a-zA-Z]\w*", re.sub(r"\([^()]*\)", "", variable.text))[-1]
        return names.fresh(wish + buffer.suffix, variable.type.spelling, _shape(buffer, names))

    def _survey(self, codes: Iterable[Code], names: Names) -> None:
        for code in codes:
            if isinstance(code, If):
                self._survey(code.then + code.otherwise, names)
            elif isinstance(code, Let | InOrder):
                self._survey(code.body, names)
            elif isinstance(code, For):
                own = code.counter.stands_for
                if own and not (self._may_reuse and _is_spare(own)):
                    self._hidden.add(own.text.lower())
                if own and own.type.size != 8:
                    is_plain = all(self._is_plain(one, names) for one in (code.first, code.last))
                    if own.type.size != 4 or not is_plain:
                        self._wide.add(own.text.lower())
                inside = names.with_counter(code.counter.key, Local("", stands_for=own))
                self._survey(code.body, inside)

    def _is_plain(self, bound: Index, names: Names) -> bool:
        """Whether it fits 32 bits, as the user's counter did: a sum of variables might not."""
        match bound.terms:
            case ():
                return abs(bound.constant) < 2**31
            case ((Extreme() as atom, 1),):
                return all(self._is_plain(choice, names) for choice in atom.choices)
            case ((str(key), 1),) if key not in self._nest.variables:
                return True
            case ((str(key), 1),) if self._nest.variables[key].type.size <= 4:
                return True
        return names.is_own_bound(bound)


def _is_spare(variable: Variable) -> bool:
    """Whether the routine has it, and nothing can tell which value the new loops leave in it."""
    is_local = variable.storage is Storage.PRIVATE or bool(variable.axes)
    is_named = variable.text.isidentifier() and not variable.declared_inside
    return is_local and is_named and not variable.live_after


def _shape(buffer: Buffer, names: Names) -> str:
    sides = [f"0:{size - 1}" for size in buffer.shape]
    for axis in buffer.variable.axes if buffer.whole else ():
        if axis.extent is None or axis.member or axis.step is not Step.NESTED:
            raise UnprintableError(f"`{buffer.variable.text}` cannot be declared anew")
        lower, upper = (
            names.index(side, exact=True) for side in (axis.lower, axis.lower + axis.extent - 1)
        )
        sides.append(upper if lower == "1" else f"{lower}:{upper}")
    return f"({', '.join(reversed(sides))})" if sides else ""
