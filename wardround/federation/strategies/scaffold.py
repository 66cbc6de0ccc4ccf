"""SCAFFOLD (Karimireddy et al., ICML 2020): each site adds the cohort's mean gradient less its own to every step.

A site's control variate is the mean of its gradients over the round. Under plain SGD that is the paper's option II.
"""

from typing import ClassVar, Literal

from wardround.federation.strategies.base import Strategy


class Scaffold(Strategy):
    name: Literal["scaffold"] = "scaffold"
    corrects_drift: ClassVar[bool] = True
