"""The parts of a study that say what is trained, and how."""

from typing import Literal

from pydantic import Field

from wardround.document import Document


class Split(Document):
    validation: float = Field(0.2, gt=0, le=0.4)
    test: float = Field(0.15, gt=0, le=0.4)


class Network(Document):
    network: str
    weights: str | None = None


class Training(Document):
    method: Literal["gradient", "closed-form"] = "gradient"
    rounds: int = Field(10, ge=1, le=10_000)


class OperatingPoint(Document):
    rule: Literal["youden", "f1", "sensitivity"] = "youden"
