"""Binds a port and runs an ASGI application on it, with bounds on how a request's head may arrive."""

import asyncio
import errno
import signal
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from http import HTTPStatus
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from wardround.errors import InputError
from wardround.web.tls import Tls

HEAD_SECONDS = 10
HEAD_BYTES = 64 * 1024
DRAIN_SECONDS = 25
"""Within the 30 s that Kubernetes allows between SIGTERM and SIGKILL."""


def bind(host: str, port: int, option: str) -> socket.socket:
    """A listening socket. Port 0 picks a free one. `option` is what the user can change if it is busy."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            raise InputError(f"port {port} is in use. Stop what holds it, or choose another with {option}") from None
        raise InputError(f"cannot listen on {host}, port {port}: {error}") from None


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def stop_on_signals() -> asyncio.Event:
    """An event that SIGTERM or Ctrl-C sets."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


class _Bounded(HttpToolsProtocol):
    """uvicorn waits for a request's head for ever, and keeps all of it."""

    _timer: asyncio.TimerHandle | None = None
    _dropping: asyncio.TimerHandle | None = None
    _head = 0

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._await_head()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._timer is not None:
            self._head += len(data)
            if self._head > HEAD_BYTES:
                self._refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._await_head()

    def on_headers_complete(self) -> None:
        self._stop_timer()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        # The rest of a refused request is read and dropped, so that its sender gets to see the refusal.
        if self.cycle.response_complete and self._dropping is None:
            self._dropping = self.loop.call_later(HEAD_SECONDS, self.transport.close)
        if self.cycle.body or self.cycle.response_complete:
            super().on_body(body)
        else:
            # uvicorn would copy the chunk into a buffer and out again. The first after each read needs neither.
            self.cycle.body = body  # type: ignore[assignment]
            super().on_body(b"")

    def on_message_complete(self) -> None:
        super().on_message_complete()
        if self._dropping is not None:
            self._dropping.cancel()
            self._dropping = None
            self._unset_keepalive_if_required()
            self.timeout_keep_alive_task = self.loop.call_later(self.timeout_keep_alive, self.transport.close)

    def shutdown(self) -> None:
        super().shutdown()
        # Closing TLS waits half a minute for the peer's goodbye, which an idle client never sends.
        if self.transport.is_closing() and not self.transport.get_write_buffer_size():
            self.loop.call_later(0.5, self.transport.abort)

    def _await_head(self) -> None:
        if self._timer is None:
            self._head, self._timer = 0, self.loop.call_later(HEAD_SECONDS, self._refuse, HTTPStatus.REQUEST_TIMEOUT)

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _refuse(self, status: HTTPStatus) -> None:
        if self._head and not self.transport.is_closing():
            line = f"HTTP/1.1 {status.value} {status.phrase}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
            self.transport.write(line.encode())
        self.transport.close()


class _Server(uvicorn.Server):
    def capture_signals(self) -> Any:
        return nullcontext()


@asynccontextmanager
async def serving(app: ASGIApp, listener: socket.socket, tls: Tls | None) -> AsyncIterator[str]:
    """Serves while the block runs, then finishes the requests under way. Yields the URL."""
    config = uvicorn.Config(
        app,
        http=_Bounded,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        # Longer than the 60 s for which load balancers keep an idle connection, so that they close it first.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=DRAIN_SECONDS,
        ssl_context_factory=(lambda *_: tls.context()) if tls else None,
    )
    server = _Server(config)
    running = asyncio.create_task(server.serve([listener]))
    try:
        yield f"{'https' if tls else 'http'}://{address(*listener.getsockname()[:2])}"
    finally:
        server.should_exit = True
        await running
