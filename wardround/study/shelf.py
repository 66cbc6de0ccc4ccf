"""What a study takes from a registry."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Protocol

from wardround.bundle.archive import Bundle, unpack
from wardround.errors import NotFoundError, StudyError
from wardround.rpc.registry import Registry
from wardround.study.schema import Study


class Shelf(Protocol):
    async def weights(self, name: str) -> bytes | None:
        """Pretrained weights, as safetensors, if the registry has them."""

    async def add_weights(self, name: str, weights: bytes) -> None: ...

    async def bundle(self, model: str, version: int | None = None) -> Bundle | None:
        """That version, or else the stable one."""


@dataclass(frozen=True)
class RegistryShelf:
    registry: Registry
    call: Callable[..., Awaitable[Any]] = asyncio.to_thread

    async def weights(self, name: str) -> bytes | None:
        try:
            return bytes(await self.call(self.registry.fetch_weights, name))
        except NotFoundError:
            return None

    async def add_weights(self, name: str, weights: bytes) -> None:
        await self.call(self.registry.put_weights, name, weights)

    async def bundle(self, model: str, version: int | None = None) -> Bundle | None:
        try:
            version = version or (await self.call(self.registry.status, model)).deployment.stable.version
            return unpack(await self.call(self.registry.fetch, model, version)) if version else None
        except NotFoundError:
            return None


def fix_salt(study: Study, registry: Registry, offer: bytes = b"") -> bytes:
    """A model that starts from another splits patients as that one did, or it would be tested on cases it knows."""
    if not study.parent:
        return registry.salt(study.name, offer)
    registry.version(*study.parent)
    inherited = registry.salt(study.parent[0], offer)
    if study.training.method != "none" and registry.salt(study.name, inherited) != inherited:
        raise StudyError(f"{study.name} already splits patients differently from {study.parent[0]}; give it a new name")
    return inherited
