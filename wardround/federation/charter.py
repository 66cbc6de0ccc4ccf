"""What the sites agree to, and what each step asks. Both travel as text, and are hashed exactly as they arrived."""

import hashlib
from typing import Literal

from pydantic import Field

from wardround.arrays import Arrays
from wardround.document import Document, Name
from wardround.federation.task import Slot, Task
from wardround.study.federation import MAX_SITES
from wardround.study.schema import Study

STUDY_ID = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,79}$"


def digest_of(text: str, within: bytes = b"") -> bytes:
    """A step's digest is taken within its charter's."""
    return hashlib.sha256(within + text.encode()).digest()


class Step(Document):
    """A task without its inputs, and who answers it. Masks derive from its digest, so all must be told the same."""

    name: str = Field(max_length=200)
    kind: str = Field(max_length=200)
    settings: str
    slots: dict[str, Slot]
    sites: tuple[Name, ...]
    round: bool
    sampled: bool
    alone: bool
    masked: bool
    needs: int
    """How many of `sites` are enough."""

    @property
    def may_drop(self) -> bool:
        return self.needs < len(self.sites)

    def task(self, inputs: Arrays) -> Task:
        return Task(self.name, self.kind, self.slots, self.settings, inputs, self.round, self.sampled, self.alone)


class Charter(Document):
    """One run of a study with its frozen cohort. An approval binds to this document's digest."""

    format: Literal[1] = 1
    id: str = Field(pattern=STUDY_ID)
    study: Study
    members: dict[Name, str] = Field(min_length=1, max_length=MAX_SITES)
    """Each site, and the fingerprint of its key."""
    salt: str = Field(pattern=r"^([0-9a-f]{2})+$")
    continues: str | None = None
    """The study from whose checkpoint this one starts."""

    def step(self, task: Task) -> Step:
        """Who answers a task, and how. Each site works this out too, so the hub cannot choose whose sum it sees."""
        federation, sites = self.study.federation, sorted(self.members)
        if task.round and task.sampled and federation.sample:
            drawn = sorted(sites, key=lambda site: digest_of(f"{self.study.seed} {task.step} {site}"))
            sites = sorted(drawn[: federation.sample])
        return Step(
            name=task.step,
            kind=task.kind,
            settings=task.settings,
            slots=dict(task.slots),
            sites=tuple(sites),
            round=task.round,
            sampled=task.sampled,
            alone=task.alone,
            masked=federation.masked and not task.alone,
            needs=min(len(sites), federation.quorum or len(sites)) if task.round else len(sites),
        )
