"""What a model tells apart."""

from typing import Self

from pydantic import Field, model_validator

from wardround.document import Document


class Labels(Document):
    """Of two classes, the second is the positive one. With `multi`, a case can have any number of them."""

    classes: tuple[str, ...] = Field(min_length=2, max_length=1000)
    multi: bool = False

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({name.casefold() for name in self.classes}) < len(self.classes):
            raise ValueError("each class must have its own name, whatever the letter case")
        return self

    @property
    def two_class(self) -> bool:
        return len(self.classes) == 2 and not self.multi

    @property
    def exclusive(self) -> bool:
        """Whether the findings compete, so that their probabilities add up to one."""
        return len(self.classes) > 2 and not self.multi

    @property
    def findings(self) -> tuple[str, ...]:
        """The network's outputs, in order."""
        return self.classes[1:] if self.two_class else self.classes
