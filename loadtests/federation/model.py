"""The weights that every system passes round, and how each is measured. The peers import this too."""

import json
import re
import time
from pathlib import Path

import numpy as np

ARRAYS = 100


def weights(size):
    """About `size` bytes of float32, in as many arrays as a ResNet-18 has."""
    random = np.random.default_rng(0)
    return {f"layer{n}": random.standard_normal(size // 4 // ARRAYS, np.float32) for n in range(ARRAYS)}


class Clock:
    """Runs in the process that aggregates. A round lasts from one tick to the next."""

    def __init__(self, size):
        self._size, self._times, self._peaks = size, [], []

    def tick(self):
        self._times.append(time.perf_counter())
        self._peaks.append(int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6)

    def report(self, final):
        """Sites send back what they got, so `drift` shows whether the mean is still what the server began with."""
        pairs = zip(final, weights(self._size).values(), strict=True)
        drift = max(float(np.abs(now - before).max()) for now, before in pairs)
        return json.dumps({"seconds": np.diff(self._times).tolist(), "peak_mb": self._peaks[1:], "drift": drift})
