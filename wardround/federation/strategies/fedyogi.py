"""FedYogi (Reddi et al., ICLR 2021): FedAdam, with a second moment that moves by additive steps."""

from typing import Literal

import numpy as np

from wardround.arrays import Array
from wardround.federation.strategies.fedadam import Adaptive


class FedYogi(Adaptive):
    name: Literal["fedyogi"] = "fedyogi"

    def second_moment(self, previous: Array, squared: Array) -> Array:
        moment: Array = previous - (1 - self.beta2) * squared * np.sign(previous - squared)
        return moment
