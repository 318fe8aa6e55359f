"""The few definitions that a patch may put before the function. Each is added only if used."""

import re
from collections.abc import Iterable

_DEFINITIONS = {
    "uintptr_t": "#include <stdint.h>",
    "qsort": "#include <stdlib.h>",
    "HOTLOOP_MIN": "#define HOTLOOP_MIN(a, b) ((a) < (b) ? (a) : (b))",
    "HOTLOOP_MAX": "#define HOTLOOP_MAX(a, b) ((a) > (b) ? (a) : (b))",
    "HOTLOOP_FLOOR": "#define HOTLOOP_FLOOR(a, b) ((a) / (b) - ((a) % (b) < 0))",
    "HOTLOOP_APART": """\
/* Whether two ranges, each given by its first and last element, share no memory. */
#define HOTLOOP_APART(a, a_last, b, b_last) \\
\t((uintptr_t)(&(a_last) + 1) <= (uintptr_t)&(b) || \\
\t (uintptr_t)(&(b_last) + 1) <= (uintptr_t)&(a))""",
    "hotloop_ranges": """\
#ifndef HOTLOOP_RANGE
/* Ranges of memory. Two clash if they overlap, one is written, and one is a row of a table. */
enum { HOTLOOP_WRITTEN = 1, HOTLOOP_ROW = 2 };
struct hotloop_range { uintptr_t start, end; int kind; };
struct hotloop_ranges { struct hotloop_range *at; size_t count, room; int failed; };
#define HOTLOOP_RANGE(all, first, last, kind) \\
\thotloop_add(&(all), (uintptr_t)&(first), (uintptr_t)(&(last) + 1), kind)

static void hotloop_add(struct hotloop_ranges *all, uintptr_t start, uintptr_t end, int kind)
{
\tif (all->count == all->room) {
\t\tvoid *more = realloc(all->at, (2 * all->room + 64) * sizeof *all->at);
\t\tall->failed |= !more;
\t\tif (!more)
\t\t\treturn;
\t\tall->at = (struct hotloop_range *)more;
\t\tall->room = 2 * all->room + 64;
\t}
\tall->at[all->count++] = (struct hotloop_range){start, end, kind};
}

static int hotloop_by_start(const void *a, const void *b)
{
\tconst struct hotloop_range *x = a, *y = b;
\treturn (x->start > y->start) - (x->start < y->start);
}

/* Frees the ranges too. */
static int hotloop_none_clash(struct hotloop_ranges *all)
{
\tuintptr_t reached[4] = {0, 0, 0, 0};
\tif (all->count)
\t\tqsort(all->at, all->count, sizeof *all->at, hotloop_by_start);
\tfor (size_t n = 0; n < all->count; n++) {
\t\tstruct hotloop_range range = all->at[n];
\t\tfor (int kind = 0; kind < 4; kind++)
\t\t\tall->failed |= (kind | range.kind) == 3 && range.start < reached[kind];
\t\tif (range.end > reached[range.kind])
\t\t\treached[range.kind] = range.end;
\t}
\tfree(all->at);
\treturn !all->failed;
}
#endif""",
}


def definitions_for(lines: Iterable[str]) -> list[str]:
    """Indented with tabs, in the order in which they must stand."""
    words = set(re.findall(r"\w+", " ".join(lines)))
    for name in reversed(_DEFINITIONS):
        if name in words:
            words.update(re.findall(r"\w+", _DEFINITIONS[name]))
    return [text for name, text in _DEFINITIONS.items() if name in words]


def in_order(definitions: Iterable[str]) -> list[str]:
    """Includes first, since the other definitions of any nest may need them."""
    return sorted(dict.fromkeys(definitions), key=lambda text: not text.startswith("#include"))
