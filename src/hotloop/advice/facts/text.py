"""What the sampled lines and the directives of a piece of code say, whatever the IR made of it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from hotloop.advice.metrics import Metric

_SMALL_EXPONENT = r"\(?\s*-?\s*(\d(\.(0*|50*|[27]50*))?|\.50*)([dDeE]\+?0+)?(_\w+|[fFlL])?(?![\w.])"
_IN_LINES = {
    "small_power_share": re.compile(
        rf"\bpow[fl]?\s*\(.*,\s*{_SMALL_EXPONENT}\s*\)|\*\*\s*{_SMALL_EXPONENT}"
    ),
    "loop_test_share": re.compile(r"\b(for\s*\([^;]*;[^;]*|while\s*\(.*)\b(str|wcs)len\s*\("),
    "flush_share": re.compile(r"\b(endl|f?flush)\b", re.IGNORECASE),
}
# By the header that holds the code, since inlined frames have no class in their names.
_IN_FRAMES = {
    "header_share": re.compile(r"."),
    "vector_growth_share": re.compile(r"_M_realloc_(insert|append)|__(push|emplace)_back_slow"),
    "container_copy_share": re.compile(
        r"(stl_vector\.h|/vector|valarray) (.*::)?(vector|valarray)\((std::)?\S*(vector|valarray)<"
        r".* const&\)$"
    ),
    "lookup_share": re.compile(r"/(stl_tree\.h|stl_map\.h|hashtable\.h|__tree|__hash_table) "),
}
_DIRECTIVE = re.compile(
    r"^\s*(?:#\s*pragma\s+omp|[!c*]\$omp)\b&?(.*)", re.IGNORECASE | re.MULTILINE
)
_ABOVE_A_LOOP = re.compile(r"\s*($|#|//|/\*|!|[cC*]\$)")
_IN_DIRECTIVES = {
    "omp_parallel": re.compile(r"^\s*parallel"),
    "omp_critical": re.compile(r"^\s*critical"),
    "omp_atomic": re.compile(r"^\s*atomic"),
    "omp_dynamic": re.compile(r"schedule\s*\([^)]*(dynamic|guided|runtime|auto)"),
    "omp_cyclic": re.compile(r"schedule\s*\([^)]*static\s*,"),
    "omp_simd": re.compile(r"\bsimd\b"),
}


class Sample(NamedTuple):
    line: str
    """The text of the innermost line that is the user's."""
    frames: Sequence[str]
    """`file function` for each of the library's frames below that."""
    share: float


def sampled_metrics(samples: Iterable[Sample]) -> Iterator[Metric]:
    shares: defaultdict[str, float] = defaultdict(float)
    for line, frames, share in samples:
        for name, pattern in _IN_LINES.items():
            shares[name] += share * bool(pattern.search(line))
        for name, pattern in _IN_FRAMES.items():
            shares[name] += share * any(map(pattern.search, frames))
    return (Metric(name, min(1.0, share), "sampled") for name, share in shares.items() if share)


def directive_metrics(above: str, text: str) -> Iterator[Metric]:
    """`above` is the part of the function before `text`. Its last directives may head the loop."""
    above, text = (re.sub(r"\\\r?\n", " ", one) for one in (above, text))
    heading = "\n".join(takewhile(_ABOVE_A_LOOP.match, reversed(above.splitlines())))
    inside = [found.lower() for found in _DIRECTIVE.findall(text)]
    words = [found.lower() for found in _DIRECTIVE.findall(heading)] + inside
    for name, pattern in _IN_DIRECTIVES.items():
        if count := sum(bool(pattern.search(one)) for one in words):
            yield Metric(name, count, "formula")
    if any(map(_IN_DIRECTIVES["omp_parallel"].search, inside)):
        yield Metric("omp_parallel_inside", 1, "formula")


def hint_metrics(text: str, whole_file: bytes) -> Iterator[Metric]:
    """Advice that has been followed, and that leaves no mark on the simulated misses."""
    if re.search(r"(?i)prefetch\s*\(", text):
        yield Metric("has_prefetch", 1, "formula")
    if re.search(rb"\b(MADV_HUGEPAGE|MAP_HUGETLB)\b", whole_file):
        yield Metric("has_huge_pages", 1, "formula")
