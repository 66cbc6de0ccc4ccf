"""Named arrays and a note as one run of bytes, for the wire and for the disk, written and read without a copy."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import NonNegativeInt, ValidationError

from wardround.arrays import Array, Arrays
from wardround.document import Document
from wardround.errors import InputError
from wardround.files import replacing, sync_name

_MAGIC = b"WRP1"
_ALIGN = 64
_Kind = Literal["|b1", "|u1", "|i1", "<u2", "<i2", "<u4", "<i4", "<u8", "<i8", "<f2", "<f4", "<f8"]


class _Contents(Document):
    note: str
    arrays: dict[str, tuple[_Kind, tuple[NonNegativeInt, ...]]]


class Parcel:
    """The bytes of some arrays, which stay where they are."""

    def __init__(self, arrays: Arrays, note: str = "") -> None:
        plain = {name: np.asarray(array, order="C") for name, array in sorted(arrays.items())}
        listed = {name: (array.dtype.str, array.shape) for name, array in plain.items()}
        head = _Contents.model_validate({"note": note, "arrays": listed}).model_dump_json().encode()
        parts = [memoryview(_MAGIC + len(head).to_bytes(4, "little") + head)]
        parts += [array.reshape(-1).view(np.uint8).data for array in plain.values()]
        self._parts = [each for part in parts for each in (part, memoryview(bytes(-len(part) % _ALIGN))) if each]
        self.size = sum(map(len, self._parts))

    def chunks(self, offset: int, size: int) -> Iterator[list[memoryview]]:
        """The bytes from `offset` on, in runs of `size`."""
        chunk, room = [], size
        for whole in self._parts:
            part, offset = whole[offset:], max(0, offset - len(whole))
            while part:
                chunk.append(part[:room])
                part, room = part[room:], room - len(chunk[-1])
                if not room:
                    yield chunk
                    chunk, room = [], size
        if chunk:
            yield chunk

    def __bytes__(self) -> bytes:
        return b"".join(self._parts)

    def write(self, path: Path) -> None:
        with replacing(path) as file:
            file.writelines(self._parts)

    def rewrite(self, path: Path) -> None:
        """As `write`, for a file that changes every round. It takes turns with a spare, whose blocks already exist."""
        spare, old = path.with_name(f".{path.name}.spare"), path.with_name(f".{path.name}.old")
        old.unlink(missing_ok=True)
        with os.fdopen(os.open(spare, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.writelines(self._parts)
            file.truncate()
            file.flush()
            os.fsync(file.fileno())
        with suppress(OSError):  # the first time, or a file system without links
            os.link(path, old)
        spare.replace(path)
        with suppress(FileNotFoundError):
            old.replace(spare)
        sync_name(path)


def open_parcel(buffer: Array) -> tuple[dict[str, Array], str]:
    """The arrays, as views of `buffer`, and the note."""
    if buffer[:4].tobytes() != _MAGIC:
        raise InputError("these arrays are damaged, or were written by a newer Wardround")
    end = 8 + int.from_bytes(buffer[4:8].tobytes(), "little")
    try:
        contents = _Contents.model_validate_json(buffer[8:end].tobytes())
        arrays = {}
        for name, (kind, shape) in contents.arrays.items():
            start = end + -end % _ALIGN
            end = start + math.prod(shape) * np.dtype(kind).itemsize
            arrays[name] = buffer[start:end].view(kind).reshape(shape)
    except (ValidationError, ValueError) as error:
        raise InputError("these arrays are damaged or cut short") from error
    return arrays, contents.note


def read_parcel(path: Path) -> tuple[dict[str, Array], str]:
    try:
        return open_parcel(np.fromfile(path, np.uint8))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
