"""What a bundle says about its model."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field, model_validator

from wardround.document import Document, Name
from wardround.intake.settings import Intake, Population
from wardround.study.labels import Labels

FORMAT = 1

FP32, INT8, TFLITE = "fp32.onnx", "int8.onnx", "model.tflite"
"""The networks. Each takes one batch of tensors from the intake, and has these outputs:"""
LOGITS, FEATURES, MAPS = "logits", "features", "maps"
"""(cases, findings); for a familiarity guard, (cases, dimensions); for heat maps, (cases, h, w, findings)."""
ARRAYS = "arrays.safetensors"
"""Familiarity statistics, and the probes for the self-test."""
WEIGHTS = "weights.safetensors"
"""The trained tensors, from which a later study can start. Serving never reads them."""
REPORT = "report.json"
"""The curves and tables behind the study's report."""


class Calibration(Document):
    """A probability is the sigmoid (for competing findings, the softmax) of slope * logit + intercept."""

    slope: tuple[float, ...]
    intercept: tuple[float, ...]


class Familiarity(Document):
    """An input whose distance from the training data is over `limit` gets no finding."""

    limit: float = Field(gt=0)
    unit_length: bool = False
    probes_caught: float
    """The share of synthetic non-medical pictures that the guard caught when it was built."""


class Reference(Document):
    """What validation data looked like, for drift. Each tuple holds the shares of cases in ten equal bins."""

    probabilities: tuple[tuple[float, ...], ...]
    """For each finding, over 0 to 1."""
    unfamiliarity: tuple[float, ...] = ()
    """Of distance / limit over 0 to 1; the last bin also holds everything above."""
    abstained: float = 0


class Scores(Document):
    """Accuracy counts an abstention as an error. With several findings, the other figures are means over them."""

    n: int
    abstained: int
    accuracy: float
    auc: float | None
    sensitivity: float | None
    specificity: float | None
    f1: float | None
    accuracy_interval: tuple[float, float] | None = None
    auc_interval: tuple[float, float] | None = None
    sensitivity_interval: tuple[float, float] | None = None
    specificity_interval: tuple[float, float] | None = None
    """These are 95% confidence intervals. Only a model with one finding has the last two."""


class Comparison(Document):
    """This version against the one that was stable, on the same test cases."""

    version: int
    digest: str
    scores: Scores
    only_this_right: int
    only_other_right: int


class Evaluation(Document):
    validation: Scores | None = None
    test: Scores | None = None
    against: Comparison | None = None
    sites: dict[str, Scores | None] = {}
    """Each site's own test figures, where the study asked for them. None stands for too few cases to show."""
    choice_auc: float | None = None
    """On the validation cases' fixed augmented view, which is the figure to choose between recipes by."""
    int8_agreement: float | None = None
    int8_auc_change: float | None = None


class Lineage(Document):
    origin: Literal["study", "import"]
    created: datetime
    study: str | None = None
    """The whole study, as JSON."""
    sites: tuple[str, ...] = ()
    patients: int | None = None
    left_out: int = 0
    pretrained: str | None = None
    parent: str | None = None
    """The digest of the bundle that training started from."""
    epsilon: float | None = None
    delta: float | None = None


class Signature(Document):
    """How an imported model's clients already call it. The ONNX networks keep that input and those outputs."""

    name: str = "serving_default"
    input: str
    outputs: dict[str, str]
    """Each original output's name, and its name in the networks."""


class Manifest(Document):
    format: int = FORMAT
    model: Name
    description: str = ""
    synthetic: bool = False
    """Trained on generated data. Whatever shows the model or its findings says so."""
    intake: Intake
    labels: Labels
    population: Population = Population()
    precision: Literal["fp32", "int8"] = "fp32"
    """Which ONNX network serves by default."""
    calibration: Calibration
    thresholds: tuple[float, ...]
    familiarity: Familiarity | None = None
    reference: Reference | None = None
    evaluation: Evaluation = Evaluation()
    lineage: Lineage
    signature: Signature | None = None

    @model_validator(mode="after")
    def _covers_each_finding(self) -> Self:
        sizes = {len(each) for each in (self.thresholds, self.calibration.slope, self.calibration.intercept)}
        if sizes != {len(self.labels.findings)}:
            raise ValueError("each finding needs one threshold, one slope and one intercept")
        return self
