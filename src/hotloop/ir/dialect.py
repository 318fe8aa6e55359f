"""The language of a file, and the form in which it is written."""

from dataclasses import dataclass
from enum import StrEnum


class Language(StrEnum):
    C = "C"
    CXX = "C++"
    FORTRAN = "Fortran"


@dataclass(frozen=True)
class Dialect:
    language: Language = Language.C
    fixed_form: bool = False
    line_limit: int | None = None
    """The last column that the Fortran compiler reads; None if it reads them all."""

    @property
    def is_fortran(self) -> bool:
        return self.language is Language.FORTRAN


PLAIN_C = Dialect()
