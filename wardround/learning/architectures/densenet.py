"""DenseNet (Huang et al., CVPR 2017): a stem, then a stage for each dense block."""

from wardround.learning.architectures.layers import Flow, Stages, convolve, normalise, stem_pool
from wardround.learning.runtime import keras


def densenet(x: Flow, depths: tuple[int, ...], growth: int) -> Stages:
    yield (x := stem_pool(normalise(convolve(x, "features.conv0", 2 * growth, 7, 2), "features.norm0")))
    for block, depth in enumerate(depths, 1):
        for layer in range(1, depth + 1):
            name = f"features.denseblock{block}.denselayer{layer}"
            y = convolve(normalise(x, f"{name}.norm1"), f"{name}.conv1", 4 * growth)
            y = convolve(normalise(y, f"{name}.norm2"), f"{name}.conv2", growth, 3)
            x = keras.layers.Concatenate()([x, y])
        if block == len(depths):
            yield normalise(x, "features.norm5")
        else:
            name = f"features.transition{block}"
            x = convolve(normalise(x, f"{name}.norm"), f"{name}.conv", x.shape[-1] // 2)
            yield (x := keras.layers.AveragePooling2D(2)(x))
