"""Which objects and allocations an expression may designate, judging by the whole program.

The analysis is inclusion-based and ignores the order of statements. `walker` and the modules that
it calls turn each function into `constraints`; `instances` gives call sites their own copies of
them; `solver` finds the least solution.

One rule keeps it sound: whatever cannot be followed *escapes*. Anything may then be stored in an
escaped object, and a pointer of unknown origin may point to any of them, but to nothing else.
Fields are told apart until an object is used as two different types, which makes it escape too.

It assumes that the program does not step from one object into another, or use freed memory.
"""

from hotloop.frontends.c.origins.answers import Origins

__all__ = ["Origins"]
