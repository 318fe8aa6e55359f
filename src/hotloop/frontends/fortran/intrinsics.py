"""The intrinsic functions that have no effects, by what they make of their arguments."""


def _names(words: str) -> frozenset[str]:
    return frozenset(words.split())


_MATHEMATICAL = _names(
    "sqrt exp log log10 sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh erf erfc"
    " gamma abs sign dim mod conjg"
)
GENERIC = {
    **{f"d{name}": name for name in _MATHEMATICAL},
    **{p + name: name for p in ("c", "z", "cd") for name in _names("sqrt exp log sin cos abs")},
    "alog": "log",
    "alog10": "log10",
    "amod": "mod",
    "iabs": "abs",
    "isign": "sign",
    **{f"{p}{name}1": name for p in "ad" for name in ("max", "min")},
    "max0": "max",
    "min0": "min",
    "idim": "dim",
    "dint": "aint",
    "dnint": "anint",
    "ifix": "int",
    "idint": "int",
    "idnint": "nint",
    "dimag": "aimag",
    "imag": "aimag",
    "dfloat": "dble",
    "dreal": "dble",
}
"""The names of Fortran 77, which say the type of their argument."""

LIKE_ARGUMENT = _MATHEMATICAL | _names(
    "modulo min max hypot log_gamma erfc_scaled aint anint merge iand ior ieor not ishft ishftc"
    " ibits ibset ibclr shiftl shiftr shifta bessel_j0 bessel_j1 bessel_y0 bessel_y1 fraction"
    " spacing nearest scale aimag"
)
CONVERSIONS = {
    **dict.fromkeys(("int", "nint", "floor", "ceiling", "popcnt", "exponent"), "integer"),
    **dict.fromkeys(("real", "float", "sngl"), "real"),
    **dict.fromkeys(("dble", "dprod"), "double"),
    **dict.fromkeys(("btest", "isnan", "logical"), "logical"),
    "cmplx": "complex",
    "dcmplx": "doublecomplex",
}
ELEMENTAL = LIKE_ARGUMENT | CONVERSIONS.keys()
KIND_POSITIONS = {
    **dict.fromkeys(("int", "nint", "floor", "ceiling", "real", "logical", "aint", "anint"), 1),
    "cmplx": 2,
    "size": 2,
    "lbound": 2,
    "ubound": 2,
}

WHOLE_ARRAY = {
    **dict.fromkeys(_names("sum product maxval minval dot_product norm2 matmul transpose"), ""),
    **dict.fromkeys(_names("cshift eoshift spread reshape pack any all"), ""),
    **dict.fromkeys(("count", "maxloc", "minloc", "findloc"), "integer"),
}
"""With the type of the result, unless it is that of the arguments."""

INQUIRIES = {
    **dict.fromkeys(("epsilon", "huge", "tiny"), ""),
    **dict.fromkeys(_names("size lbound ubound kind digits bit_size precision range"), "integer"),
    **dict.fromkeys(("present", "allocated", "associated"), "logical"),
}
"""These do not read the elements of their argument."""

ALL = ELEMENTAL | WHOLE_ARRAY.keys() | INQUIRIES.keys()
