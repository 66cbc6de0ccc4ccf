"""How far an input is from the training data: a Mahalanobis distance (Lee et al., NeurIPS 2018) on pooled features."""

import numpy as np

from wardround.arrays import Array

PATIENTS_PER_DIMENSION = 5
"""Second moments over few patients reveal the span of their features, so the dimensions are kept well below them."""


def projection(features: int, patients: int) -> Array:
    """Orthonormal directions, (features, dimensions), that do not depend on the data."""
    dimensions = max(1, patients // PATIENTS_PER_DIMENSION)
    if dimensions >= features:
        return np.eye(features)
    # The hub and every site work this out apart, and only RandomState promises one stream across NumPy releases.
    return np.linalg.qr(np.random.RandomState(0).standard_normal((features, dimensions)))[0]


def unit_length(features: Array) -> Array:
    scaled: Array = features / np.maximum(np.linalg.norm(features, axis=-1, keepdims=True), 1e-12)
    return scaled


def whitening(covariance: Array, shrinkage: float = 0.01) -> Array:
    """The matrix that gives the training data unit variance. Shrinkage keeps rounding from looking unfamiliar."""
    variances, directions = np.linalg.eigh(covariance)
    variances = np.maximum(variances, 0)
    matrix: Array = directions / np.sqrt(variances + shrinkage * variances.mean() + 1e-12)
    return matrix


def distance(features: Array, centre: Array, whitening: Array) -> Array:
    """About 1 for a typical training case, however many dimensions there are."""
    whitened = (features - centre) @ whitening
    distances: Array = np.sqrt(np.mean(whitened * whitened, axis=-1))
    return distances
