"""ConvNeXt (Liu et al., CVPR 2022), in four stages."""

from wardround.learning.architectures.layers import Flow, Stages, convolve
from wardround.learning.runtime import keras


class _Scale(keras.layers.Layer):  # type: ignore[misc]
    def build(self, shape: tuple[int, ...]) -> None:
        self.scale = self.add_weight(shape[-1:], keras.initializers.Constant(1e-6), name="scale")

    def call(self, x: Flow) -> Flow:
        return x * self.scale


def convnext(x: Flow, depths: tuple[int, ...], width: int) -> Stages:
    x = _normalise(convolve(x, "stem.0", width, 4, 4, pad=False, bias=True), "stem.1")
    for stage, depth in enumerate(depths):
        if stage:
            x = _normalise(x, f"stages.{stage}.downsample.0")
            x = convolve(x, f"stages.{stage}.downsample.1", width << stage, 2, 2, pad=False, bias=True)
        for block in range(depth):
            x = _block(x, f"stages.{stage}.blocks.{block}")
        yield x


def _block(x: Flow, name: str) -> Flow:
    y = _normalise(convolve(x, f"{name}.conv_dw", None, 7, bias=True), f"{name}.norm")
    y = keras.layers.Dense(4 * x.shape[-1], name=f"{name}.mlp.fc1")(y)
    # The exact GELU does not export to ONNX, and this is within 0.001 of it.
    y = keras.layers.Dense(x.shape[-1], name=f"{name}.mlp.fc2")(keras.ops.gelu(y, approximate=True))
    return x + _Scale(name=name)(y)


def _normalise(x: Flow, name: str) -> Flow:
    return keras.layers.LayerNormalization(epsilon=1e-6, name=name)(x)
