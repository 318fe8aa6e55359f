"""The differential check: does the patched program compute what the original does?"""

from hotloop.verify.differential import Mismatch, Verdict, check
from hotloop.verify.flags import harm_of_flags, same_behaviour
from hotloop.verify.reference import Recording, ensure_repeatable, record_reference

__all__ = [
    "Mismatch",
    "Recording",
    "Verdict",
    "check",
    "ensure_repeatable",
    "harm_of_flags",
    "record_reference",
    "same_behaviour",
]
