"""One step while it is open: contributions arrive in pieces, and are added into one buffer as they come."""

import os
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from wardround.arrays import Array, Arrays
from wardround.errors import InputError, RefusedError
from wardround.federation.charter import Step, digest_of
from wardround.federation.fixed import ALIGN, Layout
from wardround.federation.masks import SEED_BYTES, Mask, seeds_of
from wardround.federation.parcel import Parcel
from wardround.federation.spares import spare_bytes
from wardround.federation.task import Total
from wardround.federation.wire import CHUNK, INLINE


class Opening:
    def __init__(self, step: Step, charter: bytes, inputs: Arrays, folder: Path, settled: Sequence[str] = ()) -> None:
        """`settled` are the survivors of a step that had already closed when the aggregator stopped."""
        self.step, self.text = step, step.model_dump_json()
        self.digest = digest_of(self.text, charter)
        self.ticket = os.urandom(16)
        self.opened = time.monotonic()
        self.inputs = Parcel(inputs)
        self.inline = bytes(self.inputs) if self.inputs.size <= INLINE else b""
        self.layout = Layout(step.slots)
        self.received = dict.fromkeys(settled or step.sites, 0)
        self.needs = len(settled) or step.needs
        self.complete: set[str] = set()
        self.survivors: tuple[str, ...] = ()
        self.signatures: dict[str, bytes] = {}
        self.seeds: dict[str, dict[str, bytes]] = {}
        self._folder = folder
        self._buffers: dict[str, Array] = {}
        self._spools: dict[str, IO[bytes]] = {}

    def take(self, site: str, offset: int, piece: Array) -> None:
        """Add what is new in a piece. If the step may close without the site, keep it too, to take it out again."""
        have = self.received.get(site)
        if have is None or (self.survivors and site not in self.survivors):
            raise RefusedError(f"{self.step.name} is not open to {site}")
        end = offset + len(piece)
        if offset > have or end > self.layout.size or offset % ALIGN or end % ALIGN:
            raise InputError(f"bytes {offset} to {end} do not continue {have} of {self.layout.size}")
        if end <= have:
            return
        piece = piece[have - offset :]
        if self.needs < len(self.received) and not self.step.alone and end < self.layout.size:
            if site not in self._spools:
                self._spools[site] = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            self._spools[site].seek(have)
            self._spools[site].write(piece.data)
        self.layout.add(have, self._buffer(site)[have:end], piece)
        self.received[site] = end
        if end == self.layout.size:
            self.complete.add(site)
            if spool := self._spools.pop(site, None):
                spool.close()

    def _buffer(self, site: str = "") -> Array:
        owner = site if self.step.alone else ""
        if owner not in self._buffers:
            self._buffers[owner] = spare_bytes(self.layout.size)
            self._buffers[owner].fill(0)
        return self._buffers[owner]

    def close(self) -> None:
        self.survivors = tuple(sorted(self.complete))

    def take_seeds(self, site: str, keys: Mapping[str, bytes]) -> None:
        wanted = {site, *self.step.sites} - ({*self.survivors} - {site})
        if keys.keys() != wanted or any(len(key) != SEED_BYTES for key in keys.values()):
            raise InputError(f"these are not the seeds that {self.step.name} needs")
        self.seeds[site] = dict(keys)

    def total(self) -> Total:
        """Blocks. For a step whose answers stay apart, each name is "site/slot"."""
        if self.step.alone:
            parts = {site: self.layout.decode(self._buffer(site), 1) for site in self.survivors}
            arrays = {f"{site}/{name}": array for site, part in parts.items() for name, array in part.items()}
            return Total(arrays, self.survivors)
        buffer = self._buffer()
        for site, spool in self._spools.items():
            spool.seek(0)
            for offset in range(0, self.received[site], CHUNK):
                piece = np.frombuffer(spool.read(min(CHUNK, self.received[site] - offset)), np.uint8)
                self.layout.add(offset, buffer[offset : offset + len(piece)], piece, subtract=True)
        seeds = [seed for site, keys in self.seeds.items() for seed in seeds_of(site, keys)]
        Mask(self.layout, seeds, remove=True).apply(buffer)
        return Total(self.layout.decode(buffer, len(self.survivors)), self.survivors)

    def discard(self) -> None:
        """A slow download may hold on to this object, but not to its buffers."""
        for spool in self._spools.values():
            spool.close()
        self._buffers, self._spools, self.received = {}, {}, {}
