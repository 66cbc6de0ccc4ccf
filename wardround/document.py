"""The base of every validated value that is typed by a user, stored or sent."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$")]
"""The name of a model, dataset or site: safe in a URL, a file name and a metric label."""


class Document(BaseModel):
    """Immutable, and strict about keys, so that a misspelt one is never ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
