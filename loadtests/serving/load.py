"""A load generator that costs little, since it shares the server's cores."""

import asyncio
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from time import perf_counter

import grpc
import httptools

from loadtests.serving.messages import Protocol


class Connection(asyncio.Protocol):
    """HTTP/1.1, one request at a time."""

    def connection_made(self, transport):
        self.transport, self.parser, self.reply = transport, httptools.HttpResponseParser(self), None

    def data_received(self, data):
        self.parser.feed_data(data)

    def on_body(self, body):
        self.body += body

    def on_message_complete(self):
        self.reply.set_result((self.parser.get_status_code(), self.body))

    def connection_lost(self, _error):
        if self.reply and not self.reply.done():
            self.reply.set_exception(ConnectionResetError("the server closed the connection"))

    def ask(self, request):
        self.body, self.reply = b"", asyncio.Future()
        self.transport.write(request)
        return self.reply


class Callers:
    """Sends the files in turn, on as many connections as there are requests under way."""

    def __init__(self, port: int, protocol: Protocol, model: str, files: Sequence[bytes]) -> None:
        self.port, self.protocol = port, protocol
        self.requests = [protocol.request(model, file) for file in files]
        self._next, self._idle, self._channel = itertools.cycle(self.requests), [], None

    async def __aenter__(self):
        if self.protocol.method:
            self._channel = grpc.aio.insecure_channel(f"127.0.0.1:{self.port}", [("grpc.enable_http_proxy", 0)])
            self._call = self._channel.unary_unary(self.protocol.method)
        return self

    async def __aexit__(self, *_):
        for connection in self._idle:
            connection.transport.close()
        if self._channel:
            await self._channel.close()

    async def ask(self, request: bytes | None = None) -> tuple[int, bytes]:
        request = request or next(self._next)
        if self._channel:
            return 200, await self._call(request)
        while self._idle and self._idle[-1].transport.is_closing():
            self._idle.pop()
        if self._idle:
            connection = self._idle.pop()
        else:
            _, connection = await asyncio.get_running_loop().create_connection(Connection, "127.0.0.1", self.port)
        reply = await connection.ask(request)
        self._idle.append(connection)
        return reply

    async def probabilities(self) -> list[float | None]:
        replies = [await self.ask(request) for request in self.requests]
        return [self.protocol.probability(body) if self.protocol.ok in body else None for _, body in replies]


@dataclass
class Run:
    """Only `ok` answers that arrive within the time count."""

    seconds: float
    ends: float
    latencies: list[float] = field(default_factory=list)
    refused: int = 0
    failed: int = 0

    async def one(self, callers: Callers, began: float) -> None:
        try:
            status, body = await callers.ask()
        except ConnectionError:
            status, body = 0, b""
        if self.ends - self.seconds <= (now := perf_counter()) <= self.ends:
            if status == 200 and callers.protocol.ok in body:
                self.latencies.append(now - began)
            self.refused += status == 503
            self.failed += status not in (200, 503)

    @property
    def rate(self) -> float:
        return round(len(self.latencies) / self.seconds, 1)

    def milliseconds(self, percentile: int) -> float:
        ordered = sorted(self.latencies)
        return round(1000 * (ordered[len(ordered) * percentile // 100] if ordered else self.seconds), 2)


async def closed_loop(callers: Callers, count: int, seconds: float, warm: float = 0.5) -> Run:
    """Each of `count` callers sends its next request when its last is answered."""
    run = Run(seconds, perf_counter() + warm + seconds)

    async def caller() -> None:
        while (now := perf_counter()) < run.ends:
            await run.one(callers, now)

    await asyncio.gather(*(caller() for _ in range(count)))
    return run


async def open_loop(callers: Callers, rate: float, seconds: float, warm: float = 1) -> Run:
    """Requests arrive at `rate` whatever becomes of them, and latency counts from when each was due."""
    began = perf_counter()
    run = Run(seconds, began + warm + seconds)
    async with asyncio.TaskGroup() as group:
        for number in range(int(rate * (warm + seconds))):
            due = began + number / rate
            await asyncio.sleep(max(due - perf_counter(), 0))
            group.create_task(run.one(callers, due))
    return run
