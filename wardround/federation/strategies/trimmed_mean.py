"""The coordinate-wise trimmed mean (Yin et al., ICML 2018): it drops a share of the sites at each end."""

import math
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from wardround.arrays import Array
from wardround.federation.strategies.base import Strategy


class TrimmedMean(Strategy):
    name: Literal["trimmed-mean"] = "trimmed-mean"
    weighting: Literal["equal"] = "equal"
    trim: float = Field(0.2, gt=0, lt=0.5)
    alone: ClassVar[bool] = True

    def middle(self, changes: Array) -> Array:
        # Rounding up keeps a small cohort from trimming nothing at all.
        sites = len(changes)
        cut = min(math.ceil(sites * self.trim - 1e-9), (sites - 1) // 2)
        mean: Array = np.sort(changes, axis=0)[cut : sites - cut].mean(axis=0)
        return mean
