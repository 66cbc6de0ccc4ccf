"""Reuses memory from round to round. Having the kernel map and clear it anew took a fifth of a round's CPU time."""

import weakref
from collections import deque

import numpy as np

from wardround.arrays import Array

_WORTH_KEEPING = 4 << 20
_spares: deque[Array] = deque(maxlen=2)


def spare_bytes(size: int) -> Array:
    """Like `np.empty`. The memory is offered again only once nothing refers to it, so callers need take no care."""
    if size < _WORTH_KEEPING:
        return np.empty(size, np.uint8)
    try:
        block = _spares.pop()
    except IndexError:
        block = np.empty(0, np.uint8)
    if not size <= len(block) <= 2 * size:
        block = np.empty(size + size // 64, np.uint8)  # a step's inputs and its sum differ a little in size
    # Through a memoryview, so that every view of the loan keeps the loan alive, and not just the block.
    loan = np.frombuffer(block.data, np.uint8, size)
    weakref.finalize(loan, _spares.append, block)
    return loan


def keep_freed_chunks() -> None:
    """Once glibc has seen a block this large freed, it keeps smaller ones instead of unmapping each: see mallopt(3)."""
    bytes(30 << 20)
