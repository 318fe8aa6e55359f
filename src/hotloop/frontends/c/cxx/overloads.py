"""Whether other arguments could make the text of a call mean another function."""

import re
from collections.abc import Iterable

from clang.cindex import Cursor, CursorKind, Type, TypeKind

from hotloop.frontends.c import cursors, libclang
from hotloop.frontends.c.ctype import read_type
from hotloop.frontends.c.syntax import Syntax

_PASS_ON_A_TYPE = ("paren", "implicit", "unary", "binary", "conditional")


def chooses_overload(name: Syntax) -> bool:
    """Whether the type of a written name may choose among the user's functions."""
    call = next((one for one in name.ancestors() if one.kind not in _PASS_ON_A_TYPE), None)
    if call is None or call.kind != "call":
        return False
    target = cursors.referenced(call.cursor)
    if target is None or cursors.is_standard(target):
        return target is None
    holder = call.children[0].bare
    is_operator = target.spelling in ("operator()", "operator[]") and holder.kind != "member"
    if not is_operator:
        if holder.kind != "member" or holder.declared.kind != "function" or not holder.children:
            return True
        holder = holder.children[0].bare
    record = holder.cursor.type.get_canonical()
    return not is_only_one(
        record.get_pointee() if record.kind == TypeKind.POINTER else record, target
    )


def is_only_one(record: Type, method: Cursor) -> bool:
    """Whether a call on an object of the class finds this method, whatever integers it gives."""
    if method.kind != CursorKind.CXX_METHOD:
        return False
    record, count = record.get_canonical(), len(list(method.get_arguments()))
    declaration = record.get_declaration()
    # libclang shows no members in an instantiation.
    members = libclang.children(declaration)
    if not any(one.kind.is_declaration() for one in members):
        pattern = declaration.specialized_template
        definition = None if pattern is None else pattern.get_definition()
        members = [] if definition is None else libclang.children(definition)
    namesakes = [one for one in members if one.spelling == method.spelling]
    if not namesakes:
        bases = [base.type for base in record.get_bases()]
        is_lambda = declaration.spelling.startswith("(lambda")
        return is_lambda or any(is_only_one(base, method) for base in bases)
    if any(
        one.kind != CursorKind.CXX_METHOD or one.type.is_function_variadic() for one in namesakes
    ):
        return False
    return len({_parameters(one) for one in namesakes if _may_take(one, count)}) == 1


def needs_a_variable(function: Cursor) -> bool:
    """With an `int &`, `f(i + 1)` calls another function than `f(i)`, or none."""
    return any(
        not one.is_const_qualified() for one in _integers(function, TypeKind.LVALUEREFERENCE)
    )


def tells_variables_from_values(function: Cursor, namesakes: Iterable[Cursor]) -> bool:
    """As `f(const int &)` does beside `f(int &&)`."""
    takes_values = (_integers(one, TypeKind.RVALUEREFERENCE) for one in namesakes)
    return bool(_integers(function, TypeKind.LVALUEREFERENCE)) and any(takes_values)


def tells_constants_from_variables(function: Cursor, namesakes: Iterable[Cursor]) -> bool:
    """As `f(const double &)` does beside `f(double &)`. Our copy of an element is never `const`."""

    def plain(one: Cursor) -> list[str]:
        return [re.sub(r"\bconst\b|[& ]", "", type_) for type_ in _parameters(one)]

    own = _changeable_numbers(function)
    return any(
        _changeable_numbers(one) - own and plain(one) == plain(function) for one in namesakes
    )


def _changeable_numbers(function: Cursor) -> set[int]:
    """The positions of parameters such as `double &`."""
    types = enumerate(one.type.get_canonical() for one in function.get_arguments())
    targets = ((at, one.get_pointee()) for at, one in types if one.kind == TypeKind.LVALUEREFERENCE)
    return {at for at, to in targets if not to.is_const_qualified() and read_type(to).is_arithmetic}


def _integers(function: Cursor, reference: TypeKind) -> list[Type]:
    """What its references of one kind refer to, where that may be an integer."""
    parameters = (one for one in libclang.children(function) if one.kind == CursorKind.PARM_DECL)
    types = (one.type.get_canonical() for one in (*cursors.arguments(function), *parameters))
    targets = (one.get_pointee() for one in types if one.kind == reference)
    return [one for one in targets if one.kind == TypeKind.UNEXPOSED or read_type(one).is_integer]


def _parameters(method: Cursor) -> tuple[str, ...]:
    return tuple(one.type.get_canonical().spelling for one in method.get_arguments())


def _may_take(method: Cursor, count: int) -> bool:
    """Default arguments and packs let a method take another number than it lists."""
    listed = list(method.get_arguments())
    has_default = any(c.kind.is_expression() for one in listed for c in libclang.children(one))
    return len(listed) == count or has_default or "..." in method.type.spelling
