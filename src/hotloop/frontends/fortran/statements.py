"""Turns constructs into the IR's nodes."""

from collections.abc import Sequence
from dataclasses import replace

from hotloop.analysis.private_variables import MOST_ELEMENTS
from hotloop.frontends.fortran.array_syntax import ArraySyntax, accesses
from hotloop.frontends.fortran.arrays import Arrays
from hotloop.frontends.fortran.calls import read_call
from hotloop.frontends.fortran.constructs import LOOPS, Arm, Construct
from hotloop.frontends.fortran.expressions import Expressions, type_of
from hotloop.frontends.fortran.flow import left_by
from hotloop.frontends.fortran.integers import Integers, Value
from hotloop.frontends.fortran.places import Link
from hotloop.frontends.fortran.roles import counter_name
from hotloop.frontends.fortran.scopes import Entity
from hotloop.frontends.fortran.terms import Term, UnreadableError
from hotloop.frontends.fortran.variables import Variables
from hotloop.ir.expressions import Constant, Expression, Reference, Store, Unknown
from hotloop.ir.index import AllOf, AnyOf, Choice, Condition, Index, NonNegative, Zero, negation
from hotloop.ir.nest import (
    Branch,
    Counting,
    Declaration,
    Jump,
    Loop,
    Node,
    Opaque,
    Statement,
    walk_nodes,
)
from hotloop.ir.source import Refusal
from hotloop.ir.variables import Role

_INPUT_OUTPUT = ("read", "write", "print", "open", "close", "inquire", "rewind", "backspace")
_REASONS = {
    **dict.fromkeys((*_INPUT_OUTPUT, "endfile", "flush", "wait"), "does input or output"),
    **dict.fromkeys(("allocate", "deallocate"), "allocates or frees memory"),
    **dict.fromkeys(("point", "nullify"), "assigns a pointer"),
    "arithmeticif": "has an arithmetic IF",
    "associate": "has an ASSOCIATE construct",
    "format": "has a FORMAT statement",
    "data": "has a DATA statement",
}
_MOST_CHOICES = 3
_MOST_ARMS = 100


