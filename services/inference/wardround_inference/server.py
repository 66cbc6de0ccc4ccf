"""Puts the service together, runs it until a signal, and drains it."""

import asyncio
import gc
import socket
from collections.abc import Callable, Collection, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from wardround.bundle.archive import unpack
from wardround.bundle.signing import verify
from wardround.errors import BundleError, InputError
from wardround.rpc.registry import Registry
from wardround.web.listening import serving, stop_on_signals
from wardround.web.tls import Tls
from wardround_inference.cache import Cache
from wardround_inference.catalog import Route, load
from wardround_inference.handler import Handler
from wardround_inference.keys import Keys, NeededBy
from wardround_inference.launch import Child
from wardround_inference.pool import Pool
from wardround_inference.reconciler import Reconciler
from wardround_inference.records import Records
from wardround_inference.rest.app import App
from wardround_inference.rpc.server import serving_grpc


@dataclass(frozen=True)
class Settings:
    folder: Path
    bundles: Sequence[Path]
    """With none, the registry's deployments are served."""
    trust: Collection[str]
    listener: socket.socket
    grpc_port: int
    grpc_connection_seconds: int
    tls: Tls | None
    keys: NeededBy
    runtime: str
    queue: int | None
    access_log: bool
    linger: float
    """Seconds between SIGTERM and closing the ports, in which a load balancer can notice that /readyz says no."""


async def run(
    settings: Settings, workers: list[Child], registry: Registry | None, ready: Callable[[str, str, Handler], None]
) -> None:
    """`ready` gets the HTTP URL and the gRPC address, once both answer."""
    stop = stop_on_signals()
    async with AsyncExitStack() as stack:
        pool = Pool(workers, settings.runtime, settings.queue)
        stack.push_async_callback(pool.close)
        handler = Handler(pool, Keys(settings.keys), settings.access_log)
        for path in settings.bundles:
            await _serve_file(handler, path, settings.trust)
        chores = await _follow(handler, registry, settings, stack) if registry else []

        async with AsyncExitStack() as http, AsyncExitStack() as grpc:
            host = settings.listener.getsockname()[0]
            calls = serving_grpc(handler, host, settings.grpc_port, settings.tls, settings.grpc_connection_seconds)
            address = await grpc.enter_async_context(calls)
            url = await http.enter_async_context(serving(App(handler), settings.listener, settings.tls))
            # What exists now lives to the end, and collecting it again and again would stall requests.
            gc.freeze()
            ready(url, address, handler)
            stopped = asyncio.create_task(stop.wait())
            done, _ = await asyncio.wait([stopped, *chores, *pool.tasks], return_when=asyncio.FIRST_COMPLETED)
            handler.draining = True
            await asyncio.sleep(settings.linger)
            await asyncio.gather(http.aclose(), grpc.aclose())
        handler.later.run()
        for task in done:
            task.result()  # a chore ends only by a fault, which must not pass in silence


async def _serve_file(handler: Handler, path: Path, trust: Collection[str]) -> None:
    try:
        bundle = unpack(path, thorough=False)  # the workers have been checking its files while we imported
        seal = verify(bundle, trust)
        if seal.model in handler.catalog.routes:
            raise InputError(f"two of the bundles are versions of {seal.model}; give one for each model")
        handler.catalog.routes[seal.model] = Route(await load(handler.pool, path.resolve(), bundle, seal))
    except BundleError as error:
        raise BundleError(f"{path}: {error}") from None
    handler.catalog.ready = True


async def _follow(
    handler: Handler, registry: Registry, settings: Settings, stack: AsyncExitStack
) -> list[asyncio.Task[None]]:
    """Beside bundle files, a registry only supplies the keys."""
    models = not settings.bundles
    cache = Cache(settings.folder, "deployments" if models else "keys")
    reconciler = Reconciler(handler, registry, cache, list(settings.trust), models)
    await reconciler.start()
    chores = [asyncio.create_task(reconciler.keep_reconciling())]
    if models:
        handler.records = Records(registry, settings.folder / "spool")
        stack.push_async_callback(reconciler.report, leaving=True)
        stack.push_async_callback(handler.records.flush)
        chores += map(asyncio.create_task, (reconciler.keep_reporting(), handler.records.keep_sending()))
    for chore in chores:
        stack.callback(chore.cancel)
    return chores
