"""The layers that the networks share, padded as PyTorch pads them so that pretrained weights give the same answers."""

from collections.abc import Iterator
from typing import Any

from wardround.learning.runtime import keras

Flow = Any
"""A symbolic Keras tensor."""
Stages = Iterator[Flow]


def convolve(
    x: Flow,
    name: str,
    filters: int | None,
    kernel: int | tuple[int, int] = 1,
    stride: int = 1,
    *,
    pad: bool = True,
    bias: bool = False,
) -> Flow:
    """With no `filters`, it is depthwise."""
    if pad and stride > 1 and isinstance(kernel, int) and kernel > 1:
        x = keras.layers.ZeroPadding2D(kernel // 2)(x)
    shared = {"strides": stride, "padding": "same" if pad and stride == 1 else "valid", "use_bias": bias, "name": name}
    if filters is None:
        return keras.layers.DepthwiseConv2D(kernel, **shared)(x)
    return keras.layers.Conv2D(filters, kernel, kernel_initializer="he_normal", **shared)(x)


def normalise(x: Flow, name: str, activation: str | None = "relu", epsilon: float = 1e-5) -> Flow:
    x = keras.layers.BatchNormalization(momentum=0.9, epsilon=epsilon, name=name)(x)
    return activate(x, activation) if activation else x


def activate(x: Flow, activation: str) -> Flow:
    # TensorFlow's own SiLU has a custom gradient, with which the TF-Lite converter drops the model's signature.
    return x * keras.ops.sigmoid(x) if activation == "silu" else keras.layers.Activation(activation)(x)


def stem_pool(x: Flow) -> Flow:
    # It follows a ReLU, so zeros pad as minus infinity would.
    return keras.layers.MaxPooling2D(3, 2)(keras.layers.ZeroPadding2D(1)(x))
