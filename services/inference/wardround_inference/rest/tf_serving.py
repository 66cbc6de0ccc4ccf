"""TF Serving's REST API, under /v1. KServe's first protocol is the same, with a few more keys."""

import json
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from starlette.responses import Response

from wardround.errors import InputError
from wardround_inference import limits
from wardround_inference.catalog import Version
from wardround_inference.protocols.inputs import Values, cases_from
from wardround_inference.protocols.outputs import class_scores, tensors
from wardround_inference.protocols.tf_serving import columns, is_original, signatures, status
from wardround_inference.rest.exchange import Exchange, endpoint, json_response

MODEL = "/v1/models/{model}(?:/versions/{version}|/labels/{label})?"


async def predict(exchange: Exchange) -> Response:
    version, document = _choose(exchange), limits.parse_json(exchange.body)
    by_row = "instances" in document
    if by_row == ("inputs" in document):
        raise InputError("the body must have either `instances` or `inputs`")
    given = document["instances" if by_row else "inputs"]
    inputs: dict[str, Values]
    if by_row and not (isinstance(given, list) and given):
        raise InputError("`instances` must be a list of at least one case")
    if by_row and _is_named(given[0]):
        inputs = columns(version, given, {})
    else:
        named = given if _is_named(given) else {"": given}
        inputs = {name: values if isinstance(values, list) else [values] for name, values in named.items()}
    cases = cases_from(version, inputs, is_original(version, document.get("signature_name")))
    answers = await exchange.handler.diagnose_all(exchange.call, cases)
    outputs = {
        name: tensor if isinstance(tensor, list) else tensor.tolist()
        for name, tensor in tensors(answers, cases.original).items()
    }
    result: Any = outputs
    if len(outputs) == 1:
        [result] = outputs.values()
    elif by_row:
        result = [dict(zip(outputs, row, strict=True)) for row in zip(*outputs.values(), strict=True)]
    return _response({"predictions" if by_row else "outputs": result})


async def classify(exchange: Exchange) -> Response:
    version, document = _choose(exchange), limits.parse_json(exchange.body)
    if not isinstance(examples := document.get("examples"), list):
        raise InputError("the body must have `examples`, a list of objects")
    cases = cases_from(version, columns(version, examples, document.get("context", {})), original=False)
    answers = await exchange.handler.diagnose_all(exchange.call, cases)
    return _response({"results": [class_scores(answer) for answer in answers]})


async def model_status(exchange: Exchange) -> Response:
    route = exchange.handler.route(exchange.call, exchange.path["model"])
    document = _as_json(status(route, exchange.path["version"] or exchange.path["label"]))
    return json_response({**document, "name": route.stable.model, "ready": True})


async def metadata(exchange: Exchange) -> Response:
    version = _choose(exchange, "stable")
    spec = {"name": version.model, "signature_name": "", "version": str(version.number)}
    return json_response({"model_spec": spec, "metadata": {"signature_def": _as_json(signatures(version))}})


async def models(exchange: Exchange) -> Response:
    return json_response({"models": [model["name"] for model in exchange.handler.models(exchange.call)]})


def _choose(exchange: Exchange, otherwise: str = "") -> Version:
    path = exchange.path
    return exchange.handler.choose(exchange.call, path["model"], path["version"] or path["label"] or otherwise)


def _is_named(value: object) -> bool:
    return isinstance(value, dict) and value.keys() != {"b64"}


def _as_json(message: Message) -> dict[str, Any]:
    return MessageToDict(message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True)


def _response(document: object) -> Response:
    """With NaN as TF Serving writes it. Its clients expect that, and some would read null as zero."""
    return Response(json.dumps(document), media_type="application/json")


ENDPOINTS = [
    endpoint("POST", f"{MODEL}:predict", predict),
    endpoint("POST", f"{MODEL}:classify", classify),
    endpoint("GET", f"{MODEL}/metadata", metadata),
    endpoint("GET", MODEL, model_status),
    endpoint("GET", "/v1/models", models),
]
