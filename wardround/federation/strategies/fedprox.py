"""FedProx (Li et al., MLSys 2020): FedAvg, with each site's loss penalising the distance from the round's weights."""

from typing import Literal

from pydantic import Field

from wardround.federation.strategies.base import Strategy


class FedProx(Strategy):
    name: Literal["fedprox"] = "fedprox"
    mu: float = Field(0.01, gt=0)

    @property
    def pull(self) -> float:
        return self.mu
