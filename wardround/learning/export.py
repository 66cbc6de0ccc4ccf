"""From a TensorFlow function to ONNX and to TF-Lite."""

from collections.abc import Callable, Mapping
from typing import Any

import tf2onnx
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from wardround.errors import StudyError
from wardround.learning.graphs import rename, simplify
from wardround.learning.runtime import tf

Forward = Callable[[Any], Mapping[str, Any]]
OPSET = 17


def to_onnx(
    forward: Forward, shape: tuple[int | None, ...], input_name: str = "input", dtype: Any = tf.float32
) -> bytes:
    """The outputs keep their names and their order."""
    signature = [tf.TensorSpec((None, *shape), dtype, name="input")]
    names: list[str] = []

    def ordered(tensors: Any) -> list[Any]:
        outputs = forward(tensors)
        names[:] = outputs
        return list(outputs.values())

    function = tf.function(ordered, input_signature=signature, autograph=False)
    graph, _ = tf2onnx.convert.from_function(function, signature, opset=OPSET)
    renamed = {output.name: name for output, name in zip(graph.graph.output, names, strict=True)}
    rename(graph, {graph.graph.input[0].name: input_name, **renamed})
    return simplify(graph)


def to_tflite(forward: Forward, shape: tuple[int, ...]) -> bytes:
    """Weights are stored as 16-bit floats, and the arithmetic stays in 32."""
    spec = tf.TensorSpec((None, *shape), tf.float32, name="input")
    traced = tf.function(lambda tensors: dict(forward(tensors)), autograph=False).get_concrete_function(spec)
    frozen, names = convert_variables_to_constants_v2(traced), sorted(traced.structured_outputs)
    module = tf.Module()
    module.serve = tf.function(lambda x: dict(zip(names, frozen(x), strict=True)), [spec], autograph=False)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([module.serve.get_concrete_function()], module)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.target_spec.supported_types = [tf.float16]
    content = bytes(converter.convert())
    # The converter drops the signature, and says nothing, if the graph holds a function with its own gradient.
    if b"serving_default" not in content:
        raise StudyError("the network's TF-Lite form has no signature, so it could not be served")
    return content
