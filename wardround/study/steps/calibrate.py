"""Calibrate: from validation scores, the probabilities, the thresholds, and whether int8 may serve."""

import math
from dataclasses import dataclass

import numpy as np

from wardround.arrays import Array, Arrays, as_array
from wardround.bundle.manifest import Calibration
from wardround.evaluation.calibration import platt, threshold
from wardround.evaluation.decision import decide, probabilities, softmax
from wardround.evaluation.histograms import log_odds, mean_auc
from wardround.federation.task import Cohort, Contribution, Task
from wardround.study.holdings import Advance, Holdings
from wardround.study.schema import Study
from wardround.study.steps.describe import Summary
from wardround.study.steps.step import NETWORK, Kind, Settings, add_up, histogram_slot, score_bins, statistic

LEAST_AGREEMENT, MOST_AUC_CHANGE = 0.99, 0.005
WORST_LOSS = 12


class Scoring(Settings):
    candidates: tuple[Calibration, ...] = ()
    """Competing findings cannot be calibrated one by one, so sites sum the loss under each of these."""
    thresholds: tuple[float, ...] = ()


@dataclass(frozen=True)
class Calibrated:
    calibration: Calibration
    thresholds: tuple[float, ...]
    auc: float | None


@dataclass(frozen=True)
class Agreement:
    decisions: float
    auc_change: float

    @property
    def enough(self) -> bool:
        return self.decisions >= LEAST_AGREEMENT and abs(self.auc_change) <= MOST_AUC_CHANGE


async def calibrate(study: Study, summary: Summary, graph: bytes, sites: Cohort) -> Calibrated:
    bins, findings = score_bins(study), len(study.labels.findings)
    candidates = _candidates(summary.classes[0]) if study.labels.exclusive and not study.privacy else ()
    slots = {"histogram": histogram_slot(study)} | ({"losses": statistic(len(candidates))} if candidates else {})
    settings = Scoring(intake=summary.intake, candidates=candidates)
    total = await add_up(sites, "scores/fp32", slots, settings, {NETWORK: as_array(graph)})
    area = mean_auc(total["histogram"])
    if study.labels.exclusive:
        best = candidates[total["losses"].argmin()] if candidates else unchanged(findings)
        return Calibrated(best, (1 / findings,) * findings, area)
    fits = [platt(counts, bins) for counts in total["histogram"]]
    cuts = (threshold(c, bins, *fit, study.operating_point) for c, fit in zip(total["histogram"], fits, strict=True))
    slope, intercept = zip(*fits, strict=True)
    return Calibrated(Calibration(slope=slope, intercept=intercept), tuple(cuts), area)


def unchanged(findings: int) -> Calibration:
    return Calibration(slope=(1,) * findings, intercept=(0,) * findings)


async def compare_int8(
    study: Study, summary: Summary, fp32: bytes, int8: bytes, chosen: Calibrated, sites: Cohort
) -> Agreement:
    settings = Scoring(intake=summary.intake, candidates=(chosen.calibration,), thresholds=chosen.thresholds)
    slots = {"histogram": histogram_slot(study), "agreement": statistic(2)}
    total = await add_up(sites, "scores/int8", slots, settings, {NETWORK: as_array(int8), "other": as_array(fp32)})
    same, decisions = total["agreement"]
    return Agreement(same / decisions, (mean_auc(total["histogram"]) or 0) - (chosen.auc or 0))


def _candidates(classes: Array) -> tuple[Calibration, ...]:
    """Temperatures, each with none, half or all of the class frequencies that balanced training took out."""
    prior = np.log((classes + 1) / (classes + 1).sum())
    grid = ((slope, part) for slope in 2 ** np.linspace(-3, 3, 25) for part in (0, 0.5, 1))
    return tuple(Calibration(slope=(slope,) * len(prior), intercept=tuple(part * prior)) for slope, part in grid)


def _answer(held: Holdings, task: Task, _state: Arrays, advance: Advance) -> Contribution:
    settings, labels, cases = Scoring.model_validate_json(task.settings), held.study.labels, held.parts["val"]
    logits, _ = held.outputs(task.inputs[NETWORK], "val", settings.intake, "validation", advance)
    truth = held.truth[cases]
    arrays = {"histogram": score_bins(held.study).tally(log_odds(logits, labels), truth, held.weights[cases])}
    if "losses" in task.slots:
        likelihoods = (softmax(logits * np.array(c.slope) + c.intercept)[truth] for c in settings.candidates)
        arrays["losses"] = np.array([-np.log(p + math.exp(-WORST_LOSS)).sum() for p in likelihoods])
    if "agreement" in task.slots:
        other, _ = held.outputs(task.inputs["other"], "val", settings.intake, "validation", advance)
        first, second = (
            decide(probabilities(scores, settings.candidates[0], labels), settings.thresholds, labels)
            for scores in (logits, other)
        )
        same = (first == second).all(axis=1) if labels.exclusive else first == second
        arrays["agreement"] = np.array([same.sum(), same.size])
    return Contribution(arrays)


KIND = Kind(_answer, lambda study: {"histogram": math.sqrt(len(study.labels.findings))})
