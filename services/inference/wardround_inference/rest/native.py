"""The native REST API, under /api/v1."""

from typing import Any

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.responses import Response

from wardround.errors import InputError
from wardround.web.problems import problem
from wardround_inference import limits
from wardround_inference.catalog import Version, describe
from wardround_inference.handler import Cases
from wardround_inference.rest.exchange import Exchange, endpoint, json_response


async def diagnose(exchange: Exchange) -> Response:
    version, explain = _options(exchange)
    items: list[Any]
    if version.takes_images:
        items = _uploads(exchange) or [exchange.body]
        if len(items) > 1:
            raise InputError("this call takes one file; send several to .../batch")
    else:
        items = [_features(exchange, version)]
        if not isinstance(items[0], dict):
            raise InputError("`features` must be an object of column names and values; send a list to .../batch")
    [answer] = await exchange.handler.diagnose_all(exchange.call, Cases(items), explain)
    return json_response(answer.document())


async def batch(exchange: Exchange) -> Response:
    version, explain = _options(exchange)
    items = _uploads(exchange) if version.takes_images else _features(exchange, version)
    if version.takes_images and not items:
        raise InputError("send the images as multipart/form-data, each in a part named `file`")
    if not version.takes_images and not (isinstance(items, list) and all(isinstance(row, dict) for row in items)):
        raise InputError("`features` must be a list of rows, each an object of column names and values")
    answers = await exchange.handler.diagnose(exchange.call, Cases(items), explain)
    results = [
        {"error": problem(*one.score["error"])} if "error" in one.score else {"diagnosis": one.document()}
        for one in answers
    ]
    return json_response({"results": results})


async def models(exchange: Exchange) -> Response:
    return json_response({"models": exchange.handler.models(exchange.call)})


async def model(exchange: Exchange) -> Response:
    route = exchange.handler.route(exchange.call, exchange.path["model"])
    return json_response(describe(route, route.named(_version(exchange) or "stable")))


async def outcome(exchange: Exchange) -> Response:
    document = limits.parse_json(exchange.body)
    labels = [document["label"]] if "label" in document else document.get("labels")
    if len(document) != 1 or not isinstance(labels, list) or not all(isinstance(label, str) for label in labels):
        raise InputError('send {"label": "..."}, or for a multi-label model {"labels": [...]}')
    await exchange.handler.record_outcome(exchange.call, exchange.path["id"], labels)
    return json_response({"id": exchange.path["id"], "labels": labels})


def _version(exchange: Exchange) -> str:
    given = exchange.request.query_params.getlist("version")
    if given and not (len(given) == 1 and given[0].isascii() and given[0].isalnum()):
        raise InputError("`version` must be one number, or stable, canary or previous")
    return given[0] if given else ""


def _options(exchange: Exchange) -> tuple[Version, bool]:
    wanted, explain = "", "false"
    if exchange.request.scope["query_string"]:
        wanted, explain = _version(exchange), ",".join(exchange.request.query_params.getlist("explain") or ["false"])
        if explain.lower() not in ("true", "false", "1", "0"):
            raise InputError("`explain` must be true or false")
    return exchange.handler.choose(exchange.call, exchange.path["model"], wanted), explain.lower() in ("true", "1")


def _features(exchange: Exchange, version: Version) -> Any:
    hint = f'{version.model} takes a table row, as {{"features": {{...}}}}'
    try:
        return limits.parse_json(exchange.body)["features"]
    except KeyError:
        raise InputError(hint) from None
    except InputError as error:
        raise type(error)(f"{hint}: {error}") from None


def _uploads(exchange: Exchange) -> list[bytes]:
    """The parts named `file`. A body that is not multipart has none, whatever its Content-Type claims."""
    body = exchange.body
    if not exchange.header("content-type").lower().startswith("multipart/") or not body[:8].lstrip().startswith(b"--"):
        return []
    headers: list[list[bytes]] = []
    parts: list[list[bytes]] = []
    complete = []

    def begin() -> None:
        limits.check_batch(len(parts) + 1, limits.IMAGES)
        headers.append([])
        parts.append([])

    callbacks: Any = {
        "on_part_begin": begin,
        "on_header_value": lambda data, start, end: headers[-1].append(data[start:end]),
        "on_part_data": lambda data, start, end: parts[-1].append(data[start:end]),
        "on_end": lambda: complete.append(True),
    }
    boundary = parse_options_header(exchange.header("content-type"))[1].get(b"boundary")
    if not boundary:
        raise InputError("the multipart Content-Type names no boundary; let your HTTP library set that header")
    try:
        MultipartParser(boundary, callbacks).write(body)
    except FormParserError as error:
        raise InputError(f"the multipart body is not valid: {error}") from None
    if not complete:
        raise InputError("the multipart body is cut short")
    files = [
        b"".join(part)
        for values, part in zip(headers, parts, strict=True)
        if any(parse_options_header(value)[1].get(b"name") == b"file" for value in values)
    ]
    if not files:
        raise InputError("the multipart body has no part named `file`")
    return files


ENDPOINTS = [
    endpoint("POST", "/api/v1/models/{model}/diagnose", diagnose),
    endpoint("POST", "/api/v1/models/{model}/batch", batch),
    endpoint("POST", "/api/v1/diagnoses/{id}/outcome", outcome),
    endpoint("GET", "/api/v1/models", models),
    endpoint("GET", "/api/v1/models/{model}", model),
]
