"""What a replica keeps on disk, so that it can start and serve while its registry is away."""

import json
import re
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import structlog
from google.protobuf import json_format

from wardround.bundle.archive import Bundle, Seal, unpack
from wardround.bundle.signing import verify
from wardround.errors import BundleError, InputError
from wardround.files import write_atomically
from wardround.rpc.registry import Registry
from wardround.rpc.v1 import registry_pb2 as pb

log = structlog.get_logger()
FORMAT = 1
KEEP_SECONDS = 3600
"""An unused bundle stays this long: it may come back, or another replica on this home may be loading it."""


class Cache:
    def __init__(self, folder: Path, name: str = "deployments") -> None:
        self._file, self._bundles = folder / f"{name}.json", folder / name
        self._bundles.mkdir(exist_ok=True)
        self._written = b""

    def recall(self) -> tuple[pb.State, pb.Replica]:
        """What the registry last said, and what was really running."""
        try:
            stored = json.loads(self._file.read_bytes())
            if stored["format"] > FORMAT:
                raise InputError(f"{self._file} was written by a newer Wardround; upgrade this one")
            return json_format.ParseDict(stored["state"], pb.State()), json_format.ParseDict(
                stored["running"], pb.Replica()
            )
        except FileNotFoundError:
            pass
        except (ValueError, KeyError, TypeError, json_format.ParseError) as error:
            log.error("the cached deployments are damaged; waiting for the registry", cause=str(error))
        return pb.State(), pb.Replica()

    def remember(self, state: pb.State, running: pb.Replica, in_use: Collection[str]) -> None:
        parts = {"state": json_format.MessageToDict(state), "running": json_format.MessageToDict(running)}
        text = json.dumps({"format": FORMAT, **parts}).encode()
        try:
            if text != self._written:
                write_atomically(self._file, text)
                self._written = text
            for path in self._bundles.iterdir():
                if path.name in in_use:
                    path.touch()
                elif path.stat().st_mtime < time.time() - KEEP_SECONDS:
                    path.unlink()
        except OSError as error:
            log.error("the cache was not written", cause=str(error))

    def bundle(self, wanted: pb.Reference, trusted: Collection[str], registry: Registry) -> tuple[Path, Bundle, Seal]:
        """A verified file, fetched if there is no good copy here. A good copy is never replaced by a bad one."""
        if not re.fullmatch("[0-9a-f]{64}", wanted.digest):
            raise BundleError("the deployment does not name a bundle by its digest")
        path = self._bundles / wanted.digest
        with suppress(BundleError):
            return path, *_verified(path, wanted, trusted)
        packed = registry.fetch(wanted.model, digest=wanted.digest)
        found = _verified(packed, wanted, trusted)
        write_atomically(path, packed)
        return path, *found


def _verified(source: Path | bytes, wanted: pb.Reference, trusted: Collection[str]) -> tuple[Bundle, Seal]:
    bundle = unpack(source)
    seal = verify(bundle, trusted)
    if (seal.model, seal.version, seal.digest) != (wanted.model, wanted.version, wanted.digest):
        raise BundleError(f"the file is not the bundle that was deployed: it is version {seal.version} of {seal.model}")
    return bundle, seal
