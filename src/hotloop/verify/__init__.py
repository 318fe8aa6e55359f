"""The differential check: does the patched program compute what the original does?"""

from hotloop.verify.differential import Mismatch, Verdict, check
from hotloop.verify.flags import flag_is_harmless
from hotloop.verify.reference import Recording, ensure_repeatable, record_reference

__all__ = [
    "Mismatch",
    "Recording",
    "Verdict",
    "check",
    "ensure_repeatable",
    "flag_is_harmless",
    "record_reference",
]
