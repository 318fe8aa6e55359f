"""Sees through calls of the user's own functions.

`catalog` has each callee's body read once into a summary. At a call, `binding` finds the memory
behind the arguments, `sites` restates the summary there, and `effects` makes the IR of that.
"""
