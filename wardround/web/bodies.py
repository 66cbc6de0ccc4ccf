"""Reads a request's body within a size and a pace."""

import asyncio
from collections.abc import AsyncIterator

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from wardround.errors import TooLargeError
from wardround.web.problems import TooSlowError

SILENCE_SECONDS = 10
SLOWEST_RATE = 16_000
"""Bytes a second, on average, after the first SILENCE_SECONDS."""


def too_large(limit: int) -> TooLargeError:
    return TooLargeError(f"the request is larger than the limit of {limit / 2**20:g} MiB")


async def chunks(receive: Receive, limit: int) -> AsyncIterator[bytes]:
    clock = asyncio.get_running_loop().time
    began, size, more = clock(), 0, True
    while more:
        try:
            async with asyncio.timeout_at(min(clock(), began + size / SLOWEST_RATE) + SILENCE_SECONDS):
                message = await receive()
        except TimeoutError:
            raise TooSlowError(
                f"the request stalled for {SILENCE_SECONDS} s, or arrived at under {SLOWEST_RATE // 1000} kB a second"
            ) from None
        if message["type"] != "http.request":
            raise ClientDisconnect
        size += len(message.get("body", b""))
        if size > limit:
            raise too_large(limit)
        more = message.get("more_body", False)
        yield message.get("body", b"")
