"""FedAdam (Reddi et al., ICLR 2021): Adam at the hub, with the mean change as its gradient."""

from typing import Literal

import numpy as np
from pydantic import Field

from wardround.arrays import Array, Arrays
from wardround.federation.strategies.base import Strategy


class Adaptive(Strategy):
    rate: float = Field(0.01, gt=0)
    beta1: float = Field(0.9, ge=0, lt=1)
    beta2: float = Field(0.99, ge=0, lt=1)
    tau: float = Field(1e-3, gt=0)

    def second_moment(self, previous: Array, squared: Array) -> Array:
        return self.beta2 * previous + (1 - self.beta2) * squared

    def step(self, weights: Array, change: Array, state: Arrays) -> tuple[Array, Arrays]:
        first = self.beta1 * state.get("first", 0) + (1 - self.beta1) * change
        second = self.second_moment(state.get("second", np.full_like(change, self.tau**2)), change * change)
        return weights + self.rate * first / (np.sqrt(second) + self.tau), {"first": first, "second": second}


class FedAdam(Adaptive):
    name: Literal["fedadam"] = "fedadam"
