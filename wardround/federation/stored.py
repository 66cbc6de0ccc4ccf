"""One document in one file."""

from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from wardround.document import Document
from wardround.errors import InputError
from wardround.files import write_atomically

D = TypeVar("D", bound=Document)


def load(path: Path, kind: type[D], damaged: str = "is damaged; restore it from a backup") -> D | None:
    try:
        return kind.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError as error:
        newer = any(problem["loc"] == ("format",) and problem["type"] == "literal_error" for problem in error.errors())
        cause = "was written by a newer Wardround; upgrade this one" if newer else damaged
        raise InputError(f"{path} {cause}") from error


def store(path: Path, document: Document) -> None:
    write_atomically(path, document.model_dump_json(indent=1).encode())
