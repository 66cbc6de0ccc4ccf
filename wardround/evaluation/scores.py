"""A model's figures, from counts that add over sites."""

import math

import numpy as np

from wardround.arrays import Array, Arrays
from wardround.bundle.manifest import Scores
from wardround.evaluation.histograms import auc_error, mean_auc
from wardround.study.labels import Labels

NEGATIVE, POSITIVE, ABSTAINED = range(3)
Z = 1.96


def tally_outcomes(truth: Array, positive: Array, abstained: Array, weights: Array) -> Array:
    """(findings, truth, outcome)"""
    findings = truth.shape[1]
    index = np.where(abstained[:, None], ABSTAINED, positive) + 3 * (truth + 2 * np.arange(findings))
    return np.bincount(index.ravel(), np.repeat(weights, findings), findings * 6).reshape(findings, 2, 3)


def scores(arrays: Arrays, labels: Labels) -> Scores | None:
    """From "outcomes" and, for the AUC, the "histogram" of the cases that were answered. None if there is no case."""
    outcomes = np.maximum(arrays["outcomes"], 0)
    cases = outcomes.sum() / len(outcomes)
    if cases < 0.5:
        return None
    well, ill = outcomes.sum(axis=2).T
    true_negatives, true_positives = outcomes[:, 0, NEGATIVE], outcomes[:, 1, POSITIVE]
    right = true_positives.sum() if labels.exclusive else (true_positives + true_negatives).mean()
    accuracy, area, error = min(right / cases, 1), None, None
    if "histogram" in arrays:
        area = mean_auc(arrays["histogram"])
        errors = [error for counts in arrays["histogram"] if (error := auc_error(counts)) is not None]
        error = math.hypot(*errors) / len(errors) if errors else None
    return Scores(
        n=round(cases),
        abstained=round(outcomes[..., ABSTAINED].sum() / len(outcomes)),
        accuracy=accuracy,
        auc=area,
        sensitivity=_mean_ratio(true_positives, ill),
        specificity=_mean_ratio(true_negatives, well),
        f1=_mean_ratio(2 * true_positives, ill + outcomes[..., POSITIVE].sum(axis=1)),
        accuracy_interval=wilson(accuracy, cases),
        auc_interval=None if area is None or error is None else (max(area - Z * error, 0), min(area + Z * error, 1)),
        sensitivity_interval=_interval(true_positives, ill),
        specificity_interval=_interval(true_negatives, well),
    )


def wilson(share: float, cases: float) -> tuple[float, float]:
    centre, half = share + Z * Z / (2 * cases), Z * math.sqrt(share * (1 - share) / cases + (Z / (2 * cases)) ** 2)
    return max(centre - half, 0) / (1 + Z * Z / cases), min((centre + half) / (1 + Z * Z / cases), 1)


def _interval(parts: Array, wholes: Array) -> tuple[float, float] | None:
    return wilson(parts[0] / wholes[0], wholes[0]) if len(wholes) == 1 and wholes[0] >= 0.5 else None


def _mean_ratio(parts: Array, wholes: Array) -> float | None:
    known = wholes >= 0.5
    return float((parts[known] / wholes[known]).mean()) if known.any() else None
