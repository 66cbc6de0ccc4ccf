"""What a study takes from a registry."""

from typing import Protocol

from wardround.bundle.archive import Bundle


class Shelf(Protocol):
    async def weights(self, name: str) -> bytes | None:
        """Pretrained weights, as safetensors, if the registry has them."""

    async def add_weights(self, name: str, weights: bytes) -> None: ...

    async def bundle(self, model: str, version: int | None = None) -> Bundle | None:
        """That version, or else the stable one."""
