"""Lowers calls: to a place or an operation where that is exact, and otherwise to a call as in C."""

from typing import TYPE_CHECKING

from clang.cindex import Cursor

from hotloop.frontends.c import cursors
from hotloop.frontends.c.ctype import CType, read_type
from hotloop.frontends.c.cxx import nodes, scopes, standard
from hotloop.frontends.c.cxx.accessors import Accessor, read_accessor
from hotloop.frontends.c.cxx.containers import Containers
from hotloop.frontends.c.cxx.overloads import (
    needs_a_variable,
    tells_constants_from_variables,
    tells_variables_from_values,
)
from hotloop.frontends.c.syntax import Declared, Syntax

if TYPE_CHECKING:
    from hotloop.frontends.c.unit import Unit

_TALLEST = 100


def called(call: Syntax) -> Cursor | None:
    """The function that a call in the written tree names."""
    target = cursors.referenced(call.cursor)
    return target if target is not None and cursors.kind(target) in cursors.FUNCTIONS else None


def position_of_callee(call: Syntax, target: Cursor) -> int | None:
    """An operator stands after its first operand."""
    for position, child in enumerate(call.children[:2]):
        bare = child.bare
        named = cursors.referenced(bare.cursor) if bare.kind in ("name", "member") else None
        if named is not None and cursors.identity(named) == cursors.identity(target):
            return position
    return None


class Calls:
    def __init__(self, unit: "Unit") -> None:
        self.containers = Containers()
        self._unit = unit
        self.accessors: dict[Declared, Accessor | None] = {}
        self.lambdas: dict[Declared, Syntax] = {}
        """By its operator, the local that holds a lambda."""

    def accessor(self, callee: Declared) -> Accessor | None:
        if callee not in self.accessors:
            self.accessors[callee] = None  # Ends recursion.
            function = self._unit.functions.get(callee)
            cursor = callee.cursor
            if function and not (cursor.is_virtual_method() or needs_a_variable(cursor)):
                self.accessors[callee] = read_accessor(self._unit, function)
        return self.accessors[callee]

    def lower(self, call: Syntax, children: list[Syntax]) -> Syntax:
        target = called(call)
        if target is not None and cursors.kind(target) == cursors.CONSTRUCTOR:
            number = standard.constructed(call, children)
            return number or nodes.refused(call, children, f"constructs a `{call.type.written}`")
        position = None if target is None else position_of_callee(call, target)
        if target is None or position is None:
            return nodes.refused(call, children, "calls a function through a pointer")
        callee = self._unit.tree.declared(target)
        arguments = children[:position] + children[position + 1 :]
        head, holder = children[position].bare, None
        if scopes.has_this(target):
            holder = head.children[0] if head.kind == "member" else arguments.pop(0)
        elif head.kind == "member" and head.children and not nodes.is_repeatable(head):
            return nodes.refused(call, children, f"calls {callee.name} on a computed object")
        is_standard = self._unit.is_library_function(callee) and cursors.is_standard(target)
        if is_standard and (found := self._standard(call, callee, holder, arguments)):
            return _in_place_of(call, found)
        types = [self._unit.tree.type_of(parameter) for parameter in cursors.arguments(target)]
        for at, type_ in enumerate(types[: len(arguments)]):
            if type_.is_reference:
                arguments[at] = nodes.bound(arguments[at], type_)
        if callee in self.lambdas:
            # Passed on, it would be called where its names mean something else.
            local = self.lambdas[callee]
            is_home = holder is not None and holder.variable is local.declared
            is_home &= lambda_around(call) is lambda_around(local.written or local)
            found = self._user_call(call, callee, arguments, read_type(target.result_type))
            if is_home and found.kind == "paren":
                return found
        if holder:
            arguments.insert(0, nodes.address(holder))
        if target.semantic_parent.spelling.startswith("(lambda"):
            return nodes.refused(call, arguments, "calls a lambda that is more than an accessor")
        namesakes = [one.cursor for one in self._unit.functions if one.name == callee.name]
        if tells_variables_from_values(target, namesakes):
            reason = f"calls {callee.name}, whose overloads tell variables from values"
            return nodes.refused(call, arguments, reason)
        if tells_constants_from_variables(target, namesakes):
            reason = f"calls {callee.name}, whose overloads tell constants from variables"
            return nodes.refused(call, arguments, reason)
        if target.is_virtual_method():
            return nodes.refused(call, arguments, f"calls the virtual method {callee.name}")
        return self._user_call(call, callee, arguments, read_type(target.result_type))

    def _user_call(
        self, call: Syntax, callee: Declared, arguments: list[Syntax], result: CType
    ) -> Syntax:
        accessor = self.accessor(callee)
        is_fit = accessor and len(accessor.parameters) == len(arguments) and call.height < _TALLEST
        if accessor and is_fit and (value := accessor.applied(arguments)):
            node = _in_place_of(call, nodes.followed(value) if result.is_reference else value)
            node.asserted = accessor.asserted or frozenset()
            return node
        node = nodes.lowered(call, [nodes.name(call, callee), *arguments])
        if not result.is_reference:
            return node
        node.type = result
        return nodes.with_text(nodes.followed(node), call)

    def _standard(
        self, call: Syntax, callee: Declared, holder: Syntax | None, arguments: list[Syntax]
    ) -> Syntax | None:
        if holder and holder.type.container:
            return self.containers.call(holder, callee, arguments)
        if callee.name in ("size", "ssize") and len(arguments) == 1 and arguments[0].type.container:
            return nodes.made(
                call, "implicit", call.type, self.containers.length(arguments[0], callee)
            )
        return standard.on_numbers(call, callee, [holder, *arguments] if holder else arguments)


def lambda_around(written: Syntax) -> Syntax | None:
    return next((above for above in written.ancestors() if above.kind == "lambda"), None)


def _in_place_of(call: Syntax, value: Syntax) -> Syntax:
    if value.kind == "assign":  # Reductions are found as whole statements.
        return nodes.with_text(value, call)
    node = nodes.lowered(call, [value], "paren")
    node.type, node.value = value.type, value.value
    return node
