"""Named arrays as one flat buffer of integers, whose sum does not depend on the order of arrival."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from wardround.arrays import Array, Arrays
from wardround.errors import StudyError, TooLargeError
from wardround.federation.spares import spare_bytes
from wardround.federation.task import Slot

MAX_BYTES = 2 << 30
ALIGN = 16
"""Every piece of a buffer starts at a multiple of this: one AES block, and a whole number of either integer."""
_HEAD = 32
BLOCK = 1 << 15
"""Values converted at a time, so that each pass over them stays in the processor's cache."""


class RangeError(StudyError):
    """A value is not finite, or could overflow the sum."""


class Layout:
    """Where each slot lies: a head, then the 64-bit slots, then the 32-bit ones.

    The head counts the sites and holds the sum of each width's values. It is added up like everything else, so a mask
    that did not cancel or a damaged upload shows as a total that disagrees with its own head.
    """

    def __init__(self, slots: Mapping[str, Slot]) -> None:
        self.slots = slots
        self._spans: dict[str, slice] = {}
        self._narrow = self._place(64, _HEAD)
        self.size = self._place(32, self._narrow)
        if self.size > MAX_BYTES:
            raise TooLargeError(f"one sum would take {self.size >> 20} MB, and the limit is {MAX_BYTES >> 20} MB")

    def _place(self, bits: int, start: int) -> int:
        for name, slot in sorted(self.slots.items()):
            if slot.bits == bits:
                if min(slot.shape, default=0) < 0:
                    raise StudyError(f"{name} cannot have the shape {slot.shape}")
                self._spans[name] = slice(start, start + math.prod(slot.shape) * bits // 8)
                start = self._spans[name].stop
        return start + -start % ALIGN

    def lanes(self, offset: int, piece: Array) -> Iterator[Array]:
        """The bytes that lie at `offset`, as unsigned integers of their own width, which wrap around when added."""
        cut = min(max(self._narrow - offset, 0), len(piece))
        if cut:
            yield piece[:cut].view("<u8")
        if cut < len(piece):
            yield piece[cut:].view("<u4")

    def add(self, offset: int, target: Array, piece: Array, subtract: bool = False) -> None:
        """Add `piece` to `target`, which are both the bytes at `offset` of some buffer."""
        for into, values in zip(self.lanes(offset, target), self.lanes(offset, piece), strict=True):
            (np.subtract if subtract else np.add)(into, values, out=into)

    @np.errstate(over="ignore", invalid="ignore")
    def encode(self, arrays: Arrays, sites: int) -> Array:
        """One site's buffer. No `sites` such buffers can overflow their sum."""
        if arrays.keys() != self.slots.keys():
            raise StudyError(
                f"the task and its answer differ in {', '.join(sorted(arrays.keys() ^ self.slots.keys()))}"
            )
        buffer = spare_bytes(self.size)
        for end in (self._narrow, self.size):  # padding is sent too, and must not carry what the memory last held
            buffer[end - ALIGN : end] = 0
        for name, slot in self.slots.items():
            values = np.asarray(arrays[name])
            if values.shape != slot.shape:
                raise StudyError(f"{name} has the shape {values.shape}, and the task asks for {slot.shape}")
            _encode(name, values.reshape(-1), buffer[self._spans[name]].view(f"<i{slot.bits // 8}"), slot, sites)
        buffer[:_HEAD].view("<u8")[:] = np.array([1, *self._checks(buffer), 0], "<u8")
        return buffer

    def _checks(self, buffer: Array) -> tuple[int, int]:
        wide, narrow = buffer[_HEAD : self._narrow].view("<u8"), buffer[self._narrow :].view("<u4")
        return int(wide.sum(dtype="<u8")), int(narrow.sum(dtype="<u4"))

    def decode(self, buffer: Array, sites: int) -> dict[str, Array]:
        """Turn the sum of `sites` buffers into read-only floats, in place."""
        tally, wide, narrow, _ = buffer[:_HEAD].view("<u8").tolist()
        if tally != sites or (wide, narrow % 2**32) != self._checks(buffer):
            raise StudyError("a contribution was damaged, or the masks did not cancel, so the sum was thrown away")
        arrays = {}
        for name, slot in self.slots.items():
            whole, real = (buffer[self._spans[name]].view(f"<{kind}{slot.bits // 8}") for kind in "if")
            unit = real.dtype.type(2.0**-slot.scale)
            for start in range(0, len(whole), BLOCK):
                part = slice(start, start + BLOCK)
                np.multiply(whole[part].astype(real.dtype), unit, out=real[part])
            real.flags.writeable = False
            arrays[name] = real.reshape(slot.shape)
        return arrays


def _encode(name: str, values: Array, target: Array, slot: Slot, sites: int) -> None:
    limit = (2 ** (slot.bits - 1) - 1) // sites
    # Scaling by a power of two is exact, so float32 loses nothing by staying float32.
    scratch = np.empty(min(BLOCK, len(values)), np.float32 if values.dtype == np.float32 else np.float64)
    for start in range(0, len(values), BLOCK):
        part = values[start : start + BLOCK]
        scaled = scratch[: len(part)]
        np.rint(np.multiply(part, 2.0**slot.scale, out=scaled, dtype=scaled.dtype), out=scaled)
        # Python compares a float with an integer exactly, and NaN fails both comparisons.
        if not (-limit <= float(np.minimum.reduce(scaled)) and float(np.maximum.reduce(scaled)) <= limit):
            most = limit / 2.0**slot.scale
            raise RangeError(f"{name} holds a value that is not finite, or is outside -{most:.4g} to {most:.4g}")
        target[start : start + BLOCK] = scaled
