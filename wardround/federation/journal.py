"""A file of documents that only grows, one to a line."""

import os
from pathlib import Path
from typing import Generic, TypeVar

from wardround.document import Document

D = TypeVar("D", bound=Document)


class Journal(Generic[D]):
    """A line counts once its newline is written, so a crash in the middle of one loses that line and no other."""

    def __init__(self, path: Path, kind: type[D]) -> None:
        self._path, self._kind = path, kind

    def read(self) -> list[D]:
        lines = self._path.read_bytes().split(b"\n")[:-1] if self._path.exists() else []
        return [self._kind.model_validate_json(line) for line in lines]

    def append(self, entry: D, durably: bool = True) -> None:
        with self._path.open("a+b") as file:
            if (size := file.tell()) and os.pread(file.fileno(), 1, size - 1) != b"\n":
                file.truncate(self._path.read_bytes().rfind(b"\n") + 1)
            file.write(entry.model_dump_json().encode() + b"\n")
            file.flush()
            if durably:
                os.fsync(file.fileno())
