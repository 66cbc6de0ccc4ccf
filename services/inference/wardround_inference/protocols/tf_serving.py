"""TF Serving's signatures, status and examples."""

from collections.abc import Mapping, Sequence
from typing import Any

from wardround.errors import InputError
from wardround.rpc.outside import tf_serving_pb2 as pb
from wardround_inference import limits
from wardround_inference.catalog import Route, Version
from wardround_inference.protocols.inputs import Values
from wardround_inference.protocols.outputs import Port, ports

DEFAULT = "serving_default"
OURS = "diagnose"
"""The signature under which even an imported model takes plain pixels, and answers as every other model does."""


def is_original(version: Version, signature_name: object) -> bool:
    """Any other name means the default, so that a client written for `predict` or `predict_images` works as it is."""
    return version.manifest.signature is not None and signature_name != OURS


def signatures(version: Version) -> pb.SignatureDefMap:
    def info(port: Port) -> pb.TensorInfo:
        shape = pb.TensorShapeProto(dim=[pb.TensorShapeProto.Dim(size=size) for size in (-1, *port.shape)])
        return pb.TensorInfo(
            name=f"{port.name}:0", dtype=pb.DT_STRING if port.text else pb.DT_FLOAT, tensor_shape=shape
        )

    signature = version.manifest.signature
    result = pb.SignatureDefMap()
    for name in {DEFAULT, *((signature.name, OURS) if signature else ())}:
        inputs, outputs = ({port.name: info(port) for port in side} for side in ports(version, name != OURS))
        definition = pb.SignatureDef(inputs=inputs, outputs=outputs, method_name="tensorflow/serving/predict")
        result.signature_def[name].CopyFrom(definition)
    return result


def status(route: Route, wanted: str) -> pb.GetModelStatusResponse:
    """The stable version comes first, since clients take the first for the one that answers them."""
    versions = [route.named(wanted)] if wanted else route.offered
    response = pb.GetModelStatusResponse()
    for version in versions:
        response.model_version_status.add(version=version.number, state="AVAILABLE", status={})
    return response


def columns(version: Version, examples: Sequence[Any], context: Mapping[str, Any]) -> dict[str, Values]:
    """Rows, each a mapping that `context` adds to, as named inputs."""
    limits.check_batch(len(examples), version.batch_limit)
    if not all(isinstance(example, Mapping) for example in (*examples, context)):
        raise InputError("either every instance is an object of named inputs, or none is")
    if any(example.keys() != examples[0].keys() for example in examples):
        raise InputError("every instance must name the same inputs; give a missing value as null")
    if len(examples) * len(context) > limits.VALUES:
        raise InputError("the context is too large to add to every example")
    shared: dict[str, Values] = {name: [value] * len(examples) for name, value in context.items()}
    return shared | {name: [example[name] for example in examples] for name in examples[0]}
