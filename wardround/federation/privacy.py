"""The Gaussian mechanism: how much noise a promise needs, and the noise itself.

Gaussian releases compose exactly (Dong, Roth and Su, JRSS B 2022): releases whose noise multipliers are
z / sqrt(share), with shares that add up to one, together cost what one release with the multiplier z costs.
"""

import math
import os
from functools import cache

import numpy as np

from wardround.arrays import Array


@cache
def noise_multiplier(epsilon: float, delta: float) -> float:
    """The sigma at which one release of sensitivity 1 is (epsilon, delta)-private."""
    import dp_accounting

    return float(dp_accounting.get_sigma_gaussian(epsilon, delta))


def noise_sigma(epsilon: float, delta: float, share: float) -> float:
    """For a release of sensitivity 1 that takes this share of the budget."""
    return noise_multiplier(epsilon, delta) / math.sqrt(share)


def gaussian(shape: tuple[int, ...]) -> Array:
    """Standard normal noise from the operating system's randomness, which no seed can reproduce."""
    count = math.prod(shape)
    first, second = ((np.frombuffer(os.urandom(16 * count), np.uint64) >> 11) / 2.0**53).reshape(2, count)
    noise: Array = (np.sqrt(-2 * np.log1p(-first)) * np.cos(2 * np.pi * second)).reshape(shape)
    return noise
