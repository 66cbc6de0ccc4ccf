"""Converts a Keras, SavedModel or TF-Lite model to ONNX, under its own names, and refuses one that would run code."""

from pathlib import Path
from typing import Any

import tf2onnx
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.lite.python import schema_py_generated as tflite_schema
from tensorflow.python.framework import op_def_registry

from wardround.errors import InputError, WardroundError
from wardround.learning.export import OPSET, to_onnx
from wardround.learning.graphs import rename, simplify
from wardround.learning.runtime import keras, tf

# TensorFlow marks as stateful nearly every operator that can reach outside the graph. These cannot:
HARMLESS = {"VarHandleOp", "VarIsInitializedOp", "ReadVariableOp", "AssignVariableOp", "AssignAddVariableOp"}
HARMLESS |= {"AssignSubVariableOp", "ResourceGather", "DisableCopyOnRead", "RestoreV2", "StatefulPartitionedCall"}
HARMLESS |= {"If", "While", "Assert", "RandomUniform", "RandomUniformInt", "RandomStandardNormal", "RngReadAndSkip"}
# And these can, though they are not marked:
REACHING = (
    "PyFunc",
    "EagerPyFunc",
    "ReadFile",
    "WriteFile",
    "MatchingFiles",
    "ImmutableConst",
    "Debug",
    "Abort",
    "Rpc",
)
SAVING = {"SaveV2", "MergeV2Checkpoints"}


def to_graph(path: Path) -> bytes:
    try:
        if path.is_dir():
            return _saved_model(path)
        with path.open("rb") as file:
            is_tflite = file.read(8)[4:] == b"TFL3"
        return _tflite(path) if is_tflite else _keras(path)
    except WardroundError:
        raise
    except Exception as error:  # loaders and converters raise every kind
        cause = str(error).strip().partition("\n")[0][:300]
        raise InputError(f"{path.name} cannot be converted: {cause}") from error


def _keras(path: Path) -> bytes:
    try:
        model = keras.saving.load_model(path, compile=False, safe_mode=True)
    except (ValueError, TypeError) as error:
        if not any(sign in str(error) for sign in ("safe_mode", "unsafe", "Could not locate", "Unknown layer")):
            raise
        raise InputError(
            f"{path.name} holds a Lambda or custom layer, and loading it would run code. "
            f"Where you trust it, save it with model.export(FOLDER), and import that folder."
        ) from error
    source = _only(model.inputs)

    def forward(tensors: Any) -> dict[str, Any]:
        # These are the names that TF Serving gives to the outputs of what Keras exports.
        outputs = model(tensors, training=False)
        return (
            outputs if isinstance(outputs, dict) else {f"output_{i}": o for i, o in enumerate(tf.nest.flatten(outputs))}
        )

    return to_onnx(forward, source.shape[1:], source.name, source.dtype)


def _saved_model(path: Path) -> bytes:
    if not (path / "saved_model.pb").is_file():
        raise InputError(f"{path} has no saved_model.pb; give the folder of one version of a SavedModel")
    for meta in saved_model_pb2.SavedModel.FromString((path / "saved_model.pb").read_bytes()).meta_graphs:
        _refuse_reaching(meta, path)
    loaded = tf.saved_model.load(str(path))
    if "serving_default" not in loaded.signatures:
        raise InputError(f"{path.name} has no serving_default signature")
    signature = loaded.signatures["serving_default"]
    name, spec = _only(list(signature.structured_input_signature[1].items()))
    if spec.dtype == tf.string:
        raise InputError(f"{path.name} takes strings; export a signature that takes pixels, since Wardround decodes")
    return to_onnx(lambda tensors: signature(**{name: tensors}), tuple(spec.shape[1:]), name, spec.dtype)


def _refuse_reaching(meta: Any, path: Path) -> None:
    """Every SavedModel has a function that writes its checkpoint. It may stay only if the saver alone calls it."""
    graph, saver = meta.graph_def, meta.saver_def.save_tensor_name.partition(":")[0]
    functions = {function.signature.name: function.node_def for function in graph.library.function}
    ends = {node.name for node in graph.node} - {
        name.strip("^").partition(":")[0] for n in graph.node for name in n.input
    }
    entries = str(meta.signature_def) + str(meta.collection_def)
    idle = saver in ends and f'"{saver}"' not in entries and f'"{saver}:' not in entries
    nodes = [node for node in graph.node if not (idle and node.name == saver)]
    everywhere = nodes + [node for body in functions.values() for node in body]
    called = {node.op for node in everywhere}
    called |= {f.name for node in everywhere for value in node.attr.values() for f in (value.func, *value.list.func)}
    for name, body in (("", nodes), *functions.items()):
        for op in {node.op for node in body} - set(functions) - (set() if not name or name in called else SAVING):
            known = op_def_registry.get(op)
            if known is None or op.startswith(REACHING) or (known.is_stateful and op not in HARMLESS):
                raise InputError(f"{path.name} uses the operator {op}, which could run code or touch files")


def _tflite(path: Path) -> bytes:
    model = tflite_schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    if custom := [code.customCode.decode(errors="replace") for code in model.operatorCodes if code.customCode]:
        raise InputError(f"{path.name} uses the custom operator {custom[0]}, which would run code from outside it")
    graph, _ = tf2onnx.convert.from_tflite(str(path), opset=OPSET)
    for signature in (model.signatureDefs or [])[:1]:
        tensors = model.subgraphs[signature.subgraphIndex].tensors
        ends = (*signature.inputs, *signature.outputs)
        rename(graph, {tensors[end.tensorIndex].name.decode(): end.name.decode() for end in ends})
    return simplify(graph)


def _only(inputs: list[Any]) -> Any:
    if len(inputs) != 1:
        raise InputError(f"the model takes {len(inputs)} inputs, and Wardround gives it one picture")
    return inputs[0]
