"""The Open Inference Protocol's gRPC service."""

from collections.abc import Iterator

from wardround.errors import InputError, NotFoundError, UnavailableError
from wardround.rpc.outside import open_inference_pb2 as pb
from wardround_inference.handler import Call, Handler
from wardround_inference.protocols import open_inference as protocol
from wardround_inference.protocols.inputs import Values, cases_from
from wardround_inference.protocols.outputs import tensors
from wardround_inference.rpc.method import Method


async def infer(handler: Handler, call: Call, request: pb.ModelInferRequest) -> pb.ModelInferResponse:
    if "routing_key" in request.parameters:
        call.routing_key = call.routing_key or request.parameters["routing_key"].string_param
    version = handler.choose(call, request.model_name, request.model_version)
    cases = cases_from(version, protocol.named(_inputs(request)))
    answers = await handler.diagnose_all(call, cases)
    outputs = tensors(answers, cases.original, [output.name for output in request.outputs])
    # Always raw, which is all that tritonclient reads.
    return pb.ModelInferResponse(
        model_name=version.model,
        model_version=str(answers[0].version.number),
        id=request.id or call.id,
        outputs=[pb.Tensor(**protocol.describe(name, tensor)) for name, tensor in outputs.items()],
        raw_output_contents=map(protocol.write_binary, outputs.values()),
    )


async def model_metadata(handler: Handler, call: Call, request: pb.ModelRequest) -> pb.ModelMetadataResponse:
    route = handler.route(call, request.name)
    return pb.ModelMetadataResponse(**protocol.model_metadata(route, route.named(request.version or "stable")))


async def model_ready(handler: Handler, call: Call, request: pb.ModelRequest) -> pb.Ready:
    try:
        handler.route(call, request.name).named(request.version or "stable")
    except (NotFoundError, UnavailableError):
        return pb.Ready(ready=False)
    return pb.Ready(ready=True)


async def server_metadata(_handler: Handler, _call: Call, _request: pb.Nothing) -> pb.ServerMetadataResponse:
    return pb.ServerMetadataResponse(**protocol.server_metadata())


async def live(_handler: Handler, _call: Call, _request: pb.Nothing) -> pb.Live:
    return pb.Live(live=True)


async def ready(handler: Handler, _call: Call, _request: pb.Nothing) -> pb.Ready:
    return pb.Ready(ready=handler.ready)


def _inputs(request: pb.ModelInferRequest) -> Iterator[tuple[str, Values]]:
    raw = request.raw_input_contents
    if raw and len(raw) != len(request.inputs):
        raise InputError("raw_input_contents must have one entry for each input")
    for index, tensor in enumerate(request.inputs):
        if raw:
            yield tensor.name, protocol.read_binary(tensor.datatype, list(tensor.shape), raw[index])
            continue
        filled = tensor.contents.ListFields()
        if len(filled) != 1 or (filled[0][0].name == "bytes_contents") != (tensor.datatype == "BYTES"):
            raise InputError("a tensor's contents must be in the one field that suits its datatype")
        yield tensor.name, protocol.read_listed(tensor.datatype, list(tensor.shape), list(filled[0][1]))


METHODS = {
    "ModelInfer": Method(pb.ModelInferRequest, infer, queues=True),
    "ModelMetadata": Method(pb.ModelRequest, model_metadata),
    "ModelReady": Method(pb.ModelRequest, model_ready),
    "ServerMetadata": Method(pb.Nothing, server_metadata),
    "ServerLive": Method(pb.Nothing, live, public=True),
    "ServerReady": Method(pb.Nothing, ready, public=True),
}
