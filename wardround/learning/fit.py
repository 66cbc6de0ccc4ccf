"""Trains a top at a site. Its step is traced once for the whole study, since calling Keras's `fit` each round leaks."""

import gc
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from wardround.arrays import Array, Arrays, Tensor
from wardround.learning.blueprint import WEIGHTS, Blueprint
from wardround.learning.network import Built, flatten, unflatten
from wardround.learning.runtime import keras, tf
from wardround.study.recipe import Training


class Batch(NamedTuple):
    inputs: Tensor
    targets: Tensor
    weights: Tensor
    """For each case and finding."""
    rate: float


class Fitted(NamedTuple):
    arrays: Arrays
    loss: float
    gradient: Array | None
    """The mean over the round's steps, for a strategy that corrects drift."""


class Fitter:
    """It keeps nothing from one call to the next, so the sites of one process share it."""

    def __init__(self, blueprint: Blueprint, training: Training) -> None:
        self._built, self._training, self._labels = Built(blueprint), training, blueprint.labels
        self._top = top = self._built.top
        self._weights = top.trainable_weights
        shared = {"learning_rate": training.learning_rate, "weight_decay": training.weight_decay or None}
        adam = training.optimiser == "adam"
        self._optimiser = (
            keras.optimizers.Adam(**shared) if adam else keras.optimizers.SGD(momentum=training.momentum, **shared)
        )
        self._optimiser.build(self._weights)

        def copies(needed: object) -> list[Any]:
            return [tf.Variable(tf.zeros_like(weight)) for weight in self._weights] if needed else []

        self._anchor = copies(training.strategy.pull)
        self._shift, self._gradients = (
            copies(training.strategy.corrects_drift),
            copies(training.strategy.corrects_drift),
        )
        inputs = tf.TensorSpec((None, *top.input_shape[1:]))
        findings = tf.TensorSpec((None, len(self._labels.findings)))
        self._step = tf.function(self._trace_step, [inputs, findings, findings, tf.TensorSpec(())], autograph=False)
        self._logits = tf.function(lambda x: top(x, training=False), [inputs], autograph=False)
        self._clipped = tf.function(
            self._trace_clipped, [inputs, findings, tf.TensorSpec((None,)), tf.TensorSpec(())], autograph=False
        )

    def logits(self, start: Arrays, batches: Iterable[Tensor]) -> Array:
        self._built.set_flat(start)
        none = np.zeros((0, len(self._labels.findings)), np.float32)
        return np.concatenate([none, *(self._logits(inputs).numpy() for inputs in batches)])

    def fit(self, start: Arrays, batches: Iterable[Batch], seed: int, shift: Array | None) -> Fitted:
        """`shift` is added to every gradient."""
        self._built.set_flat(start)
        for variable in (*self._optimiser.variables, *self._gradients):
            variable.assign(tf.zeros_like(variable))
        for variables, vector in ((self._anchor, start[WEIGHTS]), (self._shift, shift)):
            if variables and vector is not None:
                for variable, value in zip(variables, unflatten(vector, variables), strict=True):
                    variable.assign(value)
        for index, layer in enumerate(self._top.layers):
            if isinstance(layer, keras.layers.Dropout):
                layer.seed_generator.state.assign([seed + index, 0])
        losses = [float(self._step(*batch)) for batch in batches]
        gradient = flatten(self._gradients) / max(len(losses), 1) if self._gradients else None
        return Fitted(self._built.flat(), sum(losses) / max(len(losses), 1), gradient)

    def clipped_gradient(self, start: Arrays, batches: Iterable[tuple[Tensor, Tensor, Tensor]], clip: float) -> Array:
        """The weighted sum of each case's gradient, each cut to the length `clip`. Batch norm stays as it is."""
        self._built.set_flat(start)
        total = np.zeros(len(start[WEIGHTS]))
        for batch in batches:
            total += self._clipped(*batch, clip).numpy()
        return total

    def _losses(self, logits: Any, targets: Any) -> Any:
        """For each case and finding."""
        smoothing, findings = self._training.label_smoothing, len(self._labels.findings)
        if self._labels.exclusive:
            smooth = targets * (1 - smoothing) + smoothing / findings
            return -smooth * tf.nn.log_softmax(logits) * findings
        return tf.nn.sigmoid_cross_entropy_with_logits(targets * (1 - smoothing) + smoothing / 2, logits)

    def _trace_step(self, inputs: Any, targets: Any, weights: Any, rate: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(weights * self._losses(self._top(inputs, training=True), targets))
        gradients = tape.gradient(loss, self._weights)
        if self._shift:
            for total, gradient in zip(self._gradients, gradients, strict=True):
                total.assign_add(gradient)
            gradients = [gradient + shift for gradient, shift in zip(gradients, self._shift, strict=True)]
        if pull := self._training.strategy.pull:
            gradients = [g + pull * (w - a) for g, w, a in zip(gradients, self._weights, self._anchor, strict=True)]
        self._optimiser.learning_rate.assign(rate)
        self._optimiser.apply(gradients, self._weights)
        return loss

    def _trace_clipped(self, inputs: Any, targets: Any, weights: Any, clip: Any) -> Any:
        def gradient(case: tuple[Any, Any]) -> Any:
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(self._losses(self._top(case[0][None], training=False), case[1][None]))
            return tf.concat([tf.reshape(part, [-1]) for part in tape.gradient(loss, self._weights)], 0)

        gradients = tf.vectorized_map(gradient, (inputs, targets), warn=False)
        gradients = tf.where(tf.math.is_finite(gradients), gradients, 0)
        return tf.linalg.matvec(tf.clip_by_norm(gradients, clip, axes=1), weights, transpose_a=True)


@lru_cache(maxsize=2)
def fitter(blueprint: Blueprint, training: Training) -> Fitter:
    # An earlier study's weights lie in reference cycles, and Python seldom looks at objects that old by itself.
    gc.collect()
    return Fitter(blueprint, training)
