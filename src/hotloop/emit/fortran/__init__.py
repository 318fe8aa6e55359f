"""Prints rewritten loops and their guards as Fortran, in the form and style of their file."""

from hotloop.emit.fortran.in_place import print_in_place
from hotloop.emit.fortran.nest import file_edits, print_nest, print_tests
from hotloop.emit.fortran.visits import print_visit

__all__ = ["file_edits", "print_in_place", "print_nest", "print_tests", "print_visit"]
