"""Where a home's registry keeps its state, and for how long. Light to import."""

import json
import os
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Self

from wardround.errors import InputError
from wardround.files import write_atomically

FORMAT = 1
_FILE = "settings.json"


@dataclass(frozen=True)
class Settings:
    """Each is also a variable, such as WARDROUND_DATABASE_URL. An empty URL means the home's own folder."""

    database_url: str = ""
    objects_url: str = ""
    keep_days: float = 90
    """How long a diagnosis can still be given an outcome."""

    @classmethod
    def load(cls, folder: Path, **given: str | float | None) -> Self:
        """What is given, or else the variable, or else what the home last saved."""
        path = folder / _FILE
        try:
            values = json.loads(path.read_bytes()) if path.exists() else {}
            if values.pop("format", FORMAT) > FORMAT:
                raise InputError(f"{path} was written by a newer Wardround; upgrade this one")
            for each in fields(cls):
                for value in (os.environ.get(f"WARDROUND_{each.name.upper()}") or None, given.get(each.name)):
                    if value is not None:
                        values[each.name] = float(value) if each.type is float else value
            settings = cls(**values)
            if not settings.keep_days > 0:
                raise ValueError("the days to keep diagnoses must be above zero")
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(
                f"the registry's settings ({path}, or WARDROUND_* variables) are not valid: {error}"
            ) from None
        return settings

    def save(self, folder: Path) -> None:
        """So that a later command in this home opens the same storage, and does not found a second registry."""
        path, text = folder / _FILE, json.dumps({"format": FORMAT, **asdict(self)}, indent=1).encode()
        if (path.read_bytes() != text) if path.exists() else self != Settings():
            write_atomically(path, text)
