"""TF Serving's gRPC services."""

import math
from typing import Any

import numpy as np
from google.protobuf.wrappers_pb2 import Int64Value

from wardround.errors import InputError
from wardround.rpc.outside import tf_serving_pb2 as pb
from wardround_inference import limits
from wardround_inference.catalog import Version
from wardround_inference.handler import Call, Handler
from wardround_inference.protocols import tf_serving as protocol
from wardround_inference.protocols.inputs import Values, cases_from, checked_shape, from_raw, numbers
from wardround_inference.protocols.outputs import class_scores, tensors
from wardround_inference.rpc.method import Method

TYPES = {
    pb.DT_FLOAT: ("<f4", "float_val"),
    pb.DT_DOUBLE: ("<f8", "double_val"),
    pb.DT_HALF: ("<f2", "half_val"),
    pb.DT_BOOL: ("?", "bool_val"),
    pb.DT_INT8: ("i1", "int_val"),
    pb.DT_INT16: ("<i2", "int_val"),
    pb.DT_INT32: ("<i4", "int_val"),
    pb.DT_INT64: ("<i8", "int64_val"),
    pb.DT_UINT8: ("u1", "int_val"),
    pb.DT_UINT16: ("<u2", "int_val"),
    pb.DT_UINT32: ("<u4", "uint32_val"),
    pb.DT_UINT64: ("<u8", "uint64_val"),
}


async def predict(handler: Handler, call: Call, request: pb.PredictRequest) -> pb.PredictResponse:
    spec = request.model_spec
    version = handler.choose(call, spec.name, _wanted(spec))
    # Short lists are filled out to their shapes, so all the tensors share one allowance.
    most = limits.VALUES // max(len(request.inputs), 1)
    inputs = {name: _read(tensor, most) for name, tensor in request.inputs.items()}
    cases = cases_from(version, inputs, protocol.is_original(version, spec.signature_name))
    answers = await handler.diagnose_all(call, cases)
    response = pb.PredictResponse(model_spec=_spec(answers[0].version, spec))
    for name, values in tensors(answers, cases.original, request.output_filter).items():
        tensor = response.outputs[name]
        if isinstance(values, list):
            tensor.dtype = pb.DT_STRING
            tensor.string_val.extend(map(str.encode, values))
        else:
            tensor.dtype = pb.DT_FLOAT
            tensor.float_val.extend(values.ravel().tolist())
        for size in (len(values),) if isinstance(values, list) else values.shape:
            tensor.tensor_shape.dim.add(size=size)
    return response


async def classify(handler: Handler, call: Call, request: pb.ClassificationRequest) -> pb.ClassificationResponse:
    version = handler.choose(call, request.model_spec.name, _wanted(request.model_spec))
    given = getattr(request.input, request.input.WhichOneof("kind") or "example_list")
    limits.check_batch(len(given.examples), version.batch_limit)
    inputs = protocol.columns(version, [_features(one) for one in given.examples], _features(given.context))
    answers = await handler.diagnose_all(call, cases_from(version, inputs, original=False))
    response = pb.ClassificationResponse(model_spec=_spec(answers[0].version, request.model_spec))
    for answer in answers:
        classes = [{"label": label, "score": score} for label, score in class_scores(answer)]
        response.result.classifications.add(classes=classes)
    return response


async def metadata(handler: Handler, call: Call, request: pb.GetModelMetadataRequest) -> pb.GetModelMetadataResponse:
    version = handler.choose(call, request.model_spec.name, _wanted(request.model_spec) or "stable")
    if set(request.metadata_field) - {"signature_def"}:
        raise InputError("the only metadata field is signature_def")
    response = pb.GetModelMetadataResponse(model_spec=_spec(version, request.model_spec))
    response.metadata["signature_def"].Pack(protocol.signatures(version))
    return response


async def status(handler: Handler, call: Call, request: pb.GetModelStatusRequest) -> pb.GetModelStatusResponse:
    return protocol.status(handler.route(call, request.model_spec.name), _wanted(request.model_spec))


def _wanted(spec: pb.ModelSpec) -> str:
    return str(spec.version.value) if spec.HasField("version") else spec.version_label


def _spec(version: Version, asked: pb.ModelSpec) -> pb.ModelSpec:
    signature = asked.signature_name or protocol.DEFAULT
    return pb.ModelSpec(name=version.model, version=Int64Value(value=version.number), signature_name=signature)


def _features(example: pb.Example) -> dict[str, Any]:
    """A feature with no value is a missing one."""
    found: dict[str, Any] = {}
    for name, feature in example.features.feature.items():
        values = getattr(feature, feature.WhichOneof("kind") or "bytes_list").value
        found[name] = list(values) if len(values) else None
    return found


def _read(tensor: pb.TensorProto, most: int) -> Values:
    """A list of values that is shorter than the shape repeats its last, as in TensorFlow."""
    shape = [dim.size for dim in tensor.tensor_shape.dim]
    if tensor.dtype == pb.DT_STRING:
        count = math.prod(checked_shape(shape, min(most, limits.ROWS)))
        texts = list(tensor.string_val)
        if not 0 < len(texts) <= count or len(texts[-1]) * (count - len(texts)) > limits.BODY_BYTES:
            raise InputError(f"a string tensor of shape {shape} has {len(texts)} values")
        return texts + texts[-1:] * (count - len(texts))
    if tensor.dtype not in TYPES:
        raise InputError("a tensor must hold strings, booleans, integers or floats")
    dtype, field = TYPES[tensor.dtype]
    if raw := tensor.tensor_content:
        return from_raw(raw, dtype, shape)
    count, listed = math.prod(checked_shape(shape, most)), list(getattr(tensor, field))
    if not 0 < len(listed) <= count:
        raise InputError(f"a tensor of shape {shape} has {len(listed)} values")
    values = numbers(listed, "<u2").view(dtype) if field == "half_val" else numbers(listed, dtype)
    return np.pad(values, (0, count - len(values)), "edge").reshape(shape)


PREDICTION = {
    "Predict": Method(pb.PredictRequest, predict, queues=True),
    "Classify": Method(pb.ClassificationRequest, classify, queues=True),
    "GetModelMetadata": Method(pb.GetModelMetadataRequest, metadata),
}
MODEL = {"GetModelStatus": Method(pb.GetModelStatusRequest, status)}
