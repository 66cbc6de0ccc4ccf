"""Train in one exchange: ridge regression of the labels on the trunk's features, from summed second moments."""

import math

import numpy as np

from wardround.arrays import Array, Arrays
from wardround.evaluation.familiarity import projection, unit_length
from wardround.federation.privacy import noise_sigma
from wardround.federation.task import Cohort, Contribution, Task
from wardround.learning.blueprint import WEIGHTS
from wardround.study.holdings import Advance, Holdings
from wardround.study.plan import plan
from wardround.study.schema import Study
from wardround.study.steps.describe import Summary
from wardround.study.steps.step import Kind, Settings, add_up, statistic

LOG_LENGTH = 5
"""A private study's features are taken to be between exp(-5) and exp(5) long."""


class Head(Settings):
    patients: int


async def fit_head(study: Study, summary: Summary, start: Arrays, sites: Cohort) -> Arrays:
    findings = len(study.labels.findings)
    width = len(start[WEIGHTS]) // findings - 1
    settings = Head(intake=summary.intake, patients=summary.patients[0])
    basis = projection(width, settings.patients)
    fit = _fit_privately if study.privacy else _fit
    kernel, bias = await fit(study, summary, settings, basis, sites)
    return {**start, WEIGHTS: np.concatenate([kernel.ravel(), bias]).astype(np.float32)}


async def _fit(study: Study, _summary: Summary, settings: Head, basis: Array, sites: Cohort) -> tuple[Array, Array]:
    size, findings = basis.shape[1] + 1, len(study.labels.findings)
    total = await add_up(sites, "head", {"gram": statistic(size, size), "cross": statistic(size, findings)}, settings)
    gram, cross = (total[name] / total["gram"][-1, -1] for name in ("gram", "cross"))
    mean, prevalence = gram[-1, :-1], cross[-1]
    covariance, cross = gram[:-1, :-1] - np.outer(mean, mean), cross[:-1] - np.outer(mean, prevalence)
    ridge = study.training.ridge * np.trace(covariance) / len(mean) + 1e-12
    kernel = np.linalg.solve(covariance + ridge * np.eye(len(mean)), cross)
    # Dividing by the residual variance turns least squares into a linear discriminant, whose output is log odds.
    residual = np.maximum(prevalence * (1 - prevalence) - (kernel * cross).sum(axis=0), 0.01)
    scale = 1 / (residual.mean() if study.labels.exclusive else residual)
    return basis @ kernel * scale, (prevalence - 0.5 - mean @ kernel) * scale


async def _fit_privately(
    study: Study, summary: Summary, settings: Head, basis: Array, sites: Cohort
) -> tuple[Array, Array]:
    """Rows are cut to unit length, so the direction that they all share, which would use that up, goes first."""
    assert study.privacy
    size, findings, patients = basis.shape[1], len(study.labels.findings), settings.patients
    shared = np.zeros(size)
    if study.input.kind == "image":
        shared = unit_length((await add_up(sites, "head/mean", {"mean": statistic(size)}, settings))["mean"])
    prevalence = np.clip(summary.classes[0, -findings:] / patients, 0, 1)
    slots = {"gram": statistic(size, size), "cross": statistic(size, findings)}
    total = await add_up(sites, "head", slots, settings, {"shared": shared, "prevalence": prevalence})
    length = await add_up(sites, "head/length", {"length": statistic(1)}, settings, {"shared": shared})
    values, vectors = np.linalg.eigh((total["gram"] + total["gram"].T) / 2)
    sigma = noise_sigma(study.privacy.epsilon, study.privacy.delta, plan(study)["head"].share / len(slots))
    # The noise alone has eigenvalues up to this, so smaller ones say nothing.
    floor = sigma * math.sqrt(2 * size * len(sites.sites))
    values = np.where(values > floor, values, 0) + floor / 2 + study.training.ridge * patients / size
    kernel = vectors @ (vectors.T @ total["cross"] / values[:, None])
    kernel -= np.outer(shared, shared @ kernel)
    return basis @ kernel * 8 / math.exp(length["length"][0] / patients), np.zeros(findings)


def _answer(held: Holdings, task: Task, _state: Arrays, advance: Advance) -> Contribution:
    settings, study = Head.model_validate_json(task.settings), held.study
    views = study.training.views if held.augments else 1
    sums, basis = {name: np.zeros(slot.shape) for name, slot in task.slots.items()}, None
    for cases in held.chunks(held.parts["train"], advance):
        weights, truth = held.weights[cases] / views, held.truth[cases].astype(np.float64)
        for view in range(views):
            features = held.top_inputs(cases, settings.intake, view).astype(np.float64)
            basis = projection(features.shape[1], settings.patients) if basis is None else basis
            rows = features @ basis
            terms = _private_terms(task, rows, truth) if study.privacy else _terms(rows, truth)
            for name in sums:
                left, right = terms[name]
                sums[name] += ((left * weights[:, None]).T @ right).reshape(sums[name].shape)
    return Contribution(sums)


def _terms(rows: Array, truth: Array) -> dict[str, tuple[Array, Array]]:
    """Each sum is of the outer products of two rows."""
    rows = np.column_stack([rows, np.ones(len(rows))])
    return {"gram": (rows, rows), "cross": (rows, truth)}


def _private_terms(task: Task, rows: Array, truth: Array) -> dict[str, tuple[Array, Array]]:
    """Every factor is bounded here, whatever the hub sent."""
    ones, shared = np.ones((len(rows), 1)), task.inputs.get("shared", np.zeros(rows.shape[1]))
    rest = np.nan_to_num(rows - np.outer(rows @ shared, shared), posinf=0, neginf=0)
    length = np.clip(np.log(np.linalg.norm(rest, axis=1, keepdims=True) + 1e-12), -LOG_LENGTH, LOG_LENGTH)
    centred = truth - np.clip(np.nan_to_num(task.inputs.get("prevalence", 0.5)), 0, 1)
    unit = unit_length(rest)
    return {"mean": (unit, ones), "length": (length, ones), "gram": (unit, unit), "cross": (unit, centred)}


KIND = Kind(
    _answer, lambda study: {"mean": 1, "length": LOG_LENGTH, "gram": 1, "cross": math.sqrt(len(study.labels.findings))}
)
