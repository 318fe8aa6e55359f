"""Sizes and caches as people type them."""

import re
from fractions import Fraction

from hotloop.errors import InputError
from hotloop.machine.caches import USUAL_LINE, USUAL_WAYS, Cache, check_shape

_PREFIXES = "KMGT"
_SIZE = re.compile(
    r"\+?(?P<number>(?:\d+(?:_\d+)*(?:\.\d*)?|\.\d+)(?:e[+-]?\d{1,2})?)"
    r"\s*(?:(?P<prefix>[kmgt])i?)?(?:b|bytes?)?",
    re.IGNORECASE,
)
_LONGEST = 40
_TOO_LARGE = 1 << 63


def parse_size(text: str) -> int:
    """Reads `1024`, `1_000`, `1e6`, `32K`, `32kb` or `1.5 MiB`. K is 1024 however it is spelt."""
    match = _SIZE.fullmatch(text.strip())
    if match is None or len(match[0]) > _LONGEST:
        raise InputError(f"{text!r} is not a size: write it like 1024, 1e6, 32K or 1.5MiB")
    power = _PREFIXES.index(match["prefix"].upper()) + 1 if match["prefix"] else 0
    size = Fraction(match["number"]) * (1 << 10 * power)
    if size >= _TOO_LARGE:
        raise InputError(f"{text!r} is too large for a size")
    if size.denominator != 1:
        raise InputError(f"{text!r} is {float(size):.12g}, which is not a whole number")
    return int(size)


def format_size(size: int) -> str:
    """Such as `32 KiB` or `1.25 MiB`."""
    power = min(max(size.bit_length() - 1, 0) // 10, len(_PREFIXES))
    unit = f"{_PREFIXES[power - 1]}iB" if power else "B"
    return f"{size / (1 << 10 * power):.4g} {unit}"


def parse_caches(text: str) -> tuple[Cache, ...]:
    """Reads `size:ways:line` for each level from L1 on, as in `32K:8:64,1M:16:64`.

    `ways` may be `full`. A level that ends early has 8 ways, and lines of 64 bytes.
    """
    levels = enumerate(text.strip().removesuffix(",").split(","), start=1)
    try:
        return tuple(_parse_cache(f"L{number}", level) for number, level in levels)
    except InputError as error:
        raise InputError(
            f"cannot read the caches {text!r}: {error}\n"
            "Give size:ways:line for each level, as in 32K:8:64,1M:16:64"
        ) from error


def _parse_cache(name: str, text: str) -> Cache:
    parts = text.split(":")
    if len(parts) > 3:
        raise InputError(f"{name} has {len(parts)} parts")
    size_text, ways_text, line_text = parts + ["", str(USUAL_WAYS), str(USUAL_LINE)][len(parts) :]
    size, line = parse_size(size_text), parse_size(line_text)
    is_full = ways_text.strip().lower() == "full"
    ways = max(size // max(line, 1), 1) if is_full else parse_size(ways_text)
    return check_shape(Cache(name, size, ways, line))
