"""Masks that cancel in a sum, after Bonawitz et al., "Practical Secure Aggregation" (CCS 2017).

Each pair of sites derives a seed for each step, whose stream one adds and the other subtracts. Where a step may close
without some sites, each also adds a mask of its own, so that a late upload stays hidden after its pairwise seeds have
been revealed. There are no secret shares: a hospital comes back, and the step waits for it.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from wardround.arrays import Array
from wardround.federation.fixed import ALIGN, Layout

SEED_BYTES = 16
_ZEROS = memoryview(bytes(1 << 16))


class Seed(NamedTuple):
    key: bytes
    subtract: bool


class Secrets:
    """What one site shares with each other site of one study."""

    def __init__(self, site: str, key: X25519PrivateKey, roster: Mapping[str, bytes]) -> None:
        self._site = site
        self._shared = {name: key.exchange(X25519PublicKey.from_public_bytes(peer)) for name, peer in roster.items()}
        self._shared[site] = key.private_bytes_raw()

    def keys(self, step: bytes, peers: Iterable[str]) -> dict[str, bytes]:
        """The seeds of the step that those bytes identify. The site's own name gives the seed of its own mask."""
        return {
            name: HKDF(SHA256(), SEED_BYTES, None, b"wardround mask " + step).derive(self._shared[name])
            for name in peers
        }


def seeds_of(site: str, keys: Mapping[str, bytes]) -> list[Seed]:
    """How `site` applies each of its seeds: of a pair, the first by name adds and the second subtracts."""
    return [Seed(key, subtract=peer < site) for peer, key in keys.items()]


class Mask:
    """The streams of some seeds, applied to consecutive pieces of a buffer from `offset` on."""

    def __init__(self, layout: Layout, seeds: Sequence[Seed], offset: int = 0, remove: bool = False) -> None:
        counter = modes.CTR((offset // ALIGN).to_bytes(ALIGN, "big"))
        self._streams = [(Cipher(algorithms.AES(key), counter).encryptor(), minus != remove) for key, minus in seeds]
        self._layout, self._offset = layout, offset
        self._scratch = np.empty(len(_ZEROS) + ALIGN, np.uint8)

    def applied(self, piece: Array, scratch: Array) -> Array:
        """The next piece with the mask on, in `scratch`. The piece itself stays as it is, to be sent again."""
        if not self._streams:
            return piece
        scratch[: len(piece)] = piece
        self.apply(scratch[: len(piece)])
        return scratch[: len(piece)]

    def apply(self, piece: Array) -> None:
        """Change the next piece in place, a block at a time, so that every stream finds the block in the cache."""
        into = self._scratch.data
        for start in range(0, len(piece) if self._streams else 0, len(_ZEROS)):
            block = piece[start : start + len(_ZEROS)]
            zeros, offset = _ZEROS[: len(block)], self._offset + start
            lanes = self._layout.lanes
            pairs = list(zip(lanes(offset, block), lanes(offset, self._scratch[: len(block)]), strict=True))
            for stream, subtract in self._streams:
                stream.update_into(zeros, into)
                for values, noise in pairs:
                    (np.subtract if subtract else np.add)(values, noise, values)
        self._offset += len(piece)
