"""The coordinate-wise median (Yin et al., ICML 2018): it withstands any minority of sites."""

from typing import ClassVar, Literal

import numpy as np

from wardround.arrays import Array
from wardround.federation.strategies.base import Strategy


class Median(Strategy):
    name: Literal["median"] = "median"
    weighting: Literal["equal"] = "equal"
    alone: ClassVar[bool] = True

    def middle(self, changes: Array) -> Array:
        median: Array = np.median(changes, axis=0)
        return median
