"""The study document."""

import hashlib
from typing import Literal, Self

from pydantic import Field, model_validator

from wardround.document import Document, Name
from wardround.intake.settings import Intake, Population
from wardround.study.federation import Federation
from wardround.study.labels import Labels
from wardround.study.reading import Reading
from wardround.study.recipe import TABLE_NETWORKS, Network, OperatingPoint, Privacy, Split, Training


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
    model: Network | None = None
    training: Training = Training()
    privacy: Privacy | None = None
    operating_point: OperatingPoint = OperatingPoint()
    federation: Federation = Federation()
    per_site: bool = False
    """Also report each site's own test figures. Every site's policy must allow it."""
    subgroups: bool = False
    """Also report test figures by sex and age."""
    hold_out: Name | None = None
    """A site that is only tested on."""
    seed: int = Field(0, ge=0, lt=2**31)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        training, model, table = self.training, self.model, self.input.kind == "table"
        if self.hold_out and not self.per_site:
            raise ValueError("hold_out reports one site's own figures, so it needs `per_site: true`")
        if training.method == "none":
            return self
        if model is None:
            raise ValueError("a study that trains needs a `model`, such as `model: {network: resnet18}`")
        if table != (model.network in TABLE_NETWORKS):
            raise ValueError(f"{model.network} is not a network for {self.input.kind}s")
        if model.pool == "stages" and model.frozen != "all":
            raise ValueError("`pool: stages` needs `frozen: all`")
        if self.input.kind == "image" and self.input.layout != "NHWC":
            raise ValueError("the built-in networks take the NHWC layout")
        if model.frozen and not (table or model.pretrained or model.weights or training.start_from):
            raise ValueError(f"{model.network} has nothing learnt to freeze; set training.start_from")
        if training.method == "closed-form" and (model.hidden or model.pool != "average"):
            raise ValueError("a closed-form head has no hidden layers, and pools by the average")
        return self

    @model_validator(mode="after")
    def _private(self) -> Self:
        if not self.privacy:
            return self
        training, strategy = self.training, self.training.strategy
        ruled_out = {
            "per_site": self.per_site,
            "subgroups": self.subgroups,
            "pooling by stages": self.model and self.model.pool == "stages",
            "training.patience": training.patience,
            "the plateau schedule": training.schedule == "plateau",
            f"the {strategy.name} strategy": strategy.alone or strategy.corrects_drift or strategy.pull,
        }
        for what, used in ruled_out.items():
            if used:
                raise ValueError(f"{what} cannot be used with privacy")
        if self.input.kind == "table" and training.method != "none" and not training.start_from:
            for column in self.input.columns:
                if not column.categories and not {"mean", "std"} <= column.model_fields_set:
                    raise ValueError(f"with privacy, the study must give a typical mean and std for {column.name!r}")
        return self

    @property
    def parent(self) -> tuple[str, int] | None:
        """The model and version that the study starts from."""
        model, _, version = (self.training.start_from or "").partition(":")
        return (model, int(version)) if model else None

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()