class Statements:
    def __init__(self, variables: Variables, may_name_dummies: bool) -> None:
        self._variables, self._roles = variables, variables.roles
        self._meanings, self._program = self._roles.meanings, self._roles.program
        self._integers = Integers(variables)
        self._arrays = Arrays(self._integers, may_name_dummies)
        self.expressions: Expressions = Expressions(
            self._integers, self._arrays, lambda call: read_call(self.expressions, call)
        )
        self.obstacles: list[Refusal] = []
        self._array_syntax = ArraySyntax(self.expressions, self.obstacles)

    def block(self, constructs: Sequence[Construct]) -> tuple[Node, ...]:
        return tuple(node for construct in constructs for node in self._read(construct))

    def _read(self, construct: Construct) -> tuple[Node, ...]:
        span, texts = construct.span, [arm.head.statement for arm in construct.arms]
        try:
            with self.expressions.apart():
                found = self._nodes(construct)
        except UnreadableError as error:
            self._forget(construct)
            self._integers.take_facts()
            is_parted = construct.kind not in ("where", "forall")
            inner = tuple(
                node for arm in construct.arms if is_parted for node in self.block(arm.body)
            )
            self._forget(construct)
            return (Opaque(span, str(error), inner),)
        if self._roles.is_summary or all(
            one.is_exact for one in (*texts, *filter(None, [construct.end]))
        ):
            return found
        source = "an included file" if any(one.is_included for one in texts) else "a macro"
        return (Opaque(span, f"has a statement that {source} writes", found),)

    def _nodes(self, construct: Construct) -> tuple[Node, ...]:
        match construct.kind:
            case "continue":
                return ()
            case "assignment":
                return (self._assignment(construct),)
            case "where":
                return (self._array_syntax.read(construct),)
            case "call":
                return (self._call(construct),)
            case "if" | "selectcase":
                return self._choice(construct)
            case "do" | "while":
                return (self._loop(construct),)
            case "concurrent" | "forall":
                return (self._indexed(construct),)
            case "block":
                return (*self._declarations(construct), *self.block(construct.body))
            case "exit" | "cycle" | "goto":
                return (self._jump(construct),)
            case "return" if self._roles.is_summary and construct.statement.text != "return":
                raise UnreadableError("has an alternate return")
            case "return":
                return (Jump(construct.span, "return"),)
            case "stop" | "errorstop":
                return (Jump(construct.span, "stop"),)
        shown = construct.statement.cased[:40]
        raise UnreadableError(_REASONS.get(construct.kind, f"has the statement `{shown}`"))

    def _forget(self, construct: Construct) -> None:
        """Drops what is known of the integers that it may change, or that depend on those."""
        changed = self._roles.changed_by(construct)
        places = self._variables.places
        indices = {key for key, place in places.items() if place[0].entity in changed}
        self._integers.known = {
            entity: value
            for entity, value in self._integers.known.items()
            if entity not in changed and value.index.keys.isdisjoint(indices)
        }

    def _assignment(self, construct: Construct) -> Node:
        left, right = self._program.terms(construct.head)
        path = self._meanings.path(left)
        if path is None:
            raise UnreadableError(f"assigns to `{left.words}`, which is not understood")
        if self._meanings.path_rank(path):
            return self._array_syntax.read(construct)
        self.expressions.target = left.words
        target, value = self.expressions.read(left), self.expressions.read(right)
        if isinstance(target, Unknown):
            raise UnreadableError(target.reason)
        if not isinstance(target, Reference) or (
            left.kind != "apply" and path[-1].entity.has("allocatable")
        ):
            raise UnreadableError(f"may allocate `{left.words}`")
        is_logical = type_of(target).kind == "unsigned"
        if not isinstance(value, Unknown) and is_logical != (type_of(value).kind == "unsigned"):
            raise UnreadableError("assigns between a logical value and a number")
        facts = self._integers.take_facts()
        held = self._held(target, right) if left.kind == "name" else None
        self._forget(construct)
        if held and not path[0].entity.has("pointer", "target", "associate", "equivalence"):
            self._integers.known[path[0].entity] = held
            value = self.expressions.evaluating(held.index, value)
        return Statement(construct.span, Store(target, "", value), facts)

    def _held(self, target: Reference, right: Term) -> Value | None:
        """What an integer scalar holds after `ip = i + 1`."""
        type_ = target.variable.type
        value = self._integers.value(right) if type_.kind == "signed" and type_.size >= 4 else None
        sizes = (self._variables.all[key].type.size for key in value.index.keys) if value else ()
        is_asked = value and value.index.keys & self._variables.inquiries.keys()
        return value if is_asked or max(sizes, default=0) <= type_.size else None

    def _call(self, construct: Construct) -> Node:
        (call,) = self._program.terms(construct.head)
        expression: Expression
        try:
            expression = read_call(self.expressions, call, is_subroutine=True)
        except UnreadableError as error:
            operands = tuple(map(self.expressions.read, call.arguments))
            expression = Unknown(str(error), construct.span, operands)
        self._forget(construct)
        return Statement(construct.span, expression, self._integers.take_facts())

    def _choice(self, construct: Construct) -> tuple[Node, ...]:
        """The text of a later arm cannot stand alone, so all tests are affine or none is."""
        arms = construct.arms
        if construct.kind == "selectcase":
            arms = sorted(arms[1:], key=lambda arm: not self._program.terms(arm.head))
        tested = [arm for arm in arms if self._program.terms(arm.head)]
        if not tested:
            raise UnreadableError("has a SELECT CASE without cases")
        if len(tested) > _MOST_ARMS:  # Each lies one level deeper in the IR.
            raise UnreadableError(f"has a choice among more than {_MOST_ARMS} cases")
        conditions = [self._condition(construct, arm) for arm in tested]
        if None in conditions:
            conditions = [None] * len(conditions)
        tests = [
            self.expressions.evaluating(condition, self._test(construct, arm))
            for arm, condition in zip(tested, conditions, strict=True)
        ]
        facts = self._integers.take_facts()
        before = self._integers.known
        self._integers.known = dict(before)
        rest = self.block(arms[-1].body) if len(arms) > len(tested) else ()
        for arm, test, condition in reversed(list(zip(tested, tests, conditions, strict=True))):
            otherwise, self._integers.known = self._integers.known, dict(before)
            then = self.block(arm.body)
            self._integers.known = _merged(condition, self._integers.known, otherwise, facts)
            is_first = arm is tested[0]
            start = construct.span if is_first else arm.head.statement.span()
            span = replace(start, end=construct.span.end)
            rest = (Branch(span, test, condition, then, rest, facts if is_first else ()),)
        return rest

    def _test(self, construct: Construct, arm: Arm) -> Expression:
        head = construct.head if construct.kind == "selectcase" else arm.head
        return self.expressions.read(self._program.terms(head)[0])

    def _condition(self, construct: Construct, arm: Arm) -> Condition | None:
        terms = self._program.terms(arm.head)
        if construct.kind == "if":
            return self._integers.test(terms[0])
        selector = self._integers.index(self._program.terms(construct.head)[0])
        cases: list[Condition] = []
        for case in terms:
            ends = zip(case.parts, (1, -1), strict=False) if case.kind == "range" else [(case, 0)]
            limits: list[Condition] = []
            for bound, sign in (end for end in ends if end[0].kind != "absent"):
                if selector is None or (index := self._integers.index(bound)) is None:
                    return None
                gap = selector - index
                limits.append(NonNegative(gap * sign) if sign else Zero(gap))
            cases.append(limits[0] if len(limits) == 1 else AllOf(tuple(limits)))
        return cases[0] if len(cases) == 1 else AnyOf(tuple(cases))

    def _loop(self, loop: Construct) -> Loop:
        terms = self._program.terms(loop.head)
        if loop.kind == "while":
            self._forget(loop)
            control = (Constant(self._variables.integer), *map(self.expressions.read, terms))
            header = Loop(loop.span, None, control, (), self._integers.take_facts())
        else:
            header = self._header(loop, terms[0], (terms[0].value, *terms[1:]))
            self._forget(loop)
        body = self._body(loop)
        self._forget(loop)
        return replace(header, body=body)

    def _header(self, loop: Construct, control: Term, bounds: Sequence[Term]) -> Loop:
        """The bounds are worked out once, with the values that their variables have on entry."""
        integers, expressions = self._integers, self.expressions
        counter = expressions.read(counter_name(control))
        if not isinstance(counter, Reference) or len(bounds) < 2:
            raise UnreadableError(getattr(counter, "reason", "has a loop that is not understood"))
        variable, counting = counter.variable, None
        first = last = None
        if variable.role is Role.COUNTER:
            step = integers.step(bounds[2]) if len(bounds) > 2 else 1
            if step:
                # Only a number shows that `do k = 1, width` has filled `w(1)` to `w(4)`.
                read = integers.count if self._fills_scratch(loop) else integers.index
                first, last = read(bounds[0]), read(bounds[1])
            direction = -1 if step and step < 0 else 1
            test = NonNegative((last - Index.of(variable.key)) * direction) if last else None
            counting = Counting(variable, first, test, step or 1)
            integers.limits[variable.key] = last or Index()
        start, *rest = map(expressions.read, bounds)
        is_index = self._variables.places[variable.key][0].entity.has("index")
        target = Reference(variable) if is_index else counter
        control_ = (
            Store(target, "", expressions.evaluating(first, start)),
            expressions.evaluating(last, rest[0]),
            *rest[1:],
        )
        return Loop(loop.span, counting, control_, (), integers.take_facts())

    def _fills_scratch(self, loop: Construct) -> bool:
        """Whether it assigns to a small array that nothing outside the region reads."""
        roles, meanings = self._roles, self._meanings
        return not roles.is_summary and any(
            meanings.rank(one)
            and 0 < (meanings.element_count(one) or 0) <= MOST_ELEMENTS
            and not roles.flow.is_live_after(roles.region, one)
            for one in roles.changed_by(loop)
        )

    def _body(self, loop: Construct) -> tuple[Node, ...]:
        """What follows `if (...) cycle` in a loop's body is its `else`."""
        parts = [(construct, self._read(construct)) for construct in loop.body]
        end = max((construct.span.end for construct, nodes in parts if nodes), default=0)
        rest: tuple[Node, ...] = ()
        for construct, nodes in reversed(parts):
            match nodes:
                case (Branch(then=(*_, Jump(kind="continue")), otherwise=()) as skip,) if (
                    rest and construct.kind == "if"
                ):
                    rest = (replace(skip, span=replace(skip.span, end=end), otherwise=rest),)
                case _:
                    rest = nodes + rest
        return rest

    def _indexed(self, construct: Construct) -> Loop:
        """DO CONCURRENT and FORALL. The first index is taken to move fastest."""
        head, word = construct.head, "FORALL" if construct.kind == "forall" else "DO CONCURRENT"
        terms = self._program.terms(head)
        if not head.action and head.bracket[1] + 1 < len(head.statement.text):
            raise UnreadableError(f"has a {word} that says which variables are local")
        indices = [term for term in terms if term.kind == "keyword"]
        headers = [
            self._header(construct, index, [b for b in index.value.parts if b.kind != "absent"])
            for index in indices
        ]
        masks = [term for term in terms if term.kind != "keyword"]
        condition = self._integers.test(masks[0]) if masks else None
        test = self.expressions.read(masks[0]) if masks else None
        facts = self._integers.take_facts()
        self._forget(construct)
        body = self._body(construct)
        self._forget(construct)
        if test:
            body = (
                Branch(
                    construct.span,
                    self.expressions.evaluating(condition, test),
                    condition,
                    body,
                    (),
                    facts,
                ),
            )
        if reason := _why_not_loops(construct, headers, body):
            self.obstacles.append(Refusal(f"has a {word} {reason}", construct.span.line))
        for header in headers:
            body = (replace(header, body=body),)
        if not isinstance(body[0], Loop):
            raise UnreadableError(f"has a {word} that is not understood")
        return body[0]

    def _declarations(self, block: Construct) -> list[Node]:
        if block not in self._roles.scope.unit.blocks:
            return []
        scope = self._program.scope_at(block.head)
        specification = scope.specification
        if scope.declarations.uses or specification.types or specification.interfaces:
            raise UnreadableError("has a BLOCK that declares more than variables")
        return [self._declaration(one, block) for one in scope.entities.values()]

    def _declaration(self, entity: Entity, block: Construct) -> Declaration:
        name = entity.declared.spelling
        if entity.declared.attributes - {"dimension"} or entity.scope.declarations.saves_all:
            raise UnreadableError(f"declares `{name}` in a BLOCK, and with an attribute")
        variable = self._arrays.variable((Link(entity, name),))
        others = (one for one in self._variables.all.values() if one.text.lower() == entity.name)
        is_repeated = any(one != variable for one in others) or self._roles.scope.find(entity.name)
        if is_repeated:
            raise UnreadableError(f"has two variables named `{name}`")
        if not all(map(self._meanings.declared_range, entity.declared.bounds or ())):
            raise UnreadableError(f"declares the automatic array `{name}`")
        return Declaration(block.statement.span(), variable)

    def _jump(self, jump: Construct) -> Jump:
        loop = next((one for one in jump.ancestors() if one.kind in LOOPS), None)
        if jump.kind != "goto":
            if loop is None or left_by(jump) is not loop:
                raise UnreadableError(f"has `{jump.kind}` for another construct than its own loop")
            return Jump(jump.span, "break" if jump.kind == "exit" else "continue")
        label = jump.statement.text[jump.head.rest :]
        if loop and label.isdecimal():
            last, after = loop.body[-1], loop.following
            ends = [loop.end, last.statement if last.kind == "continue" else None]
            if any(end and end.label == int(label) for end in ends):
                return Jump(jump.span, "continue")
            if after and after.statement.label == int(label):
                return Jump(jump.span, "break")
        raise UnreadableError("has a `goto`")


