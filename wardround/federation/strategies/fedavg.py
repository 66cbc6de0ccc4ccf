"""FedAvg (McMahan et al., AISTATS 2017): take the mean change."""

from typing import Literal

from wardround.federation.strategies.base import Strategy


class FedAvg(Strategy):
    name: Literal["fedavg"] = "fedavg"
