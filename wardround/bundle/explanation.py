"""What spoke for a case's most probable finding: where in an image, or which columns of a row."""

from typing import Any

import numpy as np

from wardround.arrays import Array, Tensor
from wardround.bundle.model import Model, Prediction
from wardround.intake.row import encode, owners
from wardround.intake.settings import TableIntake


def explain(model: Model, tensor: Tensor, seen: Prediction, case: int) -> dict[str, Any]:
    """`tensor` is row `case` of the batch that gave `seen`."""
    manifest = model.manifest
    finding = int(seen.probabilities[case].argmax())
    explanation: dict[str, Any] = {"label": manifest.labels.findings[finding]}
    if isinstance(manifest.intake, TableIntake):
        shares = contributions(model, manifest.intake, tensor, finding).round(4).tolist()
        explanation["contributions"] = dict(zip((c.name for c in manifest.intake.columns), shares, strict=True))
    elif seen.maps is not None:
        evidence = seen.maps[case, ..., finding] * manifest.calibration.slope[finding]
        explanation["heat_map"] = heat_map(evidence, seen.probabilities[case, finding]).round(3).tolist()
    return explanation


def heat_map(evidence: Array, probability: float) -> Array:
    """A class-activation map (Zhou et al., CVPR 2016). Its peak is the probability, so a clear picture stays dark."""
    supporting = np.maximum(evidence.astype(np.float64), 0)
    scaled: Array = supporting * (probability / max(float(supporting.max()), 1e-12))
    return scaled


def contributions(model: Model, intake: TableIntake, row: Tensor, finding: int) -> Array:
    """Shapley values by sampled orders of the columns (Strumbelj and Kononenko, 2014).

    They add up to the row's log-odds less the average case's, and are exact for a linear model.
    """
    count = len(intake.columns)
    generator = np.random.default_rng(0)
    ranks = [generator.permutation(count) for _ in range(min(16, max(1, 1024 // count)))]
    ranks += [count - 1 - rank for rank in ranks]
    average, owner = _average_case(intake), list(owners(intake))
    total = np.zeros(count)
    for rank in ranks:
        known = rank[owner] < np.arange(count + 1)[:, None]
        probability = model.predict(np.where(known, row, average)).probabilities[:, finding].clip(1e-15, 1 - 1e-15)
        total += np.diff(np.log(probability) - np.log1p(-probability))[rank]
    return total / len(ranks)


def _average_case(intake: TableIntake) -> Tensor:
    """Each number at its mean, and each category equally likely."""
    sizes = np.array([len(column.categories or ()) for column in intake.columns])
    steps = np.arange(max(1, sizes.max()))[:, None]
    means = [column.mean for column in intake.columns]
    encoded = encode(np.where(sizes, np.minimum(steps, sizes - 1), means), intake)
    weights = (steps < np.maximum(sizes, 1))[:, list(owners(intake))]
    average: Tensor = np.average(encoded, axis=0, weights=weights).astype(np.float32)
    return average
