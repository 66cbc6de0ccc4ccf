"""How the sites' changes become the next weights: one strategy to a file, each both its settings and its arithmetic."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from wardround.federation.strategies.fedadam import FedAdam
from wardround.federation.strategies.fedavg import FedAvg
from wardround.federation.strategies.fedprox import FedProx
from wardround.federation.strategies.fedyogi import FedYogi
from wardround.federation.strategies.median import Median
from wardround.federation.strategies.scaffold import Scaffold
from wardround.federation.strategies.trimmed_mean import TrimmedMean

AnyStrategy = Annotated[
    FedAvg | FedProx | FedAdam | FedYogi | Scaffold | Median | TrimmedMean,
    Field(discriminator="name"),
    BeforeValidator(lambda value: {"name": value} if isinstance(value, str) else value),
]
