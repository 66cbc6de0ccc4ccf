"""Turns what somebody typed into a typed value, or into a message that names the field."""

import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from wardround.errors import InputError


def _plain(text: str) -> str:
    return "".join(letter for letter in text if letter in "\n\t" or unicodedata.category(letter) != "Cc")


Paragraphs = Annotated[str, AfterValidator(_plain)]
Line = Annotated[str, AfterValidator(lambda text: " ".join(_plain(text).split()))]
MAX_ID = 2**31 - 1


class Form(BaseModel):
    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, allow_inf_nan=False)


F = TypeVar("F", bound=Form)


def read_form(kind: type[F], fields: Mapping[str, Any]) -> F:
    """A field left empty takes its default."""
    try:
        return kind.model_validate({name: value for name, value in fields.items() if _plain(str(value)).strip()})
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        title = kind.model_fields[name].title or name.replace("_", " ").capitalize()
        if first["type"] == "missing":
            raise InputError(f"{title} is needed") from None
        if first["type"] == "string_pattern_mismatch":
            raise InputError(
                f"{title} may hold up to 63 letters, digits and {kind.model_fields[name].description}"
            ) from None
        cause = first["msg"].removeprefix("Value error, ").removeprefix("Input ").removeprefix("String ")
        raise InputError(f"{title} {cause}") from None


def fold(*texts: str) -> str:
    """The form in which text is searched: without letter case or accents."""
    decomposed = unicodedata.normalize("NFKD", " ".join(texts).casefold())
    return "".join(letter for letter in _plain(decomposed) if not unicodedata.combining(letter))
