"""Scores as histograms, which add over sites, and the curves that they give.

Probabilities saturate, so the bins are even in asinh(logit). Counts have the shape (findings, 2, bins), with each
finding's negative cases first.
"""

import math
from dataclasses import dataclass

import numpy as np

from wardround.arrays import Array
from wardround.evaluation.decision import softmax
from wardround.study.labels import Labels


@dataclass(frozen=True)
class Bins:
    count: int
    reach: float

    @property
    def edges(self) -> Array:
        edges: Array = np.sinh(np.linspace(-self.reach, self.reach, self.count + 1))
        return edges

    @property
    def centres(self) -> Array:
        centres: Array = np.sinh(np.linspace(-self.reach, self.reach, 2 * self.count + 1)[1::2])
        return centres

    def tally(self, logits: Array, truth: Array, weights: Array) -> Array:
        findings = logits.shape[1]
        index = np.searchsorted(self.edges[1:-1], np.nan_to_num(logits), side="right")
        index += self.count * (truth + 2 * np.arange(findings))
        counts = np.bincount(index.ravel(), np.repeat(weights, findings), findings * 2 * self.count)
        return counts.reshape(findings, 2, self.count)


FINE = Bins(2048, 4.5)
COARSE = Bins(20, 2.5)
"""Noise is added to every bin, so private histograms have few."""


def log_odds(logits: Array, labels: Labels) -> Array:
    """Each finding against all the rest."""
    return logit(softmax(logits.astype(np.float64))) if labels.exclusive else logits


def logit(probabilities: Array) -> Array:
    bounded = np.clip(probabilities, 1e-300, 1 - 1e-16)
    odds: Array = np.log(bounded) - np.log1p(-bounded)
    return odds


def called_positive(counts: Array) -> Array:
    """One finding's false and true positives, (2, bins + 1), with the threshold at each edge in turn."""
    return np.concatenate([counts[:, ::-1].cumsum(axis=1)[:, ::-1], np.zeros((2, 1))], axis=1)


def auc(counts: Array) -> float | None:
    """One finding's area under the ROC curve, if it has both positive and negative cases."""
    negatives, positives = counts.sum(axis=1)
    if min(negatives, positives) < 0.5:
        return None
    ahead = called_positive(counts)[1, 1:] + counts[1] / 2
    return float(np.clip(counts[0] @ ahead / (negatives * positives), 0, 1))


def mean_auc(counts: Array) -> float | None:
    areas = [area for finding in counts if (area := auc(finding)) is not None]
    return sum(areas) / len(areas) if areas else None


def auc_error(counts: Array) -> float | None:
    """The standard error of one finding's AUC (DeLong et al., Biometrics 1988)."""
    area, counts = auc(counts), np.maximum(counts, 0)
    negatives, positives = counts.sum(axis=1)
    if area is None or min(negatives, positives) < 2:
        return None
    above = (called_positive(counts)[:, 1:] + counts / 2) / [[negatives], [positives]]
    of_negatives = counts[0] @ (above[1] - area) ** 2 / (negatives - 1)
    of_positives = counts[1] @ (1 - above[0] - area) ** 2 / (positives - 1)
    return math.sqrt(of_negatives / negatives + of_positives / positives)
