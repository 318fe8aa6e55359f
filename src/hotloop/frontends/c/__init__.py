"""Reads C with libclang.

`parse` outlines a file's functions; `CSource.read` turns chosen loops into a nest. Clang supplies
types and structure. Places in the text come from expanding the nest's macros here and matching the
tokens against clang's tree, so a disagreement between the two makes a construct opaque.
"""

from hotloop.frontends.c.reader import CReader
from hotloop.frontends.c.source import CSource, parse

__all__ = ["CReader", "CSource", "parse"]
