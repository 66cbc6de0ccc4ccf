"""Plain stacks, with a stage for each pooling: VGG (Simonyan and Zisserman, ICLR 2015) and a small CNN."""

from wardround.learning.architectures.layers import Flow, Stages, convolve, normalise
from wardround.learning.runtime import keras


def vgg(x: Flow, depths: tuple[int, ...]) -> Stages:
    index = 0
    for filters, depth in zip((64, 128, 256, 512, 512), depths, strict=True):
        for _ in range(depth):
            x = keras.layers.ReLU()(convolve(x, f"features.{index}", filters, 3, bias=True))
            index += 2
        yield (x := keras.layers.MaxPooling2D()(x))
        index += 1


def cnn(x: Flow, filters: tuple[int, ...]) -> Stages:
    for index, width in enumerate(filters):
        x = normalise(convolve(x, f"block{index}.conv", width, 3), f"block{index}.bn")
        yield (x := keras.layers.MaxPooling2D()(x))
