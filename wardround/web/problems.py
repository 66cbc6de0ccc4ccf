"""Errors as RFC 9457 problem documents, and the ones that only a busy or slow connection causes."""

from http import HTTPStatus
from typing import Any

import orjson
from starlette.responses import Response

from wardround.errors import InputError, UnavailableError, WardroundError


class OverloadedError(UnavailableError):
    """There is no room for the request now."""

    grpc_code = "RESOURCE_EXHAUSTED"


class RateLimitedError(OverloadedError):
    """The caller's key has used up its rate."""

    http_status = 429


class TooSlowError(InputError):
    """A request's body did not arrive in time."""

    http_status = 408


def problem(status: int, detail: str) -> dict[str, Any]:
    return {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}


def error_headers(status: int) -> dict[str, str]:
    return {
        401: {"www-authenticate": "Bearer"},
        408: {"connection": "close"},
        429: {"retry-after": "1"},
        503: {"retry-after": "1"},
    }.get(status, {})


def problem_response(error: WardroundError) -> Response:
    status = error.http_status
    return Response(
        orjson.dumps(problem(status, str(error))), status, error_headers(status), "application/problem+json"
    )
