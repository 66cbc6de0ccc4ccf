"""The array types that modules pass to each other."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Pixels = NDArray[np.uint8]
Tensor = NDArray[np.float32]
Arrays = Mapping[str, Array]


def as_array(file: bytes) -> Array:
    """A file, as it travels among arrays. `tobytes` gives it back."""
    return np.frombuffer(file, np.uint8)
