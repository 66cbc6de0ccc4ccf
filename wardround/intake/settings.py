"""What a model takes as input. A study states it, and the bundle carries it to serving."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from wardround.document import Document
from wardround.intake.cells import fold_name

Side = Annotated[int, Field(ge=8, le=2048)]
Subject = Literal["bright", "dark"]


class Scaling(Document):
    """(pixel / divide - mean) / std, with one value or one for each channel."""

    divide: float = Field(255, gt=0)
    mean: tuple[float, ...] = (0,)
    std: tuple[Annotated[float, Field(gt=0)], ...] = (1,)
    order: Literal["rgb", "bgr"] = "rgb"
    """Of the channels, as the network takes them and as `mean` and `std` list them."""


class ImageIntake(Document):
    kind: Literal["image"] = "image"
    version: Literal[1] = 1
    size: Side | tuple[Side, Side]
    channels: Literal[1, 3] = 1
    normalise: Literal["per-image"] | Scaling = "per-image"
    crop: Subject | None = None
    """Crop to the outline of the subject, which is brighter or darker than its background."""
    layout: Literal["NHWC", "NCHW"] = "NHWC"

    @model_validator(mode="after")
    def _scales_each_channel(self) -> Self:
        if self.normalise != "per-image" and {len(self.normalise.mean), len(self.normalise.std)} - {1, self.channels}:
            raise ValueError(f"mean and std take one value, or one for each channel ({self.channels})")
        return self

    @property
    def shape(self) -> tuple[int, int, int]:
        """Height, width and channels."""
        height, width = (self.size, self.size) if isinstance(self.size, int) else self.size
        return height, width, self.channels


class Column(Document):
    """A number, or a category when `categories` is given. A study learns `mean` and `std` from the sites."""

    name: str
    categories: tuple[str, ...] | None = None
    unit: str | None = None
    missing: tuple[str, ...] = ()
    mean: float = 0
    std: float = Field(1, gt=0)
    low: float | None = None
    high: float | None = None
    """A number outside these is unfamiliar. A study learns those that it does not state."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.categories is not None and not 0 < len(self.categories) == len(set(self.categories)):
            raise ValueError("categories must list each category once")
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError("low must not be above high")
        return self


class TableIntake(Document):
    kind: Literal["table"] = "table"
    version: Literal[1] = 1
    columns: tuple[Column, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({fold_name(column.name) for column in self.columns}) < len(self.columns):
            raise ValueError("each column must have its own name, whatever the letter case")
        return self


Intake = Annotated[ImageIntake | TableIntake, Field(discriminator="kind")]


class Population(Document):
    """Whom a model is meant for. An empty field rules nobody out."""

    description: str = ""
    modalities: tuple[str, ...] = ()
    body_parts: tuple[str, ...] = ()
    min_age: float | None = None
    max_age: float | None = None
    """In completed years, so 5 takes in a child of five and a half."""
    sex: Literal["female", "male"] | None = None
