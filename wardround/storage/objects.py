"""Files by key, in a folder or an S3 bucket. A put is whole and durable, or it did not happen."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Protocol

from wardround.errors import InputError, NotFoundError, UnavailableError
from wardround.files import write_atomically

PIECE = 1 << 20


class Objects(Protocol):
    def put(self, key: str, data: bytes) -> None: ...

    def stream(self, key: str) -> Iterator[bytes]:
        """The object in pieces of at most `PIECE` bytes."""

    def delete(self, key: str) -> None:
        """Succeeds if there is no such object."""

    def ages(self, folder: str) -> dict[str, float]:
        """The seconds since each key under `folder` was written, abandoned drafts included."""


def open_objects(location: str | Path) -> Objects:
    if isinstance(location, str) and location.startswith("s3://"):
        return Bucket(location)
    if "://" in str(location).removeprefix("file://"):
        raise InputError("the object store must be a folder, or a URL like s3://BUCKET/PREFIX")
    return Folder(Path(str(location).removeprefix("file://")))


def read(objects: Objects, key: str) -> bytes:
    return b"".join(objects.stream(key))


class Folder:
    """Written here and not through obstore, whose local store does not sync to disk."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def put(self, key: str, data: bytes) -> None:
        with self._errors(key):
            self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self._path / key).parent.mkdir(exist_ok=True)
            write_atomically(self._path / key, data)

    def stream(self, key: str) -> Iterator[bytes]:
        with self._errors(key), (self._path / key).open("rb") as file:
            while piece := file.read(PIECE):
                yield piece

    def delete(self, key: str) -> None:
        with self._errors(key):
            (self._path / key).unlink(missing_ok=True)

    def ages(self, folder: str) -> dict[str, float]:
        with self._errors(folder):
            files = (self._path / folder).glob("*")
            return {f"{folder}/{file.name}": time.time() - file.stat().st_mtime for file in files}

    @contextmanager
    def _errors(self, key: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            raise NotFoundError(f"{key} is missing from {self._path}") from error
        except OSError as error:
            raise UnavailableError(f"the object store at {self._path} failed: {error.strerror}") from error


class Bucket:
    """Takes its endpoint, region and credentials from the usual AWS_* variables."""

    def __init__(self, url: str) -> None:
        from obstore.store import S3Store

        self._url = url
        plain = (os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT", "")).startswith("http://")
        with self._errors(""):
            self._store = S3Store.from_url(
                url,
                client_options={"timeout": timedelta(minutes=10), "allow_http": plain},
                retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
            )

    def put(self, key: str, data: bytes) -> None:
        with self._errors(key):
            self._store.put(key, data)

    def stream(self, key: str) -> Iterator[bytes]:
        with self._errors(key):
            for part in self._store.get(key).stream(PIECE):
                view = memoryview(part)
                for start in range(0, len(view), PIECE):
                    yield bytes(view[start : start + PIECE])

    def delete(self, key: str) -> None:
        with self._errors(key):
            self._store.delete(key)

    def ages(self, folder: str) -> dict[str, float]:
        with self._errors(folder):
            found = self._store.list(folder).collect()
            return {item["path"]: time.time() - item["last_modified"].timestamp() for item in found}

    @contextmanager
    def _errors(self, key: str) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, OSError) as error:
            if isinstance(error, FileNotFoundError) and "NoSuchBucket" not in str(error):
                raise NotFoundError(f"{key} is missing from {self._url}") from error
            cause = str(error).partition("\n\nDebug source")[0]
            raise UnavailableError(f"the object store at {self._url} failed: {cause}") from error
