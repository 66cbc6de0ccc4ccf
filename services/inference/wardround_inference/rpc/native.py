"""The gRPC service wardround.v1.Diagnosis."""

from collections.abc import Sequence
from typing import Any

from google.protobuf.struct_pb2 import Struct

from wardround.errors import InputError
from wardround.rpc.v1 import diagnosis_pb2 as pb
from wardround_inference import limits
from wardround_inference.answer import Answer
from wardround_inference.handler import Call, Cases, Handler
from wardround_inference.rpc.method import Method


async def diagnose(handler: Handler, call: Call, request: pb.DiagnoseRequest) -> pb.DiagnoseReply:
    files, rows = ([], [request.features]) if request.HasField("features") else ([request.file], [])
    [answer] = await handler.diagnose_all(call, _cases(handler, call, request, files, rows), request.explain)
    return _reply(answer)


async def batch(handler: Handler, call: Call, request: pb.BatchRequest) -> pb.BatchReply:
    cases = _cases(handler, call, request, request.files, request.features)
    reply = pb.BatchReply()
    for answer in await handler.diagnose(call, cases, request.explain):
        if error := answer.score.get("error"):
            reply.results.add(error={"status": error[0], "detail": error[1]})
        else:
            reply.results.add(diagnosis=_reply(answer))
    return reply


async def models(handler: Handler, call: Call, _request: pb.ModelsRequest) -> pb.ModelsReply:
    reply = pb.ModelsReply()
    for model in handler.models(call):
        reply.models.add().update(model)
    return reply


async def outcome(handler: Handler, call: Call, request: pb.OutcomeRequest) -> pb.OutcomeReply:
    await handler.record_outcome(call, request.id, list(request.labels))
    return pb.OutcomeReply()


def _cases(
    handler: Handler,
    call: Call,
    request: pb.DiagnoseRequest | pb.BatchRequest,
    files: Sequence[bytes],
    rows: Sequence[Struct],
) -> Cases:
    version = handler.choose(call, request.model, str(request.version or ""))
    if rows if version.takes_images else files:
        raise InputError(f"{version.model} takes {'image files' if version.takes_images else 'rows, as `features`'}")
    limits.check_batch(len(files) + len(rows), version.batch_limit)
    return Cases(list(files) or [{name: _value(value) for name, value in row.fields.items()} for row in rows])


def _value(value: Any) -> object:
    kind = value.WhichOneof("kind")
    if kind in ("struct_value", "list_value"):
        raise InputError("a feature must be a number, text, true, false or null")
    return None if kind in (None, "null_value") else getattr(value, kind)


def _reply(answer: Answer) -> pb.DiagnoseReply:
    document = answer.document()
    if explanation := document.get("explanation"):
        document["explanation"] = {**explanation, "heat_map": [{"values": r} for r in explanation.get("heat_map", ())]}
    return pb.DiagnoseReply(**document)


METHODS = {
    "Diagnose": Method(pb.DiagnoseRequest, diagnose, queues=True),
    "DiagnoseBatch": Method(pb.BatchRequest, batch, queues=True),
    "ListModels": Method(pb.ModelsRequest, models),
    "RecordOutcome": Method(pb.OutcomeRequest, outcome),
}
