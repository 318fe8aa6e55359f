"""The user's mistakes and their program's failures, kept apart from our own bugs."""


class HotloopError(Exception):
    """Something that one clear message explains. Any other exception is a bug in hotloop."""


class InputError(HotloopError):
    """A wrong call, unreadable input, a missing tool, or input past a stated limit."""


class ProgramError(HotloopError):
    """The user's program did not build, crashed, hung or cannot repeat its own results."""
