"""Lowers statements: assignments, counted loops, branches, and the bodies of helpers."""

import ast
from collections.abc import Mapping, Sequence

from hotloop.frontends.python.arithmetic import operate, store_result
from hotloop.frontends.python.builder import Builder
from hotloop.frontends.python.expressions import OPERATORS, Expressions
from hotloop.frontends.python.frames import Frame, enter, is_plain_field
from hotloop.frontends.python.liveness import assigned_names
from hotloop.frontends.python.merging import choose, merge, scalar_type
from hotloop.frontends.python.program import ONE, ZERO, Assign, Branch, Load, Repeat, Step
from hotloop.frontends.python.reductions import as_view
from hotloop.frontends.python.values import Host, Scalar, Unknown, UnsupportedError, Value, View
from hotloop.frontends.python.views import is_mask, store, store_where, subscript
from hotloop.ir.index import Index

_MOST_NAMES = 3000
"""Inlining and peeling multiply code. Past this, compiling would take too long."""


class Statements:
    def __init__(self, build: Builder, frame: Frame) -> None:
        self._build = build
        self._frame = frame
        self.expressions = Expressions(build, frame, self._inline)

    def lower(self, node: ast.stmt) -> None:
        if self._build.names_made > _MOST_NAMES:
            raise UnsupportedError("the kernel would be too long")
        match node:
            case ast.Assign(targets, source):
                value = self.expressions.value(source)
                for target in targets:
                    self._assign(target, value)
            case ast.AugAssign() if type(node.op) in OPERATORS:
                self._update(node)
            case ast.Expr(source):
                self.expressions.value(source)
            case ast.For(ast.Name(), ast.Call(keywords=[]) as passes, orelse=[]):
                self._loop(node, *self._range(passes))
            case ast.If():
                self._branch(node)
            case ast.Pass():
                pass
            case _:
                kind = type(node).__name__.lower()
                raise UnsupportedError(f"this `{kind}` statement stays in Python")

    def returned(self, node: ast.Return) -> Value:
        return self.expressions.value(node.value or ast.Constant(None))

    def _inline(self, helper: Host, operands: Sequence[Value], named: Mapping[str, Value]) -> Value:
        frame, body = enter(self._frame, helper, operands, named)
        return Statements(self._build, frame)._result_of(body)

    def _result_of(self, body: Sequence[ast.stmt]) -> Value:
        for number, node in enumerate(body):
            if isinstance(node, ast.Return):
                return self.returned(node)
            if isinstance(node, ast.If) and any(isinstance(n, ast.Return) for n in ast.walk(node)):
                return self._result_of_either(node, body[number + 1 :])
            self.lower(node)
        return self._build.prologue.constant(None)

    def _result_of_either(self, node: ast.If, rest: Sequence[ast.stmt]) -> Value:
        test, before = self.expressions.test(node.test), self._frame.values

        def follow(arm: Sequence[ast.stmt]) -> Value:
            self._frame.values = dict(before)
            return self._result_of([*arm, *rest])

        return choose(self._build, test, lambda: follow(node.body), lambda: follow(node.orelse))

    def _assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name):
                self._frame.write(name, value)
            case ast.Tuple(items) if isinstance(value, tuple) and len(value) == len(items):
                for item, part in zip(items, value, strict=True):
                    self._assign(item, part)
            case ast.Subscript(owner, index):
                view, key = as_view(self.expressions.value(owner)), self.expressions.key(index)
                if len(key) == 1 and is_mask(key[0]):
                    store_where(self._build, view, as_view(key[0]), value)
                else:
                    store(self._build, subscript(self._build, view, key), value)
            case _:
                raise UnsupportedError("a store to an attribute, or an unpacking, stays in Python")

    def _update(self, node: ast.AugAssign) -> None:
        place = None
        match node.target:
            case ast.Name(name):
                old = self._frame.read(name)
            case ast.Subscript(owner, index):
                view, key = as_view(self.expressions.value(owner)), self.expressions.key(index)
                place = subscript(self._build, view, key)
                old = self.expressions.read(place)
            case ast.Attribute(owner, name):
                holder = self.expressions.value(owner)
                old = self.expressions.attribute(holder, name)
                is_field = isinstance(holder, Host) and is_plain_field(holder, name)
                if not is_field or not isinstance(old, View):
                    raise UnsupportedError("a store to an attribute stays in Python")
        new = operate(
            self._build, OPERATORS[type(node.op)], [old, self.expressions.value(node.value)]
        )
        if isinstance(old, View):
            store_result(self._build, old, new)
        elif place is not None:
            store(self._build, place, new)
        else:
            self._assign(node.target, new)

    def _branch(self, node: ast.If) -> None:
        test = self.expressions.test(node.test)
        if isinstance(test, bool):
            self._lower_all(node.body if test else node.orelse)
            return
        frame, before = self._frame, self._frame.values
        names = assigned_names([node])
        live = [name for name in names if name in frame.liveness.after[node]]
        then: list[Step] = []
        otherwise: list[Step] = []
        ends = []
        for steps, arm in ((then, node.body), (otherwise, node.orelse)):
            frame.values = dict(before)
            with self._build.block(steps):
                self._lower_all(arm)
            ends.append([(steps, frame.peek(name)) for name in live])
        frame.values = before | dict.fromkeys(names, Unknown("is set in a branch"))
        for name, one, other in zip(live, *ends, strict=True):
            frame.values[name] = merge(self._build, one, other)
        self._build.steps.append(Branch(test, tuple(then), tuple(otherwise)))

    def _range(self, call: ast.Call) -> tuple[Index, Index, int]:
        callee, prologue = self.expressions.value(call.func), self._build.prologue
        if not (
            isinstance(callee, Host) and prologue.pin(callee) is range and 0 < len(call.args) < 4
        ):
            raise UnsupportedError("a loop that is not over a `range` stays in Python")
        bounds = [self._build.index(self.expressions.value(bound)) for bound in call.args]
        start, stop, stride = [*([ZERO] if len(bounds) == 1 else []), *bounds, ONE][:3]
        if not (step := prologue.pin(stride)):
            raise UnsupportedError("a `range` has the step 0")
        return start, stop, step

    def _loop(self, node: ast.For, start: Index, stop: Index, step: int) -> None:
        """`total = 0` before a loop changes its type in the first pass, which then goes ahead."""
        self._build.loop_depth += 1
        if self._repeat(node, start, stop, step) is not None:
            self._build.require_ordered(*((start + 1, stop) if step > 0 else (stop, start - 1)))
            self._assign(node.target, start)
            self._lower_all(node.body)
            if (name := self._repeat(node, start + step, stop, step)) is not None:
                raise UnsupportedError(f"`{name}` is another array, index or type in each pass")
        self._build.loop_depth -= 1

    def _repeat(self, node: ast.For, start: Index, stop: Index, step: int) -> str | None:
        """Returns the name of a variable that the loop cannot carry, and then adds nothing."""
        build, frame, before = self._build, self._frame, self._frame.values
        names = assigned_names([node.target, *node.body])
        live = [name for name in names if name in frame.liveness.at_head[node]]
        carried = {
            name: frame.peek(name) for name in live if name not in assigned_names([node.target])
        }
        with build.block() as ahead:
            for name, value in carried.items():
                if (kind := scalar_type(value)) and not isinstance(value, Index):
                    carried[name] = Scalar(build.variable(build.element(value, kind[0])), kind[1])
        between = before | dict.fromkeys(names, Unknown("is set in a loop")) | carried
        frame.values = dict(between)
        counter = build.name("i")
        with build.block() as body:
            for name, value in carried.items():
                # A copy, because another name may hold on to the value of this pass.
                if isinstance(value, Scalar):
                    frame.values[name] = Scalar(build.variable(value.element), value.is_python)
            self._assign(node.target, Index.of(counter))
            self._lower_all(node.body)
            changed = [n for n, value in carried.items() if not self._carry(value, frame.peek(n))]
        frame.values = before if changed else between
        if changed:
            return changed[0]
        build.steps += [*ahead, Repeat(counter, start, stop, step, tuple(body))]
        return None

    def _carry(self, carried: Value, new: Value) -> bool:
        if not isinstance(carried, Scalar) or not isinstance(carried.element, Load):
            return carried == new
        if scalar_type(new) != scalar_type(carried):
            return False
        element = self._build.element(new, carried.element.dtype)
        self._build.steps.append(Assign(carried.element, (), element))
        return True

    def _lower_all(self, nodes: Sequence[ast.stmt]) -> None:
        for node in nodes:
            self.lower(node)
