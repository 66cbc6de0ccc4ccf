"""Builds a blueprint in Keras, cuts it into a trunk and a top, and moves weights in and out."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from wardround.arrays import Array, Arrays
from wardround.bundle.manifest import FEATURES, LOGITS, MAPS
from wardround.errors import StudyError
from wardround.learning.architectures.convnext import convnext
from wardround.learning.architectures.densenet import densenet
from wardround.learning.architectures.inception import inception
from wardround.learning.architectures.layers import Flow, Stages
from wardround.learning.architectures.mobile import mobile
from wardround.learning.architectures.plain import cnn, vgg
from wardround.learning.architectures.resnet import resnet
from wardround.learning.blueprint import STATISTICS, WEIGHTS, Blueprint
from wardround.learning.runtime import keras
from wardround.study.recipe import Network

ARCHITECTURES: dict[str, Callable[[Flow, Network], Stages]] = {
    "resnet18": lambda x, _: resnet(x, (2, 2, 2, 2), bottleneck=False),
    "resnet50": lambda x, _: resnet(x, (3, 4, 6, 3), bottleneck=True),
    "vgg16": lambda x, _: vgg(x, (2, 2, 3, 3, 3)),
    "vgg19": lambda x, _: vgg(x, (2, 2, 4, 4, 4)),
    "densenet60": lambda x, _: densenet(x, (7, 7, 7, 7), growth=12),
    "densenet121": lambda x, _: densenet(x, (6, 12, 24, 16), growth=32),
    "densenet161": lambda x, _: densenet(x, (6, 12, 36, 24), growth=48),
    "mobilenetv2": lambda x, _: mobile(x, efficient=False),
    "efficientnet-b0": lambda x, _: mobile(x, efficient=True),
    "inceptionv3": lambda x, _: inception(x),
    "convnext-tiny": lambda x, _: convnext(x, (3, 3, 9, 3), width=96),
    "cnn": lambda x, model: cnn(x, model.filters),
}
HEAD = "head."
# Keras's name for each tensor of a layer, and PyTorch's, which checkpoints use.
STORED_AS = {
    "kernel": "weight",
    "gamma": "weight",
    "scale": "gamma",
    "bias": "bias",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}


class Built:
    """The whole network, its trunk and its top. They share their layers."""

    def __init__(self, blueprint: Blueprint) -> None:
        keras.utils.set_random_seed(blueprint.seed)
        model, start = blueprint.model, keras.Input(blueprint.shape, name="input")
        stages, features = [start], start
        if model.network in ARCHITECTURES:
            try:
                stages += ARCHITECTURES[model.network](start, model)
                if 0 in stages[-1].shape:
                    raise ValueError("no pixel is left")
            except ValueError as error:
                raise StudyError(f"{model.network} needs a larger input.size than {blueprint.shape[:2]}") from error
            if model.pool == "stages":
                stages[-1] = keras.layers.Concatenate()([_shrunk(stage, stages[-1]) for stage in stages[1:]])
            features = keras.layers.GlobalAveragePooling2D()(stages[-1])
        pooled = keras.layers.Flatten()(stages[-1]) if model.pool == "flatten" else features
        head = _head(model, len(blueprint.labels.findings))
        outputs = {LOGITS: head(pooled)}
        if features is not start:
            # The guard needs features that still describe the picture, and a trained last stage has lost much of it.
            earlier = blueprint.reshaped and len(stages) > 3
            outputs[FEATURES] = keras.layers.GlobalAveragePooling2D()(stages[-2]) if earlier else features
            if blueprint.maps:
                _, height, width, channels = stages[-1].shape
                cells = head(keras.ops.reshape(stages[-1], (-1, channels)))
                outputs[MAPS] = keras.ops.reshape(cells, (-1, height, width, cells.shape[-1]))
        if blueprint.has_trunk and model.frozen != "all" and model.frozen >= len(stages):
            raise StudyError(f"model.frozen is {model.frozen}, but {model.network} has {len(stages) - 1} stages")
        cut = start if not blueprint.has_trunk else pooled if model.frozen == "all" else stages[model.frozen]
        self.whole = keras.Model(start, outputs)
        self.trunk = keras.Model(start, {FEATURES: cut}) if blueprint.has_trunk else None
        self.top = keras.Model(cut, outputs[LOGITS])

    def flat(self) -> dict[str, Array]:
        return {WEIGHTS: flatten(self.top.trainable_weights), STATISTICS: flatten(self.top.non_trainable_weights)}

    def set_flat(self, arrays: Arrays) -> None:
        for key, variables in ((WEIGHTS, self.top.trainable_weights), (STATISTICS, self.top.non_trainable_weights)):
            for variable, value in zip(variables, unflatten(arrays[key], variables), strict=True):
                variable.assign(value)

    def checkpoint(self) -> dict[str, Array]:
        """Every tensor, named and laid out as timm would."""
        return {name: np.ascontiguousarray(v.numpy().transpose(order)) for name, v, order in self._tensors()}

    def restore(self, checkpoint: Arrays, source: str, head: bool) -> None:
        for name, variable, order in self._tensors():
            if name.startswith(HEAD) and not head:
                continue
            if name not in checkpoint:
                raise StudyError(f"{source} does not fit the study's network: it has no tensor {name}")
            value = checkpoint[name].astype(np.float32)
            if value.ndim == len(order):
                value = value.transpose(np.argsort(order))
            if value.ndim == 4 and (value.shape[2], variable.shape[2]) == (3, 1):
                value = value.sum(axis=2, keepdims=True)  # what a colour stem does with a grey picture
            if value.shape != tuple(variable.shape):
                raise StudyError(f"{source} does not fit the study's network: {name} has another shape")
            variable.assign(value)

    def _tensors(self) -> list[tuple[str, Any, tuple[int, ...]]]:
        """Each variable, with its stored name and the order of its stored axes."""
        tensors = []
        for layer in self.whole.layers:
            kernel = (2, 3, 0, 1) if isinstance(layer, keras.layers.DepthwiseConv2D) else (3, 2, 0, 1)
            for variable in layer.weights:
                order = {1: (0,), 2: (1, 0), 4: kernel}[variable.ndim]
                tensors.append((f"{layer.name}.{STORED_AS[variable.name]}", variable, order))
        return tensors


def flatten(tensors: Sequence[Any]) -> Array:
    return np.concatenate([np.zeros(0, np.float32), *(tensor.numpy().ravel() for tensor in tensors)])


def unflatten(vector: Array, like: Sequence[Any]) -> list[Array]:
    ends = np.cumsum([0, *(int(np.prod(tensor.shape)) for tensor in like)])
    if ends[-1] != len(vector):
        raise StudyError(f"the hub sent {len(vector)} weights for a network that has {ends[-1]}")
    return [vector[start:end].reshape(tensor.shape) for start, end, tensor in zip(ends, ends[1:], like, strict=False)]


def _shrunk(stage: Flow, like: Flow) -> Flow:
    """Averaged down to the other's grid."""
    sides = list(zip(stage.shape[1:3], like.shape[1:3], strict=True))
    windows = [side - (cells - 1) * (side // cells) for side, cells in sides]
    return keras.layers.AveragePooling2D(windows, [side // cells for side, cells in sides])(stage)


def _head(model: Network, findings: int) -> Callable[[Flow], Flow]:
    """Put over each cell of the unpooled grid, the head gives a heat map."""
    dense = [keras.layers.Dense(width, "relu", name=f"{HEAD}{index}") for index, width in enumerate(model.hidden)]
    dense.append(keras.layers.Dense(findings, kernel_initializer="zeros", name=f"{HEAD}output"))
    dropouts = {index: keras.layers.Dropout(rate) for index, rate in enumerate(model.dropout) if rate}
    standardise = keras.layers.BatchNormalization(
        momentum=0.9, epsilon=1e-5, center=False, scale=False, name=f"{HEAD}standardise"
    )

    def head(x: Flow) -> Flow:
        x = standardise(x) if model.pool == "stages" else x
        for index, layer in enumerate(dense):
            x = layer(dropouts[index](x) if index in dropouts else x)
        return x

    return head
