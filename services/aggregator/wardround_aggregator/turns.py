"""Large transfers take turns, so that gRPC's buffers for them do not grow with the number of sites."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from wardround.federation.wire import CHUNK

AT_ONCE = 2
SECONDS = 0.5
"""A transfer that takes longer goes on, but lets the next one start: a slow link fills no buffers."""


class Turns:
    def __init__(self) -> None:
        self._free = asyncio.Semaphore(AT_ONCE)

    @asynccontextmanager
    async def turn(self, size: int) -> AsyncIterator[None]:
        if size <= CHUNK:
            yield
            return
        await self._free.acquire()
        held = [self._free]

        def release() -> None:
            if held:
                held.pop().release()

        timer = asyncio.get_running_loop().call_later(SECONDS, release)
        try:
            yield
        finally:
            timer.cancel()
            release()
