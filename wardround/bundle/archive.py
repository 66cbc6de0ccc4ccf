"""The bundle's file: an uncompressed zip, whose index lists the SHA-256 of every other member but the seal.

The digest is the SHA-256 of that index, so it covers everything, and sealing does not change it.
"""

import hashlib
import io
import json
import re
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import Field, TypeAdapter, ValidationError

from wardround.bundle.manifest import FORMAT, Manifest
from wardround.document import Document, Name
from wardround.errors import BundleError

INDEX, MANIFEST, SEAL = "index.json", "manifest.json", "seal.json"
MAX_BYTES = 4 << 30
MAX_MEMBERS = 32
MAX_DOCUMENT_BYTES = 16 << 20
_MEMBER_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")


class Seal(Document):
    """A registry's signature over the first three fields. The key and the signature are in hexadecimal."""

    model: Name
    version: int = Field(ge=1)
    digest: str
    key: str
    signature: str


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    files: Mapping[str, bytes]
    seal: Seal | None = None

    @cached_property
    def _stored_manifest(self) -> bytes:
        # The bytes that were signed are kept as they are, since a later release may write the same manifest otherwise.
        if isinstance(self.files, _Members) and self.files.manifest == self.manifest:
            return self.files.manifest_bytes
        return self.manifest.model_dump_json(indent=1).encode()

    @cached_property
    def _index(self) -> bytes:
        known = self.files.hashes if isinstance(self.files, _Members) else {}
        hashes = {name: known.get(name) or _sha256(self.files[name]) for name in self.files}
        return json.dumps({**hashes, MANIFEST: _sha256(self._stored_manifest)}, sort_keys=True, indent=1).encode()

    @property
    def digest(self) -> str:
        return _sha256(self._index)


def pack(bundle: Bundle) -> bytes:
    """The same bundle always gives the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo(INDEX), bundle._index)
        archive.writestr(zipfile.ZipInfo(MANIFEST), bundle._stored_manifest)
        for name in sorted(bundle.files):
            archive.writestr(zipfile.ZipInfo(name), bundle.files[name])
        if bundle.seal:
            archive.writestr(zipfile.ZipInfo(SEAL), bundle.seal.model_dump_json(indent=1))
    return buffer.getvalue()


def unpack(source: bytes | Path, thorough: bool = True) -> Bundle:
    """Checks every member against the index, but not the seal. From a path, a file is in memory only while in use.

    Without `thorough`, a member is checked only when it is read.
    """
    if isinstance(source, Path) and not source.is_file():
        raise BundleError(f"there is no bundle file at {source}")
    try:
        archive = zipfile.ZipFile(source if isinstance(source, Path) else io.BytesIO(source))
        _check_members(archive.infolist())
        members = _Members(archive, thorough)
        seal = Seal.model_validate_json(archive.read(SEAL)) if SEAL in archive.namelist() else None
    except ValidationError as error:
        first = error.errors()[0]
        raise BundleError(f"the bundle is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    except (zipfile.BadZipFile, EOFError, KeyError, OSError, RuntimeError, ValueError) as error:
        raise BundleError(f"the bundle is damaged, or this is not a bundle: {error}") from error
    return Bundle(members.manifest, members, seal)


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _check_members(members: list[zipfile.ZipInfo]) -> None:
    if len(members) > MAX_MEMBERS or sum(member.file_size for member in members) > MAX_BYTES:
        raise BundleError(f"a bundle holds at most {MAX_MEMBERS} files and {MAX_BYTES >> 30} GiB")
    if len({member.filename for member in members}) < len(members):
        raise BundleError("the bundle holds two files of one name")
    for member in members:
        if not _MEMBER_NAME.fullmatch(member.filename):
            raise BundleError(f"the bundle holds {member.filename!r}, a path that could escape its folder")
        if member.compress_type != zipfile.ZIP_STORED:
            raise BundleError(f"the bundle's {member.filename} is compressed, and could inflate without limit")
        if member.filename in (INDEX, MANIFEST, SEAL) and member.file_size > MAX_DOCUMENT_BYTES:
            raise BundleError(f"the bundle's {member.filename} is over {MAX_DOCUMENT_BYTES >> 20} MiB")


class _Members(Mapping[str, bytes]):
    """An open archive's files. Each is checked when it is opened, and again when it is read."""

    def __init__(self, archive: zipfile.ZipFile, thorough: bool) -> None:
        self._archive = archive
        self.hashes = TypeAdapter(dict[str, str]).validate_json(archive.read(INDEX))
        if set(archive.namelist()) - {INDEX, SEAL} != set(self.hashes):
            raise BundleError("the bundle was altered: its files are not those in its index")
        for name in self if thorough else ():
            with archive.open(name) as file:
                self._check(name, hashlib.file_digest(file, "sha256").hexdigest())  # type: ignore[call-overload]
        self.manifest_bytes = self[MANIFEST]
        written_as = TypeAdapter(dict[str, object]).validate_json(self.manifest_bytes).get("format")
        if written_as != FORMAT:
            raise BundleError(f"the bundle has format {written_as}, and this release reads {FORMAT}: upgrade Wardround")
        self.manifest = Manifest.model_validate_json(self.manifest_bytes)

    def _check(self, name: str, found: str) -> None:
        if found != self.hashes[name]:
            raise BundleError(f"the bundle was altered: {name} does not match its digest")

    def __getitem__(self, name: str) -> bytes:
        try:
            data = self._archive.read(name)
        except zipfile.BadZipFile as error:
            raise BundleError(f"the bundle is damaged: {error}") from error
        self._check(name, _sha256(data))
        return data

    def __contains__(self, name: object) -> bool:
        return name != MANIFEST and name in self.hashes

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.hashes if name != MANIFEST)

    def __len__(self) -> int:
        return len(self.hashes) - 1
