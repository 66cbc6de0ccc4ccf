"""int8 from summed histograms of activations, so that no picture leaves a site to calibrate it."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from wardround.arrays import Array
from wardround.evaluation.magnitudes import reach

OPERATORS = ["Conv", "Add", "Relu", "Clip", "MaxPool", "AveragePool", "Concat"]
LEVELS = 64
CLIPPED = 1e-5
"""The share of a tensor's values that may fall outside its range, at each end."""


def _body(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    """The nodes to quantise. The head, which is whatever follows a matrix product, stays in fp32."""
    head: set[str] = set()
    for node in model.graph.node:
        if node.op_type in ("Gemm", "MatMul") or head.intersection(node.input):
            head.update(node.output)
    inner = onnx.shape_inference.infer_shapes(model).graph.value_info
    floats = {value.name for value in inner if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT} - head
    return [node for node in model.graph.node if node.op_type in OPERATORS and node.output[0] in floats]


def activations(graph: bytes) -> list[str]:
    """The tensors whose ranges are needed, in the graph's order. None, if most of the network would stay in fp32."""
    model = onnx.load_from_string(graph)
    body = _body(model)
    inside, whole = (sum(node.op_type == "Conv" for node in nodes) for nodes in (body, model.graph.node))
    if 2 * inside < whole:
        return []
    constants = {"", *(tensor.name for tensor in model.graph.initializer)}
    names = (name for node in body for name in (*node.input, *node.output) if name not in constants)
    return list(dict.fromkeys(names))


def _rounded(kernel: Array) -> Array:
    """On the 7-bit grid, with errors that cancel within each window and then each filter (Guo et al., ICLR 2022).

    Neighbouring activations are alike and mostly positive, so errors that lean one way would shift every answer.
    """
    step = np.abs(kernel).reshape(len(kernel), -1).max(axis=1).reshape(-1, 1, 1) / LEVELS + 1e-30
    exact = kernel.reshape(*kernel.shape[:2], -1) / step
    whole = np.round(exact)
    for shape in (exact.shape, (len(exact), 1, -1)):
        error = (whole - exact).reshape(shape)
        excess = np.round(error.sum(axis=2, keepdims=True))
        rank = np.argsort(np.argsort(-error * np.sign(excess), axis=2, kind="stable"), axis=2)
        whole -= (np.sign(excess) * (rank < np.abs(excess))).reshape(exact.shape)
    rounded: Array = (np.clip(whole, -LEVELS, LEVELS) * step).astype(np.float32).reshape(kernel.shape)
    return rounded


def quantise(graph: bytes, names: Sequence[str], histograms: Array) -> bytes:
    """Weights get 7 bits and a scale for each channel: 8 would saturate the 16-bit sums of older processors."""
    logging.getLogger().addFilter(lambda record: "pre-processing before quantization" not in record.getMessage())
    ranges = {
        name: tuple(np.array(bound, np.float32) for bound in reach(counts, CLIPPED))
        for name, counts in zip(names, histograms, strict=True)
    }
    model = onnx.load_from_string(graph)
    for index, node in enumerate(model.graph.node):
        node.name = f"node{index}"
    body = _body(model)
    kernels = {node.input[1] for node in body if node.op_type == "Conv"}
    for tensor in model.graph.initializer:
        if tensor.name in kernels:
            tensor.CopyFrom(onnx.numpy_helper.from_array(_rounded(onnx.numpy_helper.to_array(tensor)), tensor.name))
    with tempfile.TemporaryDirectory() as folder:
        cache, result = Path(folder, "ranges.json"), Path(folder, "int8.onnx")
        quantization.save_tensors_data(quantization.TensorsData(quantization.CalibrationMethod.MinMax, ranges), cache)
        quantization.quantize_static(
            model,
            result,
            calibration_cache_path=cache,
            op_types_to_quantize=OPERATORS,
            nodes_to_quantize=[node.name for node in body],
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        return result.read_bytes()
