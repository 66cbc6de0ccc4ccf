"""The Open Inference Protocol's REST API, under /v2, with Triton's binary tensors and compression."""

import zlib
from collections.abc import Iterator
from typing import Any

import orjson
from starlette.responses import Response

from wardround.errors import InputError
from wardround_inference import limits
from wardround_inference.protocols import open_inference as protocol
from wardround_inference.protocols.inputs import Values, cases_from
from wardround_inference.protocols.outputs import tensors
from wardround_inference.rest.exchange import Exchange, endpoint, json_response

MODEL = "/v2/models/{model}(?:/versions/{version})?"
HEADER_LENGTH = "inference-header-content-length"
WORTH_COMPRESSING = 2048


async def infer(exchange: Exchange) -> Response:
    handler, call, body = exchange.handler, exchange.call, exchange.body
    length = exchange.header(HEADER_LENGTH) or str(len(body))
    if not (length.isdecimal() and len(length) < 12 and int(length) <= len(body)):
        raise InputError("Inference-Header-Content-Length must be the length of the JSON at the start of the body")
    document = limits.parse_json(body[: int(length)])
    call.routing_key = call.routing_key or str(_parameters(document).get("routing_key", ""))
    version = handler.choose(call, exchange.path["model"], exchange.path["version"])
    wanted = {str(one.get("name")): _parameters(one) for one in _objects(document, "outputs")}
    cases = cases_from(version, protocol.named(_inputs(document, body, int(length))))
    answers = await handler.diagnose_all(call, cases)

    outputs, raw = [], []
    for name, tensor in tensors(answers, cases.original, wanted).items():
        output = protocol.describe(name, tensor)
        if wanted.get(name, {}).get("binary_data", _parameters(document).get("binary_data_output")):
            raw.append(protocol.write_binary(tensor))
            output["parameters"] = {"binary_data_size": len(raw[-1])}
        else:
            output["data"] = tensor if isinstance(tensor, list) else tensor.ravel().tolist()  # NaN becomes null
        outputs.append(output)
    reply = {"model_name": version.model, "model_version": str(answers[0].version.number)}
    head = orjson.dumps({**reply, "id": str(document.get("id") or call.id), "outputs": outputs})
    content, headers = b"".join((head, *raw)), {HEADER_LENGTH: str(len(head))} if raw else {}
    if len(content) > WORTH_COMPRESSING:
        accepted = exchange.header("accept-encoding").replace(" ", "").split(",")
        if encoding := next((one for one in accepted if one in ("gzip", "deflate")), None):
            content = zlib.compress(content, 1, zlib.MAX_WBITS + 16 * (encoding == "gzip"))
            headers["content-encoding"] = encoding
    return Response(content, headers=headers, media_type="application/octet-stream" if raw else "application/json")


async def model_metadata(exchange: Exchange) -> Response:
    route = exchange.handler.route(exchange.call, exchange.path["model"])
    return json_response(protocol.model_metadata(route, route.named(exchange.path["version"] or "stable")))


async def model_ready(exchange: Exchange) -> Response:
    route = exchange.handler.route(exchange.call, exchange.path["model"])
    return json_response({"name": route.named(exchange.path["version"] or "stable").model, "ready": True})


async def server_metadata(_exchange: Exchange) -> Response:
    return json_response(protocol.server_metadata())


async def live(_exchange: Exchange) -> Response:
    return json_response({"live": True})


async def ready(exchange: Exchange) -> Response:
    """Clients disagree on the key, so both are sent."""
    state = exchange.handler.ready
    return json_response({"live": state, "ready": state}, 200 if state else 503)


def _inputs(document: dict[str, Any], body: bytes, start: int) -> Iterator[tuple[object, Values]]:
    for tensor in _objects(document, "inputs"):
        datatype, shape, size = tensor.get("datatype"), tensor.get("shape"), _parameters(tensor).get("binary_data_size")
        if size is None:
            yield tensor.get("name"), protocol.read_listed(datatype, shape, tensor.get("data"))
        elif isinstance(size, int) and 0 <= size <= len(body) - start:
            yield tensor.get("name"), protocol.read_binary(datatype, shape, body[start : start + size])
            start += size
        else:
            raise InputError("a tensor's binary_data_size goes past the end of the body")
    if start != len(body):
        raise InputError("the body holds more binary data than its tensors claim")


def _objects(document: dict[str, Any], key: str) -> list[dict[str, Any]]:
    found = document.get(key) or []
    if not isinstance(found, list) or not all(isinstance(one, dict) for one in found):
        raise InputError(f"`{key}` must be a list of objects")
    return found


def _parameters(document: dict[str, Any]) -> dict[str, Any]:
    found = document.get("parameters") or {}
    if not isinstance(found, dict):
        raise InputError("`parameters` must be an object")
    return found


ENDPOINTS = [
    endpoint("POST", f"{MODEL}/infer", infer),
    endpoint("GET", f"{MODEL}/ready", model_ready),
    endpoint("GET", MODEL, model_metadata),
    endpoint("GET", "/v2/?", server_metadata),
    endpoint("GET", "/v2/health/live", live, public=True),
    endpoint("GET", "/v2/health/ready", ready, public=True),
]
