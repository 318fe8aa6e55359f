"""Prints rewritten nests as C, which also serves for C++."""

from hotloop.emit.c.files import file_edits
from hotloop.emit.c.in_place import print_in_place
from hotloop.emit.c.nest import print_nest, print_tests
from hotloop.emit.c.visit import print_visit

__all__ = ["file_edits", "print_in_place", "print_nest", "print_tests", "print_visit"]
