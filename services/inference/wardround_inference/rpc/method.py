"""Wraps an adapter as a gRPC method: the key and the queue are checked before its request is read."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import grpc
from google.protobuf.message import DecodeError, Message

from wardround.errors import InputError, WardroundError
from wardround.rpc.status import status_of
from wardround.web.problems import TooSlowError
from wardround_inference import limits
from wardround_inference.handler import CALLER_GONE, Call, Handler, internal
from wardround_inference.rpc.weight import check_weight


@dataclass(frozen=True)
class Method:
    request: type[Message]
    answer: Callable[[Handler, Call, Any], Awaitable[Message]]
    queues: bool = False
    public: bool = False
    """It needs no key, and is not logged or counted."""


def serve(handler: Handler, protocol: str, method: Method) -> "grpc.RpcMethodHandler[bytes, bytes]":
    async def respond(_requests: object, context: Any) -> bytes:
        metadata = dict(context.invocation_metadata())
        call = Call(protocol, metadata.get("x-request-id", ""), metadata.get("routing-key", ""))
        status = CALLER_GONE
        try:
            if not method.public:
                call.grant = handler.keys.admit(lambda name: metadata.get(name, ""))
            if method.queues:
                handler.check_room()
            request = method.request() if method.public else await _read(handler, call, context, method.request)
            reply = (await method.answer(handler, call, request)).SerializeToString()
            context.set_trailing_metadata((("x-request-id", call.id),))
            status = 200
            return reply
        except WardroundError as error:
            status, (code, details, trailers) = error.http_status, status_of(error)
        except Exception as error:  # noqa: BLE001 (the caller gets INTERNAL, and the log gets where it happened)
            status, (code, details, trailers) = 500, status_of(internal(call, error))
        finally:
            if not method.public:
                handler.finish(call, status)
        await context.abort(code, details, (*trailers, ("x-request-id", call.id)))
        return b""

    # On the wire a unary request is a stream of one. As a stream, it is not read until the call is admitted.
    return grpc.stream_unary_rpc_method_handler(respond)


async def _read(handler: Handler, call: Call, context: Any, kind: type[Message]) -> Message:
    try:
        async with asyncio.timeout(limits.GRPC_READ_SECONDS):
            data = await context.read()
    except TimeoutError:
        raise TooSlowError(f"the request did not arrive within {limits.GRPC_READ_SECONDS} s") from None
    if not isinstance(data, bytes):
        raise InputError("the call carried no request")
    handler.hold(call, len(data))
    check_weight(data, kind.DESCRIPTOR)
    try:
        return kind.FromString(data)
    except DecodeError:
        raise InputError(f"the request is not a valid {kind.DESCRIPTOR.name}") from None
