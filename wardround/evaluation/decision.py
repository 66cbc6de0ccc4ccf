"""From logits to probabilities, and from probabilities to findings."""

from collections.abc import Sequence

import numpy as np

from wardround.arrays import Array
from wardround.bundle.manifest import Calibration
from wardround.study.labels import Labels


def sigmoid(logits: Array) -> Array:
    result: Array = np.exp(-np.logaddexp(0, -logits))
    return result


def softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    result: Array = powers / powers.sum(axis=-1, keepdims=True)
    return result


def probabilities(logits: Array, calibration: Calibration, labels: Labels) -> Array:
    calibrated = logits * np.asarray(calibration.slope) + np.asarray(calibration.intercept)
    return softmax(calibrated) if labels.exclusive else sigmoid(calibrated)


def decide(probabilities: Array, thresholds: Sequence[float], labels: Labels) -> Array:
    """Which findings are positive. Of competing findings, that is the likeliest alone."""
    if labels.exclusive:
        positive: Array = np.arange(probabilities.shape[-1]) == probabilities.argmax(axis=-1)[..., None]
        return positive
    return probabilities >= np.asarray(thresholds)
