"""ResNet-18 and ResNet-50 (He et al., CVPR 2016), in five stages."""

from wardround.learning.architectures.layers import Flow, Stages, convolve, normalise, stem_pool
from wardround.learning.runtime import keras


def resnet(x: Flow, depths: tuple[int, ...], bottleneck: bool) -> Stages:
    yield (x := stem_pool(normalise(convolve(x, "conv1", 64, 7, 2), "bn1")))
    for stage, depth in enumerate(depths):
        for block in range(depth):
            stride, width = 2 if stage and not block else 1, 64 << stage
            basic = [(width, 3, stride), (width, 3, 1)]
            narrow = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
            x = _block(x, f"layer{stage + 1}.{block}", narrow if bottleneck else basic, stride)
        yield x


def _block(x: Flow, name: str, convolutions: list[tuple[int, int, int]], stride: int) -> Flow:
    y = x
    for index, convolution in enumerate(convolutions, 1):
        y = convolve(y, f"{name}.conv{index}", *convolution)
        y = normalise(y, f"{name}.bn{index}", "relu" if index < len(convolutions) else None)
    if stride > 1 or x.shape[-1] != y.shape[-1]:
        x = normalise(convolve(x, f"{name}.downsample.0", y.shape[-1], 1, stride), f"{name}.downsample.1", None)
    return keras.layers.ReLU()(x + y)
