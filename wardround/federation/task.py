"""The one primitive that crosses sites: a task goes out, and named arrays come back added up.

A study sees only `Cohort`, and a site's computing sees only `Work`. Sockets, fixed point, masks, replay and dropouts
live between the two.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from wardround.arrays import Arrays


@dataclass(frozen=True)
class Slot:
    """One array of a sum. It travels as round(value * 2**scale), in integers `bits` wide."""

    shape: tuple[int, ...]
    bits: Literal[32, 64] = 64
    scale: int = 0


@dataclass(frozen=True)
class Task:
    step: str
    """Names this sum within its study, such as "train/3". A site answers a step once, and replays that answer."""
    kind: str
    slots: Mapping[str, Slot]
    settings: str = "{}"
    """A JSON document, typed by the task's kind."""
    inputs: Arrays = field(default_factory=dict)
    """What the sites need, such as weights. A file travels as an array of bytes."""
    round: bool = False
    """A training round may go on with a quorum, and its total is kept only until the next checkpoint."""
    sampled: bool = False
    """Only a sample of the sites takes this round, if the study samples sites."""
    alone: bool = False
    """Set on a site's copy of a task that came through `each`: the hub will see this site's answer on its own."""


@dataclass(frozen=True)
class Total:
    arrays: Arrays
    """Read-only. float32 for 32-bit slots, and float64 for 64-bit ones."""
    sites: tuple[str, ...]


@dataclass(frozen=True)
class Progress:
    """What a study is doing, for whoever watches it."""

    stage: str
    done: float
    """The share of the whole study's work that is finished."""
    scores: Mapping[str, float] = field(default_factory=dict)
    span: float = 0
    """The share of the whole study that the next step takes, so that the sites' progress within it can be shown."""


class Cohort(Protocol):
    """The sites of one study. After a crash the study runs again from its start, and what was finished is replayed."""

    @property
    def sites(self) -> Sequence[str]: ...

    async def sum(self, task: Task) -> Total:
        """The sum over the sites. A step that was already summed gives its stored total."""

    async def each(self, task: Task) -> Mapping[str, Arrays]:
        """Each site's own arrays, unmasked. Every site's policy must allow it."""

    async def save(self, checkpoint: Arrays) -> None:
        """Replace the study's checkpoint, atomically."""

    async def load(self) -> Arrays | None:
        """The last checkpoint."""

    def report(self, progress: Progress) -> None: ...


@dataclass(frozen=True)
class Contribution:
    arrays: Arrays
    state: Arrays | None = None
    """What the site keeps for later steps, stored together with this contribution. None keeps the state as it is."""


class Work(Protocol):
    """One site's side of one study. `compute` blocks, and calls `advance` with the share of the task that is done."""

    def compute(self, task: Task, state: Arrays, advance: Callable[[float], None]) -> Contribution: ...
