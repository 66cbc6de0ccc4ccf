"""The OpenAPI document of the native API. Its schemas are those of the types that the Python client reads."""

from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from wardround.diagnosis import Batch, Diagnosis, Problem, ServedModel, ServedModels
from wardround_inference import limits

ERRORS = {
    400: "The input cannot be read.",
    401: "The key is missing, unknown, expired or revoked.",
    403: "The key is not for this model.",
    404: "There is no such model, version or diagnosis.",
    408: "The body arrived too slowly.",
    409: "This version or service cannot do what was asked.",
    413: "The request is past a limit.",
    415: "The Content-Encoding is not gzip or deflate.",
    429: "The key has used up its rate. See Retry-After.",
    503: "The queue is full, or the model is loading. See Retry-After.",
}
DESCRIPTION = (
    "Diagnoses images and table rows. An input unlike the training data gets `abstained` and a reason, with status "
    "200. The same models answer TF Serving's API under /v1, and the Open Inference Protocol under /v2."
)
TEXT = {"type": "string"}
FILE = {"type": "string", "format": "binary"}
ROW = {"type": "object", "additionalProperties": {"type": ["number", "string", "boolean", "null"]}}


def _object(closed: bool = False, **properties: object) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": not closed,
    }


def _list(items: object, most: int) -> dict[str, Any]:
    return {"type": "array", "items": items, "minItems": 1, "maxItems": most}


def _parameter(name: str, place: str, description: str, **schema: object) -> dict[str, Any]:
    return {"name": name, "in": place, "required": place == "path", "description": description, "schema": schema}


def _schema(kind: type[BaseModel]) -> dict[str, str]:
    return {"$ref": f"#/components/schemas/{kind.__name__}"}


def _operation(
    name: str, summary: str, answer: object, parameters: list[Any], bodies: dict[str, Any] | None = None
) -> dict[str, Any]:
    responses = {"200": {"description": "Done.", "content": {"application/json": {"schema": answer}}}}
    for status, meaning in ERRORS.items():
        content = {"application/problem+json": {"schema": _schema(Problem)}}
        responses[str(status)] = {"description": meaning, "content": content}
    operation = {"operationId": name, "summary": summary, "parameters": parameters, "responses": responses}
    if bodies is None:
        return {"get": operation}
    body = {"required": True, "content": {kind: {"schema": schema} for kind, schema in bodies.items()}}
    return {"post": {**operation, "requestBody": body}}


@cache
def document(keys: bool) -> dict[str, Any]:
    model = _parameter("model", "path", "The model's name.", **TEXT)
    wanted = _parameter(
        "version", "query", "A number, or stable, canary or previous.", **TEXT, pattern="^[0-9A-Za-z]+$"
    )
    options = [
        model,
        wanted,
        _parameter("explain", "query", "Adds a heat map, or each column's contribution.", type="boolean"),
        _parameter("Routing-Key", "header", "Requests with one key stay on one version during a rollout.", **TEXT),
    ]
    one = {
        "multipart/form-data": _object(file=FILE),
        "application/octet-stream": FILE,
        "application/json": _object(features=ROW),
    }
    several = {
        "multipart/form-data": _object(file=_list(FILE, limits.IMAGES)),
        "application/json": _object(features=_list(ROW, limits.ROWS)),
    }
    labels = {"type": "array", "items": TEXT}
    truth = {"application/json": {"oneOf": [_object(True, label=TEXT), _object(True, labels=labels)]}}
    diagnosis = _parameter("id", "path", "The diagnosis's id.", **TEXT)
    kinds = (Diagnosis, Batch, ServedModels, Problem)
    schemas = models_json_schema([(kind, "validation") for kind in kinds], ref_template="#/components/schemas/{model}")
    return {
        "openapi": "3.1.0",
        "info": {"title": "Wardround", "version": version("wardround"), "description": DESCRIPTION},
        "paths": {
            "/api/v1/models": _operation("listModels", "List the models", _schema(ServedModels), []),
            "/api/v1/models/{model}": _operation("getModel", "Describe a model", _schema(ServedModel), [model, wanted]),
            "/api/v1/models/{model}/diagnose": _operation(
                "diagnose", "Diagnose an image or a row", _schema(Diagnosis), options, one
            ),
            "/api/v1/models/{model}/batch": _operation(
                "diagnoseBatch", "Diagnose several, each with its own result or error", _schema(Batch), options, several
            ),
            "/api/v1/diagnoses/{id}/outcome": _operation(
                "recordOutcome", "Report the true label", _object(id=TEXT, labels=labels), [diagnosis], truth
            ),
        },
        "components": {
            "schemas": schemas[1]["$defs"],
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"key": []}] if keys else [],
    }
