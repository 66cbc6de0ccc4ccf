"""MobileNetV2 (Sandler et al., CVPR 2018) and EfficientNet-B0 (Tan and Le, ICML 2019), in nine stages."""

from wardround.learning.architectures.layers import Flow, Stages, activate, convolve, normalise
from wardround.learning.runtime import keras

# For each group of blocks: filters, depth, stride and kernel.
MOBILENET = ((16, 1, 1, 3), (24, 2, 2, 3), (32, 3, 2, 3), (64, 4, 2, 3), (96, 3, 1, 3), (160, 3, 2, 3), (320, 1, 1, 3))
EFFICIENT = ((16, 1, 1, 3), (24, 2, 2, 3), (40, 2, 2, 5), (80, 3, 2, 3), (112, 3, 1, 5), (192, 4, 2, 5), (320, 1, 1, 3))


def mobile(x: Flow, efficient: bool) -> Stages:
    activation = "silu" if efficient else "relu6"
    yield (x := normalise(convolve(x, "conv_stem", 32, 3, 2), "bn1", activation))
    for group, (filters, depth, stride, kernel) in enumerate(EFFICIENT if efficient else MOBILENET):
        for block in range(depth):
            name, y, expands = f"blocks.{group}.{block}", x, group > 0
            if expands:
                y = normalise(convolve(y, f"{name}.conv_pw", 6 * x.shape[-1]), f"{name}.bn1", activation)
            y = convolve(y, f"{name}.conv_dw", None, kernel, 1 if block else stride)
            y = normalise(y, f"{name}.bn{1 + expands}", activation)
            if efficient:
                y = _excite(y, f"{name}.se", x.shape[-1] // 4)
            y = convolve(y, f"{name}.conv_pwl" if expands else f"{name}.conv_pw", filters)
            y = normalise(y, f"{name}.bn{2 + expands}", None)
            x = x + y if block else y
        yield x
    yield normalise(convolve(x, "conv_head", 1280), "bn2", activation)


def _excite(x: Flow, name: str, narrow: int) -> Flow:
    gate = convolve(keras.layers.GlobalAveragePooling2D(keepdims=True)(x), f"{name}.conv_reduce", narrow, bias=True)
    return x * keras.ops.sigmoid(convolve(activate(gate, "silu"), f"{name}.conv_expand", x.shape[-1], bias=True))
