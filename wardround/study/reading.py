"""How a dataset's files, labels and columns map to a study's. A study gives defaults, and a site may replace them."""

import io
import re
from typing import Annotated, Literal

from pydantic import Field, field_validator

from wardround.document import Document


class Reading(Document):
    label_column: str | None = None
    merge: dict[str, tuple[str, ...]] = {}
    """A study's class, and the local labels that count as it."""
    ignore: tuple[str, ...] = ()
    """Local labels whose cases are meant to be left out."""
    image_column: str | None = None
    patient_column: str | None = None
    patient_pattern: str | None = None
    """A regular expression; what it matches in a file's name (or path, if it has a slash) is the patient."""
    site_column: str | None = None
    split_column: str | None = None
    age_column: str | None = None
    sex_column: str | None = None
    columns: tuple[str, ...] = ()
    """The names of all columns, in order, for a table that has no header."""
    rename: dict[str, str] = {}
    """A study's column, and its local name."""
    factors: dict[str, Annotated[float, Field(gt=0)]] = {}
    """A study's column, and what to multiply local values by to get the study's unit."""
    decimal: Literal["point", "comma"] | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None

    @field_validator("patient_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"should be a regular expression ({error})") from None
        return pattern

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise ValueError("should be a text encoding, such as cp1252 or utf-16") from None
        return encoding
