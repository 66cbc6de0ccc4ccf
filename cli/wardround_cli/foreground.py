"""Runs a service until Ctrl-C or SIGTERM."""

import asyncio
import signal
import threading
from collections.abc import Coroutine
from contextlib import suppress

import uvloop


def run_until_stopped(service: Coroutine[None, None, None]) -> None:
    async def run() -> None:
        task = asyncio.create_task(service)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    uvloop.run(run())


def stop_event() -> threading.Event:
    """For a service that has no event loop."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop
