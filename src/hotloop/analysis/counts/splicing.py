"""Mends a function's body with its loops as they read alone.

In the whole body, `n = atoi(argv[1])` makes `n` data, and a loop up to `n` opaque. In the loop
alone, `n` is a symbol.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

from hotloop.analysis.counts.renaming import Renaming, renamed_axes
from hotloop.ir.index import Index
from hotloop.ir.nest import Branch, Loop, Nest, Node, Opaque, walk_nodes
from hotloop.ir.variables import Role


def with_loops_alone(whole: Nest, read_alone: Callable[[Loop], Nest | None]) -> Nest:
    variables = dict(whole.variables)

    def mended(nodes: Iterable[Node]) -> tuple[Node, ...]:
        return tuple(new for node in nodes for new in replacement(node))

    def replacement(node: Node) -> tuple[Node, ...]:
        match node:
            case Branch():
                return (replace(node, then=mended(node.then), otherwise=mended(node.otherwise)),)
            case Opaque():
                return (replace(node, body=mended(node.body)),)
            case Loop() if (doubts := _opaque_loops([node])) and (alone := read_alone(node)):
                if _opaque_loops(alone.body) < doubts and not isinstance(alone.body[0], Opaque):
                    return joined(alone)
        return (node,)

    def joined(nest: Nest) -> tuple[Node, ...]:
        symbols = {one.text: key for key, one in variables.items() if one.role is Role.SYMBOL}
        names = {
            key: (one.role is Role.SYMBOL and symbols.get(one.text)) or f"at{nest.span.start}_{key}"
            for key, one in nest.variables.items()
        }
        keys = {old: Index.of(new) for old, new in names.items()}
        renamed = {
            key: replace(one, key=names[key], axes=renamed_axes(one, keys))
            for key, one in nest.variables.items()
        }
        variables.update((one.key, one) for one in renamed.values())
        return Renaming(None, keys, renamed, {}).nodes(nest.body)

    return replace(whole, body=mended(whole.body), variables=variables)


def _opaque_loops(nodes: Iterable[Node]) -> int:
    countings = (node.counting for node in walk_nodes(nodes) if isinstance(node, Loop))
    return sum(not one or one.start is None or one.test is None for one in countings)
