"""InceptionV3 (Szegedy et al., CVPR 2016), in four stages."""

from wardround.learning.architectures.layers import Flow, Stages, convolve, normalise
from wardround.learning.runtime import keras

ACROSS, DOWN = (1, 7), (7, 1)
Kernel = int | tuple[int, int]


def inception(x: Flow) -> Stages:
    x = _unit(_unit(x, "Conv2d_1a_3x3", 32, 3, 2, pad=False), "Conv2d_2a_3x3", 32, 3, pad=False)
    x = _unit(_halve(_unit(x, "Conv2d_2b_3x3", 64, 3)), "Conv2d_3b_1x1", 80)
    yield (x := _halve(_unit(x, "Conv2d_4a_3x3", 192, 3, pad=False)))
    for name, pooled in (("Mixed_5b", 32), ("Mixed_5c", 64), ("Mixed_5d", 64)):
        five = _chain(x, f"{name}.branch5x5", (48, 1), (64, 5))
        x = _mix(x, name, 64, [five, _chain(x, f"{name}.branch3x3dbl", (64, 1), (96, 3), (96, 3))], pooled)
    yield x
    double = _chain(x, "Mixed_6a.branch3x3dbl", (64, 1), (96, 3), (96, 3), halves=True)
    x = _join(_unit(x, "Mixed_6a.branch3x3", 384, 3, 2, pad=False), double, _halve(x))
    for name, n in (("Mixed_6b", 128), ("Mixed_6c", 160), ("Mixed_6d", 160), ("Mixed_6e", 192)):
        seven = _chain(x, f"{name}.branch7x7", (n, 1), (n, ACROSS), (192, DOWN))
        double = _chain(x, f"{name}.branch7x7dbl", (n, 1), (n, DOWN), (n, ACROSS), (n, DOWN), (192, ACROSS))
        x = _mix(x, name, 192, [seven, double], 192)
    yield x
    three = _chain(x, "Mixed_7a.branch3x3", (192, 1), (320, 3), halves=True)
    seven = _chain(x, "Mixed_7a.branch7x7x3", (192, 1), (192, ACROSS), (192, DOWN), (192, 3), halves=True)
    x = _join(three, seven, _halve(x))
    for name in ("Mixed_7b", "Mixed_7c"):
        three = _fork(_chain(x, f"{name}.branch3x3", (384, 1)), f"{name}.branch3x3_2")
        double = _fork(_chain(x, f"{name}.branch3x3dbl", (448, 1), (384, 3)), f"{name}.branch3x3dbl_3")
        x = _mix(x, name, 320, [three, double], 192)
    yield x


def _unit(x: Flow, name: str, filters: int, kernel: Kernel = 1, stride: int = 1, pad: bool = True) -> Flow:
    return normalise(convolve(x, f"{name}.conv", filters, kernel, stride, pad=pad), f"{name}.bn", epsilon=1e-3)


def _chain(x: Flow, name: str, *units: tuple[int, Kernel], halves: bool = False) -> Flow:
    for index, (filters, kernel) in enumerate(units, 1):
        strides = halves and index == len(units)
        x = _unit(x, f"{name}_{index}", filters, kernel, 1 + strides, pad=not strides)
    return x


def _fork(x: Flow, name: str) -> Flow:
    return _join(_unit(x, f"{name}a", 384, (1, 3)), _unit(x, f"{name}b", 384, (3, 1)))


def _mix(x: Flow, name: str, direct: int, branches: list[Flow], pooled: int) -> Flow:
    average = keras.layers.AveragePooling2D(3, 1)(keras.layers.ZeroPadding2D(1)(x))
    return _join(_unit(x, f"{name}.branch1x1", direct), *branches, _unit(average, f"{name}.branch_pool", pooled))


def _halve(x: Flow) -> Flow:
    return keras.layers.MaxPooling2D(3, 2)(x)


def _join(*branches: Flow) -> Flow:
    return keras.layers.Concatenate()(list(branches))