def _merged(
    condition: Condition | None,
    then: dict[Entity, Value],
    otherwise: dict[Entity, Value],
    facts: tuple[Condition, ...],
) -> dict[Entity, Value]:
    """What is known after a branch: `if (ip > n) ip = 1` gives a subscript that wraps around."""
    known = {}
    for entity in (one for one in then if one in otherwise):
        first, second = then[entity], otherwise[entity]
        if first == second:
            known[entity] = first
        elif condition:
            index = Index.of(Choice(condition, first.index, second.index))
            needed = [AnyOf((negation(condition), fact)) for fact in first.facts]
            needed += (AnyOf((condition, fact)) for fact in second.facts)
            if str(index).count("Choice") <= _MOST_CHOICES:
                known[entity] = Value(index, (*facts, *needed))
    return known


def _why_not_loops(construct: Construct, headers: Sequence[Loop], body: Sequence[Node]) -> str:
    """One statement heads several loops and a mask, so none of them can move without the rest."""
    is_masked = any(isinstance(one, Branch) and one.span == construct.span for one in body)
    if any(isinstance(one, Branch) and is_masked and one.condition is None for one in body):
        return "whose mask depends on data"
    countings = [header.counting for header in headers]
    is_fixed = all(one and one.start and one.test for one in countings)
    has_jump = any(isinstance(node, Jump) for node in walk_nodes(body))
    if (is_masked or len(headers) > 1) and (has_jump or not is_fixed):
        return "whose iterations depend on data"
    if construct.kind == "forall":
        written, every = accesses(body)
        for store in (one for one in written if one.variable.role is not Role.COUNTER):
            others = (one.subscripts for one in every if one.variable == store.variable)
            if None in store.subscripts or any(one != store.subscripts for one in others):
                return f"that may use one element of `{store.variable.text}` for another"
    return ""
