"""Learn what is familiar: where the training pictures' features lie, and how far validation pictures stray."""

import asyncio
from dataclasses import dataclass

import numpy as np

from wardround.arrays import Array, Arrays, as_array
from wardround.bundle.manifest import FEATURES, Familiarity
from wardround.bundle.model import CENTRE, WHITENING, Network
from wardround.evaluation.familiarity import distance, projection, unit_length, whitening
from wardround.federation.task import Cohort, Contribution, Task
from wardround.intake.settings import Intake
from wardround.learning.blueprint import Blueprint
from wardround.study.holdings import Advance, Holdings, View
from wardround.study.probes import answers, strangers
from wardround.study.schema import Study
from wardround.study.steps.describe import Summary
from wardround.study.steps.step import NETWORK, Kind, Settings, add_up, statistic

EDGES, PRIVATE_EDGES = 2 ** np.linspace(-8, 8, 1025), np.linspace(0, 1.25, 26)
MARGIN = 1.1


class Spread(Settings):
    patients: int


@dataclass(frozen=True)
class Guard:
    familiarity: Familiarity
    arrays: Arrays


async def learn_guard(study: Study, summary: Summary, graph: bytes, sites: Cohort) -> Guard | None:
    """Some networks tell strangers apart by raw features and others at unit length, so both are tried on the probes."""
    if (probed := await asyncio.to_thread(_probed, graph, summary.intake)) is None:
        return None
    settings, inputs = Spread(intake=summary.intake, patients=summary.patients[0]), {NETWORK: as_array(graph)}
    scalings, edges = _scalings(study), PRIVATE_EDGES if study.privacy else EDGES
    centres, matrices = await _moments(study, settings, inputs, probed.shape[1], sites)
    slots = {"distances": statistic(len(scalings), len(_views(study)), len(edges) - 1)}
    total = await add_up(sites, "distances", slots, settings, {**inputs, CENTRE: centres, WHITENING: matrices})
    guards = []
    for unit, centre, matrix, counts in zip(scalings, centres, matrices, total["distances"], strict=True):
        limit = _limit(study, counts, edges)
        caught = distance(unit_length(probed) if unit else probed, centre, matrix) > limit
        familiarity = Familiarity(limit=limit, unit_length=unit, probes_caught=caught.mean())
        guards.append(Guard(familiarity, {CENTRE: centre, WHITENING: matrix}))
    return max(guards, key=lambda guard: guard.familiarity.probes_caught)


def _probed(graph: bytes, intake: Intake) -> Array | None:
    """The features of pictures that are not medical, if the network gives any."""
    if intake.kind != "image" or FEATURES not in (network := Network(graph)).outputs:
        return None
    return answers(network, strangers(intake), FEATURES)


def _scalings(study: Study) -> tuple[bool, ...]:
    return (True,) if study.privacy else (False, True)


def _views(study: Study) -> tuple[View, ...]:
    return ("validation",) if study.privacy else ("validation", "clean")


async def _moments(study: Study, settings: Spread, inputs: Arrays, width: int, sites: Cohort) -> tuple[Array, Array]:
    """A centre and a whitening matrix for each scaling."""
    if study.privacy:  # A covariance would drown in the noise, so this is the plain distance from the mean.
        mean = (await add_up(sites, "moments", {"mean": statistic(width)}, settings, inputs))["mean"]
        return np.array([mean / settings.patients], np.float32), np.eye(width, dtype=np.float32)[None] * width**0.5
    basis = projection(width, settings.patients)
    size = basis.shape[1] + 1
    grams = (await add_up(sites, "moments", {"gram": statistic(2, size, size)}, settings, inputs))["gram"]
    grams = grams / grams[0, -1, -1]
    means = grams[:, -1, :-1]
    matrices = [
        basis @ whitening(gram[:-1, :-1] - np.outer(mean, mean)) for gram, mean in zip(grams, means, strict=True)
    ]
    return (means @ basis.T).astype(np.float32), np.array(matrices, np.float32)


def _limit(study: Study, counts: Array, edges: Array) -> float:
    """Beyond nearly every clean validation picture, and beyond nine in ten of the changed ones."""

    def quantile(view: Array, share: float) -> float:
        return float(edges[1 + np.argmax(view.cumsum() >= share * view.sum())])

    if study.privacy:  # The noise hides the tail, so the limit is set well beyond the body.
        return 1.45 * quantile(counts[0], 0.75)
    return max(quantile(counts[0], 0.9), MARGIN * quantile(counts[1], 0.995))


def _sum_moments(held: Holdings, task: Task, _state: Arrays, advance: Advance) -> Contribution:
    settings = Spread.model_validate_json(task.settings)
    # Earlier features are more moved by exposure and sharpness, so their spread is taken from changed pictures.
    view: View = "validation" if held.study.model and Blueprint.of(held.study).reshaped else "clean"
    features = held.outputs(task.inputs[NETWORK], "train", settings.intake, view, advance)[1].astype(np.float64)
    if held.study.privacy:
        return Contribution({"mean": held.weights[held.parts["train"]] @ unit_length(features)})
    basis = projection(features.shape[1], settings.patients)
    both = (np.column_stack([rows @ basis, np.ones(len(rows))]) for rows in (features, unit_length(features)))
    return Contribution({"gram": np.stack([rows.T @ rows for rows in both])})


def _count_distances(held: Holdings, task: Task, _state: Arrays, advance: Advance) -> Contribution:
    study, intake = held.study, Spread.model_validate_json(task.settings).intake
    edges, weights = PRIVATE_EDGES if study.privacy else EDGES, held.weights[held.parts["val"]]
    views = [held.outputs(task.inputs[NETWORK], "val", intake, view, advance)[1] for view in _views(study)]

    def tally(features: Array, unit: bool, centre: Array, matrix: Array) -> Array:
        distances = distance(unit_length(features) if unit else features, centre, matrix)
        return np.bincount(np.searchsorted(edges[1:-1], distances), weights, len(edges) - 1)

    guards = zip(_scalings(study), task.inputs[CENTRE], task.inputs[WHITENING], strict=True)
    return Contribution({"distances": np.array([[tally(view, *guard) for view in views] for guard in guards])})


MOMENTS = Kind(_sum_moments, lambda _: {"mean": 1})
DISTANCES = Kind(_count_distances, lambda _: {"distances": 1})
