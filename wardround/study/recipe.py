"""The parts of a study that say what is trained, and how."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from wardround.document import Document
from wardround.federation.strategies import AnyStrategy
from wardround.federation.strategies.fedavg import FedAvg

PRETRAINED = {
    "resnet18": "timm/resnet18.tv_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "vgg16": "timm/vgg16.tv_in1k",
    "vgg19": "timm/vgg19.tv_in1k",
    "densenet121": "timm/densenet121.ra_in1k",
    "densenet161": "timm/densenet161.tv_in1k",
    "mobilenetv2": "timm/mobilenetv2_100.ra_in1k",
    "efficientnet-b0": "timm/efficientnet_b0.ra_in1k",
    "inceptionv3": "timm/inception_v3.tv_in1k",
    "convnext-tiny": "timm/convnext_tiny.fb_in22k",
}
IMAGE_NETWORKS = (*PRETRAINED, "cnn", "densenet60")
TABLE_NETWORKS = ("linear", "mlp")

Share = Annotated[float, Field(ge=0, le=1)]


class Split(Document):
    validation: float = Field(0.2, gt=0, le=0.4)
    test: float = Field(0.15, gt=0, le=0.4)


class Network(Document):
    network: str
    weights: str | None = None
    """A Hugging Face repository or a name given to `hub add-weights`; or "random". By default, the network's own."""
    frozen: Annotated[int, Field(ge=0)] | Literal["all"] = 0
    """How many of the network's stages are the trunk."""
    filters: tuple[Annotated[int, Field(ge=1, le=2048)], ...] = Field((32, 64, 128, 256), min_length=1, max_length=8)
    """The blocks of `cnn`."""
    pool: Literal["average", "stages", "flatten"] = "average"
    """With "stages", the head takes the standardised averages of every stage, and not of the last alone."""
    dense: tuple[Annotated[int, Field(ge=1, le=4096)], ...] = Field((), max_length=8)
    """Hidden layers before the output."""
    dropout: tuple[Annotated[float, Field(ge=0, lt=1)], ...] = ()
    """Before each hidden layer in turn, and then before the output."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.network not in IMAGE_NETWORKS + TABLE_NETWORKS:
            raise ValueError(f"network {self.network!r} is not one of {', '.join(IMAGE_NETWORKS + TABLE_NETWORKS)}")
        if self.network not in PRETRAINED and self.weights not in (None, "random"):
            raise ValueError(f"{self.network} has no pretrained weights")
        if self.network == "linear" and self.dense:
            raise ValueError("a linear network has no hidden layers; use mlp")
        if len(self.dropout) > len(self.hidden) + 1:
            raise ValueError("there are more dropout rates than dense layers to put them before")
        return self

    @property
    def pretrained(self) -> str | None:
        return None if self.weights == "random" else self.weights or PRETRAINED.get(self.network)

    @property
    def hidden(self) -> tuple[int, ...]:
        return self.dense or ((64, 32) if self.network == "mlp" else ())


class Augmentation(Document):
    """How far a training picture may be changed. The defaults change nothing."""

    crop: float = Field(1, ge=0.1, le=1)
    """The smallest share of the area that is kept."""
    rotation: float = Field(0, ge=0, le=180)
    shift: Share = 0
    shear: Share = 0
    flip: Literal["none", "horizontal", "both"] = "none"
    blur: float = Field(0, ge=0, le=5)
    """The largest sigma, in the network's pixels. As many pictures are sharpened as are blurred."""
    gamma: float = Field(1, ge=1, le=4)
    contrast: Share = 0
    brightness: Share = 0
    noise: float = Field(0, ge=0, le=64)
    """The largest sigma, in grey levels."""


class Training(Document):
    method: Literal["gradient", "closed-form", "none"] = "gradient"
    """With "none", the study only evaluates the version in `start_from`."""
    start_from: str | None = Field(None, pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*:[1-9][0-9]*$")
    """MODEL:VERSION"""
    strategy: AnyStrategy = FedAvg()
    rounds: int = Field(10, ge=1, le=10_000)
    epochs: float = Field(1, gt=0, le=100)
    """For each round. Below 1, a round takes that share of a site's batches, and the next goes on from there."""
    batch: int = Field(32, ge=2, le=4096)
    optimiser: Literal["adam", "sgd"] = "adam"
    learning_rate: float = Field(1e-3, gt=0, le=100)
    momentum: float = Field(0.9, ge=0, lt=1)
    weight_decay: float = Field(0, ge=0)
    schedule: Literal["constant", "cosine", "plateau"] = "cosine"
    balance: Literal["weights", "oversample", "none"] = "weights"
    label_smoothing: float = Field(0, ge=0, lt=1)
    patience: int | None = Field(None, ge=1)
    """Stop after this many rounds with no better validation AUC, and keep the best round."""
    augmentation: Augmentation = Augmentation()
    views: int = Field(4, ge=1, le=32)
    """How many augmented views of each picture go through a frozen trunk."""
    ridge: float = Field(0.1, gt=0)
    """For the closed-form head, as a share of the features' mean variance."""


class Privacy(Document):
    """Differential privacy for each patient, over everything that the study releases."""

    epsilon: float = Field(gt=0, le=100)
    delta: float = Field(1e-5, gt=0, le=1e-2)
    clip: float = Field(1, gt=0)
    """The largest length of one patient's gradient."""


class OperatingPoint(Document):
    rule: Literal["youden", "f1", "accuracy", "sensitivity"] = "youden"
    sensitivity: float | None = Field(None, gt=0, le=1)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.rule == "sensitivity") != (self.sensitivity is not None):
            raise ValueError("`rule: sensitivity` and a `sensitivity` to reach go together")
        return self
