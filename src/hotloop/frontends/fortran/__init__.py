"""Reads Fortran, in free and fixed form, into the loop IR."""

from hotloop.frontends.fortran.reader import FortranReader

__all__ = ["FortranReader"]
