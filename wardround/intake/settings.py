"""What a model takes as input. A study states it, and the bundle carries it to serving."""

from typing import Annotated, Literal

from pydantic import Field

from wardround.document import Document

Side = Annotated[int, Field(ge=8, le=2048)]


class Scaling(Document):
    """(pixel / divide - mean) / std, with one value or one for each channel."""

    divide: float = Field(255, gt=0)
    mean: tuple[float, ...] = (0,)
    std: tuple[Annotated[float, Field(gt=0)], ...] = (1,)


class ImageIntake(Document):
    kind: Literal["image"] = "image"
    version: Literal[1] = 1
    size: Side | tuple[Side, Side]
    channels: Literal[1, 3] = 1
    normalise: Literal["per-image"] | Scaling = "per-image"
    layout: Literal["NHWC", "NCHW"] = "NHWC"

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


class TableIntake(Document):
    kind: Literal["table"] = "table"
    version: Literal[1] = 1
    columns: tuple[Column, ...] = Field(min_length=1)


Intake = Annotated[ImageIntake | TableIntake, Field(discriminator="kind")]


class Population(Document):
    """Whom a model is meant for. An empty field rules nobody out."""

    description: str = ""
    modalities: tuple[str, ...] = ()
    body_parts: tuple[str, ...] = ()
    min_age: float | None = None
    max_age: float | None = None
