"""Where a study stands, as its lead sees it. A site appears only by its name and one of a fixed set of reasons."""

from datetime import datetime
from typing import Literal

from wardround.document import Document

Fault = Literal[
    "version", "policy", "budget", "dataset", "labels", "columns", "patients", "keys", "range", "absent", "work"
]
Reason = Literal[
    Fault, "offline", "offered", "approval", "withdrawn", "downloading", "computing", "uploading", "unmasking"
]

REASONS: dict[Reason, str] = {
    "version": "runs a version of Wardround that cannot take this study",
    "policy": "its policy does not allow this",
    "budget": "its privacy budget does not cover this study",
    "dataset": "has no readable dataset of that name, or the dataset has changed",
    "labels": "its labels do not match the study's",
    "columns": "its columns do not match the study's",
    "patients": "has too few patients",
    "keys": "its keys, or its record of this study, do not match the study",
    "range": "computed a value that is not finite or is too large to sum; try a lower learning rate",
    "work": "could not compute its part; the site's own log says why",
    "offline": "not connected",
    "offered": "checking the study",
    "approval": "has not approved the study yet",
    "withdrawn": "has withdrawn",
    "absent": "sits this round out",
    "downloading": "downloading",
    "computing": "computing",
    "uploading": "uploading",
    "unmasking": "confirming who took part in the round",
}
_ORDINARY = ("offline", "offered", "approval", "downloading", "computing", "uploading", "unmasking", "absent")

DISK_FULL = "waiting for room on the hub's disk"
State = Literal["gathering", "running", "published", "finished", "failed", "cancelled"]


class Point(Document):
    """The scores that a study reported at one stage."""

    stage: str
    scores: dict[str, float]


class News(Document):
    """What sites are told of a study. `points` continues its history from position `first`."""

    state: State = "gathering"
    stage: str = ""
    done: float = 0
    first: int = 0
    points: tuple[Point, ...] = ()


class Status(Document):
    format: Literal[1] = 1
    id: str
    model: str
    submitted: datetime
    sites: tuple[str, ...]
    state: State = "gathering"
    stage: str = "waiting for the sites to join"
    done: float = 0
    step: str | None = None
    waiting: dict[str, Reason] = {}
    short_of_quorum: bool = False
    """The round's deadline has passed, and too few sites have answered."""
    scores: dict[str, float] = {}
    history: tuple[Point, ...] = ()
    left: tuple[str, ...] = ()
    """The sites that withdrew or were revoked."""
    checkpoint: bool = False
    """It ended early, and a new study can start from where it stopped."""
    version: int | None = None
    result: str | None = None
    """What a study that publishes nothing found, as JSON."""
    error: str | None = None

    @property
    def ended(self) -> bool:
        return self.state not in ("gathering", "running")

    @property
    def faults(self) -> dict[str, Reason]:
        """The sites at which somebody has to mend something."""
        return {site: reason for site, reason in self.waiting.items() if reason not in _ORDINARY}

    @property
    def stalled(self) -> bool:
        return self.short_of_quorum or self.stage == DISK_FULL or bool(self.faults)
