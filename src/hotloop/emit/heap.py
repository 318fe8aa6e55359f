"""Tells glibc to keep the memory that a program frees.

By default it maps large blocks afresh and trims its heap, so a program that allocates its arrays
in every step has the kernel clear the same pages again and again. `M_MMAP_THRESHOLD` stops at
32 MiB, whereas `M_MMAP_MAX` covers blocks of any size.
"""

import re

from hotloop.ir.dialect import Language
from hotloop.ir.outline import FunctionOutline
from hotloop.ir.replacement import Adjustment
from hotloop.ir.source import Edit, Refusal

_DESCRIPTION = "told glibc's allocator to keep freed memory for later allocations"
_CALLS = ("mallopt(M_MMAP_MAX, 0)", "mallopt(M_TRIM_THRESHOLD, -1)")
_INCLUDES = (
    "#include <limits.h> /* hotloop: with glibc, this defines __GLIBC__ */",
    "#ifdef __GLIBC__",
    "#include <malloc.h>",
    "#endif",
    "",
)
_FEATURE_TEST = re.compile(rb"^\s*#\s*(define|undef)\s+_\w*(_SOURCE|_BITS|_WANT_)", re.MULTILINE)
_INCLUDE = re.compile(rb"^(?:\xef\xbb\xbf)?\s*#\s*include\s*(.)", re.MULTILINE)
_FORTRAN = """\
block
  use, intrinsic :: iso_c_binding, only: c_int
  interface
    function mallopt(option, setting) bind(c)
      import :: c_int
      integer(c_int), value :: option, setting
      integer(c_int) :: mallopt
    end function mallopt
  end interface
  integer(c_int), parameter :: m_mmap_max = -4
  integer(c_int), parameter :: m_trim_threshold = -1
  integer(c_int) :: accepted
  accepted = mallopt(m_mmap_max, 0_c_int)
  accepted = mallopt(m_trim_threshold, -1_c_int)
end block"""
_FORTRAN_MARGIN = 6
_MAX_FORTRAN_INDENT = 12


def keep_heap(main: FunctionOutline) -> Adjustment | Refusal:
    line = main.span.line
    if re.search(rb"(?i)\bmallopt\b", main.file.data):
        return Refusal("the program already tunes its allocator with `mallopt`", line)
    if main.body_start is None:
        return Refusal(f"a macro writes the start of `{main.name}`", line)
    first_end = main.file.data.find(b"\n", main.span.start)
    newline = "\r\n" if main.file.data[first_end - 1 : first_end] == b"\r" else "\n"
    if main.dialect.is_fortran:
        edit = _fortran_block(main, main.body_start, newline)
        return Adjustment(main.file, (edit,), line, main.name, f"{_DESCRIPTION} (needs glibc)")
    if _chooses_features_later(main):
        return Refusal("a header before `main` would overrule a later feature-test macro", line)
    include = Edit(main.preamble_at, main.preamble_at, newline.join((*_INCLUDES, "")))
    edits = (include, _c_calls(main, main.body_start, newline))
    return Adjustment(main.file, edits, line, main.name, _DESCRIPTION)


def _chooses_features_later(main: FunctionOutline) -> bool:
    """The first system header fixes the features. One of the user's own may choose them."""
    before, after = main.file.data[: main.preamble_at], main.file.data[main.preamble_at :]
    may_choose = _FEATURE_TEST.search(after) or b'"' in _INCLUDE.findall(after)
    return bool(may_choose) and b"<" not in _INCLUDE.findall(before)


def _c_calls(main: FunctionOutline, start: int, newline: str) -> Edit:
    data = main.file.data
    indented = re.compile(rb"^([ \t]+)[^\s#*]", re.MULTILINE).search(data, start, main.span.end)
    indent = indented[1].decode() if indented else "    "
    if main.dialect.language is Language.CXX:
        calls = [f"{call};" for call in _CALLS]
    else:
        # In C89 only a declaration may stand before the declarations that follow.
        name = "keeps_heap"
        while name.encode() in data:
            name += "_"
        calls = [f"int {name} __attribute__((unused)) =", f"{indent}{' && '.join(_CALLS)};"]
    comment = "/* hotloop: keep freed memory, so that the kernel need not supply it again */"
    lines = ["", "#ifdef __GLIBC__", *(indent + line for line in (comment, *calls)), "#endif"]
    rest = re.compile(rb"[ \t]*(//[^\r\n\\]*|/\*((?!\*/)[^\r\n])*\*/[ \t]*)?(?=\r?\n)").match(
        data, start
    )
    at = rest.end() if rest else start
    return Edit(at, at, newline.join(lines) + ("" if rest else newline))


def _fortran_block(main: FunctionOutline, start: int, newline: str) -> Edit:
    first = main.file.data[start:].partition(b"\n")[0]
    indent = min(len(first) - len(first.lstrip(b" ")), _MAX_FORTRAN_INDENT)
    if main.dialect.fixed_form:
        indent = max(indent, _FORTRAN_MARGIN)
    is_upper = re.split(rb"""[!'"(=]""", first)[0].isupper()
    block = _FORTRAN.upper() if is_upper else _FORTRAN
    mark = "C" if main.dialect.fixed_form else " " * indent + "!"
    lines = [f"{mark} hotloop: keep freed memory for later allocations (needs glibc)"]
    lines += [" " * indent + line for line in block.split("\n")]
    return Edit(start, start, newline.join((*lines, "")))
