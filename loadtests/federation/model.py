"""The weights that every system passes round. The peers' environments import this too, so it needs only NumPy."""

import numpy as np

ARRAYS = 100


def weights(size):
    """About `size` bytes of float32, in as many arrays as a ResNet-18 has."""
    random = np.random.default_rng(0)
    return {f"layer{n}": random.standard_normal(size // 4 // ARRAYS, np.float32) for n in range(ARRAYS)}


def drift(final, size):
    """Sites send back what they got, so the mean over them must still be what the server began with."""
    return max(float(np.abs(now - before).max()) for now, before in zip(final, weights(size).values(), strict=True))
