"""Large counts, sizes and times in a few characters."""

from hotloop.machine.sizes import format_size
from hotloop.render.wording import UNKNOWN

_TIMES = ((86400, "days"), (3600, "hours"), (60, "min"), (1, "s"), (1e-3, "ms"), (1e-6, "µs"))


def number(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    if isinstance(value, int) and value < 10_000_000:
        return f"{value:,}"
    digits, _, power = f"{value:.3g}".partition("e")
    return f"{digits}e{int(power)}" if power else digits


def size(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return format_size(int(value)) if value < 1 << 50 else f"{number(value)} B"


def duration(seconds: float) -> str:
    """Of an estimate, so with two digits."""
    fitting = (one for one in _TIMES if seconds >= one[0] * (2 if one[0] > 1 else 1))
    length, unit = next(fitting, _TIMES[-1])
    return f"{float(f'{seconds / length:.2g}'):g} {unit}"
