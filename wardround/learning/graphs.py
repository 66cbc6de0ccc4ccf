"""Small edits to an ONNX graph."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import onnx
import onnxruntime


def rename(model: onnx.ModelProto, names: Mapping[str, str]) -> None:
    graph = model.graph
    for value in (*graph.input, *graph.output, *graph.value_info):
        value.name = names.get(value.name, value.name)
    for tensor in graph.initializer:
        tensor.name = names.get(tensor.name, tensor.name)
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]


def simplify(model: onnx.ModelProto) -> bytes:
    """Folds batch norm, padding and constants into the convolutions, with standard operators alone."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = 4
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder, "simple.onnx"))
        onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
        simple = onnx.load(options.optimized_model_filepath)
    _fold_pool_padding(simple.graph)
    # ONNX Runtime declares every operator set that it knows, which other runtimes refuse.
    del simple.opset_import[:]
    simple.opset_import.extend(model.opset_import)
    return bytes(simple.SerializeToString())


def _fold_pool_padding(graph: onnx.GraphProto) -> None:
    """After a ReLU, padding with zeros is a max pool's own padding. Left apart, it would break the int8 path in two."""
    makers = {node.output[0]: node for node in graph.node}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    uses = Counter(name for node in graph.node for name in node.input)
    for pool in [node for node in graph.node if node.op_type == "MaxPool" and node.input[0] in makers]:
        pad = makers[pool.input[0]]
        zeros = pad.op_type == "Pad" and len(pad.input) == 2 and all(a.s == b"constant" for a in pad.attribute)
        if not zeros or uses[pad.output[0]] > 1:
            continue
        after_relu = pad.input[0] in makers and makers[pad.input[0]].op_type == "Relu"
        padded = any(any(a.ints) if a.name == "pads" else a.s.startswith(b"SAME") for a in pool.attribute)
        if after_relu and not padded and pad.input[1] in constants:
            sides = onnx.numpy_helper.to_array(constants[pad.input[1]]).reshape(2, -1)
            if not sides[:, :2].any():
                kept = [a for a in pool.attribute if a.name not in ("pads", "auto_pad")]
                del pool.attribute[:]
                pool.attribute.extend([*kept, onnx.helper.make_attribute("pads", sides[:, 2:].ravel().tolist())])
                pool.input[0] = pad.input[0]
                graph.node.remove(pad)


def canonical(graph: bytes) -> bytes:
    """The converter's names and order differ from run to run. Without them, the same weights give the same file."""
    model = onnx.load_from_string(graph)
    source = model.graph
    makers = {name: node for node in source.node for name in node.output}
    constants = {tensor.name: tensor for tensor in source.initializer}
    nodes, tensors, seen = [], [], set[str]()
    waiting = [(output.name, False) for output in reversed(source.output)]
    while waiting:
        name, ready = waiting.pop()
        if ready:
            nodes.append(makers[name])
        elif name in makers and name not in seen:
            seen.update(makers[name].output)
            waiting += [(name, True), *((needed, False) for needed in reversed(makers[name].input))]
        elif name in constants and name not in seen:
            seen.add(name)
            tensors.append(constants[name])
    ends = {value.name for value in (*source.input, *source.output)}
    inner = [*(tensor.name for tensor in tensors), *(name for node in nodes for name in node.output)]
    names = {name: f"t{index}" for index, name in enumerate(inner) if name not in ends}
    model.graph.CopyFrom(onnx.helper.make_graph(nodes, "wardround", source.input, source.output, tensors))
    rename(model, names)
    for node in model.graph.node:
        node.name = ""
        node.attribute.sort(key=lambda attribute: attribute.name)
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = "cases"
    return bytes(model.SerializeToString())


def exposing(graph: bytes, tensors: Iterable[str]) -> bytes:
    """The same graph, with these inner tensors as outputs too."""
    model = onnx.load_from_string(graph)
    present = {output.name for output in model.graph.output}
    for name in tensors:
        if name not in present:
            model.graph.output.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
    return bytes(model.SerializeToString())
