"""The part of a study that says how its sites work together."""

from typing import Self

from pydantic import Field, model_validator

from wardround.document import Document, Name

MAX_SITES = 200


class Federation(Document):
    sites: tuple[Name, ...] = Field((), max_length=MAX_SITES)
    """The members that take part. Empty means all of them, as they are when the study is submitted."""
    masked: bool = True
    quorum: int | None = Field(None, ge=1)
    """A round may close with this many sites once its deadline has passed. Without it, a round waits for them all."""
    deadline: float = Field(600, gt=0)
    """Seconds for which a round waits for every site before the quorum is enough."""
    sample: int | None = Field(None, ge=1)
    """How many sites are drawn for each training round."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(set(self.sites)) < len(self.sites):
            raise ValueError("a site is named twice")
        if self.quorum and self.sample and self.quorum > self.sample:
            raise ValueError(f"a quorum of {self.quorum} cannot be met by a sample of {self.sample} sites")
        return self

    def fewest(self, members: int) -> int:
        """The smallest number of sites that any sum of the study may cover."""
        return min(members, self.quorum or members, self.sample or members)
