"""Wardround's errors, to and from gRPC's status. An error keeps its class and its message across a call."""

from typing import Any

import grpc

from wardround import errors
from wardround.errors import UnavailableError, WardroundError

_KIND = "wardround-error"
_KINDS = {
    name: kind for name, kind in vars(errors).items() if isinstance(kind, type) and issubclass(kind, WardroundError)
}
_LONGEST = 2000
"""Bytes of a message. It travels escaped in a header, and gRPC drops headers past 8 KB."""


class UnreachableError(UnavailableError):
    """No answer came, so the call may or may not have been carried out."""


def status_of(error: WardroundError) -> tuple[grpc.StatusCode, str, tuple[tuple[str, str], ...]]:
    """The code, details and trailing metadata: `await context.abort(*status_of(error))` in an asyncio server."""
    kind = next(kind.__name__ for kind in type(error).__mro__ if kind.__name__ in _KINDS)
    details = str(error).encode(errors="replace")[:_LONGEST].decode(errors="ignore")
    return grpc.StatusCode[error.grpc_code], details, ((_KIND, kind),)


def abort(context: grpc.ServicerContext, error: WardroundError) -> None:
    """Ends a call in a threaded server."""
    code, details, metadata = status_of(error)
    context.set_trailing_metadata(metadata)
    context.abort(code, details)


def error_from(failure: grpc.RpcError, peer: str) -> WardroundError:
    """The error to raise for a failed call. `peer` reads like "the registry at hub.example:7443"."""
    call: Any = failure
    code, details = call.code(), call.details() or ""
    for key, value in call.trailing_metadata() or ():
        if key == _KIND and value in _KINDS:
            return _KINDS[value](details)
    if code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED):
        return UnreachableError(f"cannot reach {peer}: {details.rpartition('last error: ')[2]}")
    # gRPC has one code for a message that is too large, and for a server that is busy and may be asked again.
    if code == grpc.StatusCode.RESOURCE_EXHAUSTED and "larger than max" in details:
        return errors.TooLargeError(f"{peer} refused the call: {details}")
    return UnavailableError(f"{peer} failed ({code.name}): {details}")
