"""Prepare: the hub builds the network's first weights, and hands each site the frozen trunk."""

import asyncio
from dataclasses import dataclass

import numpy as np

from wardround.arrays import Arrays, as_array
from wardround.bundle import manifest
from wardround.bundle.archive import Bundle
from wardround.errors import StudyError
from wardround.federation.task import Cohort, Contribution, Slot, Task
from wardround.files import write_atomically
from wardround.intake.settings import Intake
from wardround.learning.blueprint import TRUNK, Blueprint
from wardround.learning.child import PARENT, PRETRAINED, in_child
from wardround.learning.pretrained import download_weights
from wardround.study.holdings import Advance, Holdings
from wardround.study.schema import Study
from wardround.study.shelf import Shelf
from wardround.study.steps.step import Kind, Settings, add_up


@dataclass(frozen=True)
class Origin:
    """The checkpoint that a network starts from, if it has one."""

    inputs: Arrays
    parent: Bundle | None = None


async def find_parent(study: Study, shelf: Shelf) -> Bundle | None:
    if not study.parent:
        return None
    if (parent := await shelf.bundle(*study.parent)) is None:
        raise StudyError(f"the registry has no {study.training.start_from} to start from")
    if parent.manifest.labels != study.labels:
        raise StudyError(f"{study.training.start_from} has other labels: {', '.join(parent.manifest.labels.classes)}")
    if not same_rows(parent.manifest.intake, study.input):
        raise StudyError(f"{study.training.start_from} takes another kind of input, or other columns")
    return parent


def same_rows(first: Intake, second: Intake) -> bool:
    """Whether cases read for one intake can be given to a model that has the other."""
    if first.kind == "table" and second.kind == "table":
        return [(c.name, c.categories) for c in first.columns] == [(c.name, c.categories) for c in second.columns]
    return first.kind == second.kind


async def find_origin(study: Study, shelf: Shelf) -> Origin:
    if parent := await find_parent(study, shelf):
        if manifest.WEIGHTS not in parent.files:
            raise StudyError(f"{study.training.start_from} was imported, and has no weights that a study can train")
        return Origin({PARENT: as_array(parent.files[manifest.WEIGHTS])}, parent)
    if not (name := Blueprint.of(study).model.pretrained):
        return Origin({})
    if (weights := await shelf.weights(name)) is None:
        weights = await asyncio.to_thread(download_weights, name)
        await shelf.add_weights(name, weights)
    return Origin({PRETRAINED: as_array(weights)})


async def prepare(study: Study, origin: Origin, sites: Cohort) -> Arrays:
    """The top's first weights."""
    start = await in_child("start", Blueprint.of(study).model_dump_json(), origin.inputs)
    if TRUNK in start:
        await add_up(sites, "prepare", {"ready": Slot((1,))}, Settings(intake=study.input), {TRUNK: start.pop(TRUNK)})
    return start


def _answer(held: Holdings, task: Task, _state: Arrays, _advance: Advance) -> Contribution:
    held.folder.mkdir(parents=True, exist_ok=True)
    write_atomically(held.folder / TRUNK, task.inputs[TRUNK].tobytes())
    return Contribution({"ready": np.ones(1)})


KIND = Kind(_answer, lambda _: {"ready": 0})
