"""Calibration and the choice of a threshold, from one finding's histogram."""

import numpy as np

from wardround.arrays import Array
from wardround.evaluation.decision import sigmoid
from wardround.evaluation.histograms import Bins, called_positive
from wardround.study.recipe import OperatingPoint

LEAST_SLOPE = 1e-3
"""Calibration never reverses a network's ranking, however badly that did on the validation cases."""


def platt(counts: Array, bins: Bins) -> tuple[float, float]:
    """The slope and intercept of Platt scaling (1999), whose softened targets keep a perfect split finite."""
    negatives, positives = counts = np.maximum(counts, 0)
    cases = counts.sum(axis=0)
    ill = positives * (positives.sum() + 1) / (positives.sum() + 2) + negatives / (negatives.sum() + 2)
    design = np.stack([bins.centres, np.ones(bins.count)], axis=1)

    def loss(fit: Array) -> float:
        return float(cases @ np.logaddexp(0, design @ fit) - ill @ (design @ fit))

    fit = base = np.array([LEAST_SLOPE, np.log((positives.sum() + 1) / (negatives.sum() + 1))])
    for _ in range(50):
        expected = sigmoid(design @ fit)
        curvature = design.T @ (design * (cases * expected * (1 - expected))[:, None]) + 1e-9 * np.eye(2)
        step = np.linalg.solve(curvature, design.T @ (ill - cases * expected))
        if np.abs(step).max() < 1e-8:
            break
        fit = min((fit + step / 2**halving for halving in range(12)), key=loss)
    slope, intercept = fit if fit[0] > LEAST_SLOPE else base
    return float(slope), float(intercept)


def threshold(counts: Array, bins: Bins, slope: float, intercept: float, point: OperatingPoint) -> float:
    """The calibrated probability from which the finding is positive.

    The peak of a count is flat, and where it falls is mostly chance. So the rules that maximise something take the
    threshold that is best for a calibrated model: the prevalence for Youden's index, a half for accuracy, and half the
    best F1 for F1 (Lipton et al., ECML 2014).
    """
    counts = np.maximum(counts, 0)
    negatives, positives = counts.sum(axis=1)
    false, true = called_positive(counts)
    if point.rule == "youden":
        return float((positives + 1) / (positives + negatives + 2))
    if point.rule == "accuracy" or not positives:
        return 0.5
    if point.rule == "f1":
        return float((true / (true + false + positives)).max())
    edge = np.flatnonzero(true >= (point.sensitivity or 0) * positives - 1e-9)[-1]
    return float(sigmoid(slope * bins.edges[edge] + intercept)) if edge else 0.0
