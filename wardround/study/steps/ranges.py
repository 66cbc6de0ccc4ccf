"""Quantise: sites count how large each activation gets, and the hub makes the int8 network from the sum."""

import asyncio

import numpy as np

from wardround.arrays import Arrays, as_array
from wardround.bundle.model import Network
from wardround.cores import compute_threads
from wardround.evaluation import magnitudes
from wardround.federation.task import Cohort, Contribution, Slot, Task
from wardround.intake.settings import Intake
from wardround.learning.graphs import exposing
from wardround.learning.quantise import activations, quantise
from wardround.study.holdings import Advance, Holdings
from wardround.study.steps.step import NETWORK, Kind, Settings, add_up

CASES = 48


async def to_int8(graph: bytes, intake: Intake, sites: Cohort) -> bytes | None:
    if not (names := await asyncio.to_thread(activations, graph)):
        return None
    slots = {"magnitudes": Slot((len(names), magnitudes.BINS))}
    total = await add_up(sites, "ranges", slots, Settings(intake=intake), {NETWORK: as_array(graph)})
    return await asyncio.to_thread(quantise, graph, names, total["magnitudes"])


def _answer(held: Holdings, task: Task, _state: Arrays, advance: Advance) -> Contribution:
    intake, graph = Settings.model_validate_json(task.settings).intake, task.inputs[NETWORK].tobytes()
    names, cases = activations(graph), held.parts["train"][:CASES]
    network = Network(exposing(graph, names), compute_threads())
    counts = np.zeros((len(names), magnitudes.BINS), np.int64)
    for index in range(len(cases)):
        outputs = network.run(held.tensors(cases[index : index + 1], intake, "validation" if index % 2 else "clean"))
        counts += [magnitudes.tally(outputs[name]) for name in names]
        advance((index + 1) / len(cases))
    return Contribution({"magnitudes": counts})


KIND = Kind(_answer)
