"""What the diagnostic API answers. The service's OpenAPI document and the Python client both come from these types."""

from typing import Literal

from pydantic import BaseModel, Field

from wardround.bundle.manifest import Scores
from wardround.intake.settings import Intake, Population
from wardround.study.labels import Labels


class Finding(BaseModel):
    label: str
    probability: float
    threshold: float
    positive: bool


class Explanation(BaseModel):
    """What spoke for `label`, the most probable finding."""

    label: str
    heat_map: list[list[float]] | None = Field(
        default=None, description="For an image: rows of a coarse grid over the whole picture, from 0 to 1."
    )
    contributions: dict[str, float] | None = Field(
        default=None, description="For a table row: each column's share of the log-odds, against an average case."
    )


class Diagnosis(BaseModel):
    """An abstention has a `reason`, and no label, confidence or findings."""

    id: str
    model: str
    version: int
    status: Literal["ok", "abstained"]
    label: str | None
    confidence: float | None
    findings: list[Finding]
    reason: str | None
    synthetic: bool = Field(default=False, description="The model was trained on generated data.")
    explanation: Explanation | None = None


class Problem(BaseModel):
    """An error, as RFC 9457 lays it out."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str


class BatchItem(BaseModel):
    """Exactly one of the two is set."""

    diagnosis: Diagnosis | None = None
    error: Problem | None = None


class Batch(BaseModel):
    results: list[BatchItem]


class ServedModel(BaseModel):
    """One version of a model: the stable one, unless another was asked for."""

    name: str
    version: int
    versions: list[int] = Field(description="Every version that a caller can ask for.")
    description: str
    synthetic: bool
    inputs: Intake
    labels: Labels
    thresholds: list[float]
    population: Population
    performance: Scores | None
    measured_on: Literal["test", "validation"] | None
    abstains: bool = Field(description="It has a guard against inputs unlike its training data.")
    explains: bool
    runtime: str


class ServedModels(BaseModel):
    models: list[ServedModel]
