"""The ASGI application: finds the endpoint, checks the key before reading a body, and words errors by protocol."""

import asyncio
from collections.abc import Awaitable

import orjson
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from wardround.errors import InputError, NotFoundError, WardroundError
from wardround.web.problems import error_headers, problem_response
from wardround_inference.handler import CALLER_GONE, Call, Handler, internal
from wardround_inference.rest import native, open_inference, operations, tf_serving
from wardround_inference.rest.exchange import Endpoint, Exchange

PROTOCOLS = {"/v1": ("tf-serving-rest", tf_serving.ENDPOINTS), "/v2": ("oip-rest", open_inference.ENDPOINTS)}
NATIVE = ("rest", native.ENDPOINTS + operations.ENDPOINTS)


class MethodError(InputError):
    """The path exists, but for another method."""

    http_status = 405


class App:
    def __init__(self, handler: Handler) -> None:
        self.handler = handler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        protocol, endpoints = PROTOCOLS.get(scope["path"][:3], NATIVE)
        headers = dict(scope["headers"])
        call = Call(protocol, headers.get(b"x-request-id", b"").decode("latin-1"))
        exchange = Exchange(self.handler, call, Request(scope, receive), headers, {})
        public, status = False, CALLER_GONE
        try:
            try:
                endpoint = _find(endpoints, exchange)
                public = endpoint.public
                response = await (endpoint.answer(exchange) if public else self._admit(endpoint, exchange))
            except ClientDisconnect:
                return
            except WardroundError as error:
                response = _refusal(protocol, error)
            except Exception as error:  # noqa: BLE001 (the caller gets a 500, and the log gets where it happened)
                response = _refusal(protocol, internal(call, error))
            status = response.status_code
            if status == MethodError.http_status:
                response.headers["allow"] = _allowed(endpoints, scope)
            response.raw_headers.append((b"x-request-id", call.id.encode()))
            if self.handler.draining:
                response.headers["connection"] = "close"  # so that callers move on before the port closes
            await response(scope, receive, send)
        finally:
            if not public:
                self.handler.finish(call, status)

    async def _admit(self, endpoint: Endpoint, exchange: Exchange) -> Response:
        handler, call = self.handler, exchange.call
        call.grant = handler.keys.admit(exchange.header)
        if endpoint.method == "GET":
            return await endpoint.answer(exchange)
        if model := exchange.path.get("model"):
            # A request that will be refused is refused before its body is read.
            handler.route(call, model)
            handler.check_room()
        call.routing_key = exchange.header("routing-key")
        await exchange.read_body()
        return await _while_connected(endpoint.answer(exchange), exchange.request.receive)


def _find(endpoints: list[Endpoint], exchange: Exchange) -> Endpoint:
    scope = exchange.request.scope
    method = "GET" if scope["method"] == "HEAD" else scope["method"]
    for endpoint in endpoints:
        if endpoint.method == method and (match := endpoint.pattern.fullmatch(scope["path"])):
            exchange.path = match.groupdict("")
            return endpoint
    if allowed := _allowed(endpoints, scope):
        raise MethodError(f"this path takes {allowed}")
    raise NotFoundError("there is nothing at this path; /docs lists the calls")


def _allowed(endpoints: list[Endpoint], scope: Scope) -> str:
    return ", ".join({one.method for one in endpoints if one.pattern.fullmatch(scope["path"])})


def _refusal(protocol: str, error: WardroundError) -> Response:
    if protocol == NATIVE[0]:
        return problem_response(error)
    status = error.http_status
    return Response(orjson.dumps({"error": str(error)}), status, error_headers(status), "application/json")


async def _while_connected(work: Awaitable[Response], receive: Receive) -> Response:
    """Cancels the work, and so drops its queued jobs, if the caller hangs up."""
    task = asyncio.current_task()
    assert task

    async def watch() -> None:
        await receive()
        task.cancel()

    watcher = asyncio.create_task(watch())
    try:
        return await work
    except asyncio.CancelledError:
        if watcher.done() and not task.uncancel():
            raise ClientDisconnect from None
        raise
    finally:
        watcher.cancel()
