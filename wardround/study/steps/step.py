"""What the steps share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from wardround.arrays import Arrays
from wardround.document import Document
from wardround.evaluation.histograms import COARSE, FINE, Bins
from wardround.federation.task import Cohort, Contribution, Slot, Task
from wardround.intake.settings import Intake
from wardround.study.holdings import Advance, Holdings
from wardround.study.schema import Study

NETWORK = "network"


class Settings(Document):
    """The study's intake, with what was learnt about a table's columns."""

    intake: Intake


@dataclass(frozen=True)
class Kind:
    """A site's side of one kind of task."""

    answer: Callable[[Holdings, Task, Arrays, Advance], Contribution]
    sensitivity: Callable[[Study], Mapping[str, float]] = lambda _: {}
    """How far one patient can move each array, as a Euclidean length. Under privacy no other array leaves."""


def statistic(*shape: int) -> Slot:
    return Slot(shape, bits=64, scale=24)


def score_bins(study: Study) -> Bins:
    return COARSE if study.privacy else FINE


def histogram_slot(study: Study, *leading: int) -> Slot:
    return statistic(*leading, len(study.labels.findings), 2, score_bins(study).count)


async def add_up(
    sites: Cohort, step: str, slots: Mapping[str, Slot], settings: Document, inputs: Arrays | None = None
) -> Arrays:
    """One sum over every site. A step's kind is the first part of its name."""
    task = Task(step, step.partition("/")[0], slots, settings.model_dump_json(), inputs or {})
    return (await sites.sum(task)).arrays
