"""An activation's range from sums: a fine histogram by sign and magnitude needs no bounds to be known beforehand."""

import numpy as np

from wardround.arrays import Array

SMALLEST, LARGEST, PER_OCTAVE = -24, 40, 16
SIDE = (LARGEST - SMALLEST) * PER_OCTAVE
BINS = 2 * SIDE + 1
_POSITIVE_EDGES = 2.0 ** (SMALLEST + np.arange(SIDE + 1) / PER_OCTAVE)


def tally(values: Array) -> Array:
    """Counts in rising order of value. The middle bin holds zero, and whatever is too small to tell from it."""
    values = values.ravel()
    nonzero = values[np.abs(values) >= 2.0**SMALLEST]
    step = np.minimum((np.log2(np.abs(nonzero)) - SMALLEST) * PER_OCTAVE, SIDE - 1).astype(np.intp) + 1
    counts = np.bincount(SIDE + np.where(nonzero < 0, -step, step), minlength=BINS)
    counts[SIDE] = len(values) - len(nonzero)
    return counts


def reach(counts: Array, beyond: float = 0) -> tuple[float, float]:
    """Bounds that leave at most this share of the values outside, at each end."""
    if not counts.any():
        return 0, 0
    spare = beyond * counts.sum()
    first, last = np.argmax(counts.cumsum() > spare), BINS - 1 - np.argmax(counts[::-1].cumsum() > spare)
    lower = np.concatenate([-_POSITIVE_EDGES[:0:-1], [0], _POSITIVE_EDGES[:-1]])
    return float(lower[first]), float(0 - lower[::-1][last])
