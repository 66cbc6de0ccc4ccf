"""Gives somebody's ONNX graph the outputs that a bundle needs, and leaves its own input and outputs as they are."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper

from wardround.bundle.manifest import FEATURES, LOGITS, MAPS, Signature
from wardround.errors import InputError
from wardround.learning.graphs import rename, simplify
from wardround.study.labels import Labels

Gives = Literal["probabilities", "logits"]
LEAST_OPSET = 13
MOST_FEATURES = 4096
RESHAPING = ("Identity", "Reshape", "Flatten", "Squeeze", "Cast")


def parse(data: bytes, name: str) -> onnx.ModelProto:
    try:
        model = onnx.load_from_string(data)
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.node:
        raise InputError(f"{name} is not an ONNX, TF-Lite or Keras file, or it is truncated")
    for part in _parts(model):
        if isinstance(part, TensorProto) and part.data_location == TensorProto.EXTERNAL:
            raise InputError(f"{name} reads its weights from other files; save it as one file")
        if isinstance(part, onnx.NodeProto) and part.domain not in ("", "ai.onnx", "ai.onnx.ml", "com.microsoft"):
            raise InputError(f"{name} uses {part.domain}.{part.op_type}, a custom operator that would run outside code")
        if isinstance(part, onnx.NodeProto) and part.op_type == "EPContext":
            raise InputError(f"{name} holds code that was compiled for a device")
    return model


def _parts(message: Any) -> Iterator[Any]:
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for child in [value] if hasattr(value, "ListFields") else value:
                yield from _parts(child)


def input_shape(model: onnx.ModelProto) -> tuple[int, ...]:
    """Without the batch. Zero stands for any size."""
    sizes = [size.dim_value for size in _input(model).type.tensor_type.shape.dim]
    if len(sizes) != 4:
        raise InputError(f"the model's input has {len(sizes)} dimensions, and a batch of pictures has 4")
    return tuple(sizes[1:])


def _input(model: onnx.ModelProto) -> Any:
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in constants]
    if len(inputs) != 1:
        raise InputError(f"the model takes {len(inputs)} inputs, and Wardround gives it one picture")
    return inputs[0]


class Adapter:
    def __init__(self, model: onnx.ModelProto) -> None:
        if min(opset.version for opset in model.opset_import if opset.domain in ("", "ai.onnx")) < LEAST_OPSET:
            model = onnx.version_converter.convert_version(model, LEAST_OPSET)
        model.ir_version = max(model.ir_version, 7)
        self.model, self.graph, self._added = model, model.graph, 0
        source, ours = _input(model), {name: f"original/{name}" for name in (LOGITS, FEATURES, MAPS)}
        self.signature = Signature(
            input=source.name, outputs={o.name: ours.get(o.name, o.name) for o in self.graph.output}
        )
        rename(model, ours)
        for weight in [value for value in self.graph.input if value.name != source.name]:
            self.graph.input.remove(weight)
        if (kind := source.type.tensor_type.elem_type) != TensorProto.FLOAT:
            name = source.name
            rename(model, {name: "original/input"})
            source.name, source.type.tensor_type.elem_type = name, TensorProto.FLOAT
            self.graph.node.insert(0, helper.make_node("Cast", [name], ["original/input"], to=kind))
        self._makers = {output: node for node in self.graph.node for output in node.output}

    def squashed_by(self, output: str) -> onnx.NodeProto | None:
        """The softmax or sigmoid that an output comes straight from."""
        node = self._makers.get(output)
        while node and node.op_type in RESHAPING:
            node = self._makers.get(node.input[0])
        return node if node and node.op_type in ("Softmax", "Sigmoid") else None

    def add_logits(self, output: str, width: int, gives: Gives, labels: Labels) -> None:
        squash, findings = self.squashed_by(output), len(labels.findings)
        scores = self._add("Cast", squash.input[0] if squash else output, to=TensorProto.FLOAT)
        scores = self._add("Reshape", scores, np.array([-1, width]))
        if gives == "probabilities" and not squash:
            bounded = self._add("Clip", scores, np.float32(1e-7), np.float32(1 - 1e-7))
            scores = self._add("Log", bounded)
            if width == 1 or labels.multi:
                scores = self._add("Sub", scores, self._add("Log", self._add("Sub", np.float32(1), bounded)))
        if width != findings:
            scores = self._add("MatMul", scores, np.array([[-1], [1]], np.float32))
        self._expose(scores, LOGITS)

    def add_features(self, output: str) -> None:
        """The last pooled activations or, failing those, what feeds the last dense layer."""
        shapes = {
            v.name: v.type.tensor_type.shape.dim for v in onnx.shape_inference.infer_shapes(self.model).graph.value_info
        }
        constants, chosen, node = {tensor.name for tensor in self.graph.initializer}, None, self._makers.get(output)
        while node and node.op_type != "Conv":
            upstream = next((name for name in node.input if name not in constants), "")
            if node.op_type in ("GlobalAveragePool", "GlobalMaxPool", "ReduceMean"):
                chosen = node.output[0]
                break
            if node.op_type in ("Gemm", "MatMul") and upstream in shapes:
                width = np.prod([size.dim_value for size in shapes[upstream][1:]])
                chosen = chosen or (upstream if width <= MOST_FEATURES else None)
            node = self._makers.get(upstream)
        if chosen:
            self._expose(self._add("Flatten", self._add("Cast", chosen, to=TensorProto.FLOAT)), FEATURES)

    def finished(self) -> bytes:
        try:
            return simplify(self.model)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise InputError(f"the model does not load in ONNX Runtime: {error}") from error

    def _add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = []
        for value in (*inputs, None):
            self._added += 1
            names.append(value if isinstance(value, str) else f"wardround/{self._added}")
            if not isinstance(value, str | None):
                self.graph.initializer.append(numpy_helper.from_array(np.asarray(value), names[-1]))
        self.graph.node.append(helper.make_node(operator, names[:-1], names[-1:], **attributes))
        return names[-1]

    def _expose(self, tensor: str, name: str) -> None:
        self.graph.node.append(helper.make_node("Identity", [tensor], [name]))
        self.graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, ["cases", name]))
