"""Text from the user's files and programs, made safe to show."""

import re

# Control characters, overrides of the writing direction, and what no encoding can write.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Keeps tabs and line breaks. Anything that could steer a terminal is spelled out."""
    return _UNPRINTABLE.sub(_stand_in, text.replace("\r\n", "\n"))


def _stand_in(match: re.Match[str]) -> str:
    code = ord(match[0])
    if 0xDCA0 <= code <= 0xDCFF:  # A byte that is not UTF-8, most likely a Latin-1 letter.
        return chr(code - 0xDC00)
    return match[0].encode("unicode_escape").decode()
