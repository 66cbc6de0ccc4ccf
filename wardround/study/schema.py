"""The study document."""

import hashlib
from typing import Literal

from pydantic import Field

from wardround.document import Document, Name
from wardround.intake.settings import Intake, Population
from wardround.study.federation import Federation
from wardround.study.labels import Labels
from wardround.study.reading import Reading
from wardround.study.recipe import Network, OperatingPoint, Split, Training


class Study(Document):
    format: Literal[1] = 1
    name: Name
    description: str = ""
    dataset: Name
    synthetic: bool = False
    input: Intake
    labels: Labels
    reading: Reading = Reading()
    population: Population = Population()
    split: Split = Split()
    model: Network
    training: Training = Training()
    operating_point: OperatingPoint = OperatingPoint()
    federation: Federation = Federation()
    seed: int = Field(0, ge=0, lt=2**31)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()
