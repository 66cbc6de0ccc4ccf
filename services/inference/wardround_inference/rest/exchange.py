"""One HTTP request, as an adapter sees it, and the shape of a route."""

import re
import zlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

import orjson
from starlette.requests import Request
from starlette.responses import Response

from wardround.errors import InputError
from wardround.web.bodies import chunks, too_large
from wardround_inference import limits
from wardround_inference.handler import Call, Handler


class UnsupportedError(InputError):
    """The body is compressed in a way that the service does not read."""

    http_status = 415


@dataclass(slots=True)
class Exchange:
    handler: Handler
    call: Call
    request: Request
    headers: dict[bytes, bytes]
    path: dict[str, str]
    body: bytes = b""

    def header(self, name: str) -> str:
        return self.headers.get(name.encode(), b"").decode("latin-1")

    async def read_body(self) -> None:
        """Inflates as it goes, so a bomb is refused at the limit."""
        if int(self.headers.get(b"content-length", 0)) > limits.BODY_BYTES:
            raise too_large(limits.BODY_BYTES)
        encoding = self.header("content-encoding").lower()
        if encoding not in ("", "identity", "gzip", "deflate"):
            raise UnsupportedError("Content-Encoding must be gzip or deflate")
        inflater = zlib.decompressobj(32 + zlib.MAX_WBITS) if encoding in ("gzip", "deflate") else None
        parts = []
        async for chunk in chunks(self.request.receive, limits.BODY_BYTES):
            try:
                parts.append(inflater.decompress(chunk, limits.BODY_BYTES + 1 - self.call.held) if inflater else chunk)
            except zlib.error as error:
                raise InputError(f"the body is not valid {encoding}: {error}") from None
            self.handler.hold(self.call, len(parts[-1]))
            if self.call.held > limits.BODY_BYTES:
                raise too_large(limits.BODY_BYTES)
            if inflater and inflater.unused_data:
                raise InputError(f"the body goes on after the end of its {encoding} stream")
        if inflater and not inflater.eof:
            raise InputError(f"the body's {encoding} stream is cut short")
        self.body = b"".join(parts)


@dataclass(frozen=True)
class Endpoint:
    method: Literal["GET", "POST"]
    pattern: re.Pattern[str]
    answer: Callable[[Exchange], Awaitable[Response]]
    public: bool = False
    """It needs no key, and is not logged or counted."""


def endpoint(
    method: Literal["GET", "POST"], path: str, answer: Callable[[Exchange], Awaitable[Response]], public: bool = False
) -> Endpoint:
    """`path` is a regular expression in which `{name}` stands for one segment."""
    return Endpoint(method, re.compile(re.sub(r"{(\w+)}", r"(?P<\1>[^/:]+)", path)), answer, public)


def json_response(document: Any, status: int = 200) -> Response:
    return Response(orjson.dumps(document), status, media_type="application/json")
