"""The command line: one thin module per command.

A command imports its workflow only when it runs, so that its `--help` answers at once.
"""
