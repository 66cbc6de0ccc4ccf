"""Reuses memory from round to round. Having the kernel map and clear it anew took a fifth of a round's CPU time."""

import ctypes
import weakref
from collections import deque

import numpy as np

from wardround.arrays import Array

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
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


def keep_freed_chunks(one_heap: bool = False) -> None:
    """Has glibc keep freed chunks, instead of unmapping each. Other C libraries are left as they are.

    With a heap for each of gRPC's threads, every one of them would keep its own. Call this before they start.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 30 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        if one_heap:
            mallopt(_M_ARENA_MAX, 1)
