"""Starts and stops the aggregator."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

import grpc
from filelock import FileLock, Timeout

from wardround.errors import RefusedError
from wardround.federation import wire
from wardround.federation.spares import keep_freed_chunks
from wardround.rpc import tls
from wardround.rpc.registry import Registry
from wardround.rpc.v1.federation_pb2_grpc import add_StudiesServicer_to_server
from wardround_aggregator.members import Members
from wardround_aggregator.run import Conduct
from wardround_aggregator.service import LeadCalls, SiteCalls
from wardround_aggregator.studies import Studies


@asynccontextmanager
async def aggregator(
    folder: Path,
    registry: Registry,
    conduct: Conduct,
    address: str = "127.0.0.1:0",
    simulated: Mapping[str, str] | None = None,
) -> AsyncIterator[int]:
    """Gives the port. Open studies carry on from where they stopped."""
    try:
        lock = FileLock(folder / "lock").acquire(timeout=1)
    except Timeout:
        raise RefusedError(f"an aggregator is already running in {folder}") from None
    with lock:
        keep_freed_chunks(one_heap=True)
        server = grpc.aio.server(options=[*tls.SERVER_OPTIONS, *wire.OPTIONS])
        port = tls.listen(server, address, lambda: registry.credentials)
        members = Members(registry, simulated)
        await members.refresh()
        studies = Studies(folder / "studies", conduct, members.sites)
        members.changed = studies.admit
        server.add_generic_rpc_handlers([SiteCalls(studies).handler()])
        add_StudiesServicer_to_server(LeadCalls(studies, members, registry), server)
        await server.start()
        following = asyncio.create_task(members.follow())
        try:
            yield port
        finally:
            following.cancel()
            await studies.pause()
            await server.stop(None)
