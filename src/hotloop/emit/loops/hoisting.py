"""Moves the tests around statements as far out as they can go."""

from collections.abc import Iterable
from dataclasses import replace

from hotloop.ir.code import Code, For, If
from hotloop.ir.index import Condition, condition_keys


def guarded(conditions: Iterable[Condition], body: Iterable[Code]) -> tuple[Code, ...]:
    conditions, body = tuple(conditions), tuple(body)
    return (If(conditions, body),) if conditions and body else body


def tests_around(body: tuple[Code, ...]) -> tuple[tuple[Condition, ...], tuple[Code, ...]]:
    """The inverse of `guarded`."""
    match body:
        case (If(conditions, then, ()),):
            return conditions, then
    return (), body


def merged(codes: Iterable[Code]) -> tuple[Code, ...]:
    """Lets neighbours share the tests that they have in common."""
    result: list[Code] = []
    for code in codes:
        ours, our_body = tests_around((code,))
        theirs, their_body = tests_around(tuple(result[-1:]))
        if shared := [condition for condition in theirs if condition in ours]:
            first = guarded((c for c in theirs if c not in shared), their_body)
            second = guarded((c for c in ours if c not in shared), our_body)
            result[-1:] = guarded(shared, merged(first + second))
        else:
            result.append(code)
    return tuple(result)


def hoisted(loop: For) -> tuple[Code, ...]:
    if not loop.body:
        return ()
    conditions, body = tests_around(loop.body)
    varying = [c for c in conditions if loop.counter.key in condition_keys(c)]
    inner = replace(loop, body=guarded(varying, body))
    return guarded((c for c in conditions if c not in varying), [inner])
