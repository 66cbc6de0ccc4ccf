"""A site's calls to the aggregator. It only ever dials out."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import suppress

import grpc
import numpy as np

from wardround.arrays import Array
from wardround.errors import InputError, UnavailableError
from wardround.federation import wire
from wardround.federation.masks import Mask
from wardround.federation.spares import spare_bytes
from wardround.rpc import tls
from wardround.rpc.identity import Credentials
from wardround.rpc.v1 import federation_pb2 as pb
from wardround.rpc.v1.federation_pb2_grpc import FederationStub
from wardround_trainer import metrics
from wardround_trainer.joining import proxy_options


class Download:
    """A step's inputs so far. It outlives the connection, so that a new one carries on from here."""

    def __init__(self, order: pb.Contribute) -> None:
        self.ticket, self.have = order.place.ticket, len(order.inputs)
        self.buffer = spare_bytes(order.input_bytes)
        self.buffer[: self.have] = np.frombuffer(order.inputs, np.uint8)


class Hub:
    def __init__(self, credentials: Credentials, proxy: str | None) -> None:
        self._site = credentials.identity.name
        options = [*wire.OPTIONS, *proxy_options(credentials.address, proxy)]
        self._channel = tls.aio_channel(credentials.address, "aggregator", credentials, options)
        self._stub = FederationStub(self._channel)
        self._download: grpc.aio.UnaryStreamMultiCallable[bytes, bytes] = self._channel.unary_stream(
            f"/{wire.SERVICE}/Download"
        )
        self._upload: grpc.aio.StreamUnaryMultiCallable[bytes, bytes] = self._channel.stream_unary(
            f"/{wire.SERVICE}/Upload"
        )

    async def close(self) -> None:
        await self._channel.close()

    async def attend(self, studies: Iterable[str], welcomed: Callable[[], None]) -> AsyncIterator[pb.Order]:
        call = self._stub.Attend(pb.AttendRequest(protocol=wire.PROTOCOL, studies=studies))
        if (await call.initial_metadata()).get(wire.WELCOME):
            welcomed()
        async for order in call:
            yield order

    async def tell(self, reply: pb.Reply) -> None:
        await self._stub.Tell(reply)

    async def download(self, study: str, download: Download) -> None:
        if download.have == len(download.buffer):
            return
        received = metrics.BYTES.labels(self._site, "received")
        call = self._download(pb.Place(study=study, ticket=download.ticket, offset=download.have).SerializeToString())
        try:
            async for message in call:
                piece = wire.unframe(message)
                if download.have + len(piece) > len(download.buffer):
                    raise InputError("the hub sent more than it announced")
                download.buffer[download.have : download.have + len(piece)] = piece
                download.have += len(piece)
                received.inc(len(piece))
        finally:
            call.cancel()
        if download.have < len(download.buffer):
            raise UnavailableError("the hub sent less than it announced")

    async def upload(self, place: pb.Place, buffer: Array, mask: Mask, allowed: Callable[[], None]) -> None:
        """Send from `place.offset` on, masking each chunk as it goes. `allowed` raises to stop."""
        sent, scratch = metrics.BYTES.labels(self._site, "sent"), np.empty(min(wire.CHUNK, len(buffer)), np.uint8)

        def masked(start: int) -> Sequence[memoryview]:
            allowed()
            piece = buffer[start : start + wire.CHUNK]
            sent.inc(len(piece))
            return [mask.applied(piece, scratch).data]

        if not place.offset and len(buffer) <= wire.INLINE:
            await self.tell(pb.Reply(place=place, contribution=b"".join(masked(0))))
            return
        call = self._upload(metadata=((wire.PLACE, place.SerializeToString()),))
        try:
            await call.initial_metadata()
            with suppress(asyncio.InvalidStateError):  # the hub has ended the call, and its status says why
                for start in range(place.offset, len(buffer), wire.CHUNK):
                    await call.write(wire.frame(masked(start)))
                await call.done_writing()
            await call
        finally:
            call.cancel()
