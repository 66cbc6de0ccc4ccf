"""Makes this replica run what its registry says: fetch, verify, load and warm, and only then swap."""

import asyncio
import os
import socket
import threading
import time
from contextlib import suppress
from dataclasses import replace

import structlog

from wardround.errors import BundleError, WardroundError
from wardround.rpc.registry import Registry
from wardround.rpc.v1 import registry_pb2 as pb
from wardround_inference.cache import Cache
from wardround_inference.catalog import Route, Version, load
from wardround_inference.handler import Handler

log = structlog.get_logger()
REPORT_SECONDS = 5
RETRY_SECONDS = 60
"""Before a bundle that was refused is tried again, if its deployment has not changed."""


class Reconciler:
    def __init__(self, handler: Handler, registry: Registry, cache: Cache, trust: list[str], models: bool) -> None:
        """Without `models`, it follows only the keys."""
        self._models = models
        self._handler, self._registry, self._cache, self._trust = handler, registry, cache, trust
        self._name = f"{socket.gethostname()}-{os.getpid()}"
        self._state = pb.State()
        """The accepted deployments: for each model, the one with the highest generation."""
        self._running: dict[str, pb.Running] = {}
        self._stale: dict[str, str] = {}
        self._loaded: dict[str, Version] = {}
        self._refused: dict[tuple[str, int], tuple[float, BundleError]] = {}
        self._changed, self._reportable, self._heard = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._away = False

    async def start(self) -> None:
        """Loads what the registry says or, if it does not answer, what it last said."""
        state, running = self._cache.recall()
        self._running = {one.model: one for one in running.models}
        self._accept(state)
        threading.Thread(target=self._watch, args=(asyncio.get_running_loop(),), daemon=True).start()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._heard.wait(), 3)
        await self._reconcile()

    async def keep_reconciling(self) -> None:
        while True:
            with suppress(TimeoutError):
                faulty = any(one.fault for one in self._running.values())
                await asyncio.wait_for(self._changed.wait(), 2 if faulty else None)
            await self._reconcile()

    async def keep_reporting(self) -> None:
        while True:
            self._reportable.clear()
            await self.report()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._reportable.wait(), REPORT_SECONDS)

    async def report(self, leaving: bool = False) -> None:
        if not self._away:
            replica = pb.Replica(name=self._name, models=self._running.values(), leaving=leaving)
            with suppress(WardroundError):
                await asyncio.to_thread(self._registry.report, replica)

    def _watch(self, loop: asyncio.AbstractEventLoop) -> None:
        def lost(error: WardroundError) -> None:
            loop.call_soon_threadsafe(self._lost, error)

        with suppress(RuntimeError):  # the loop has closed
            for state in self._registry.watch(lost):
                loop.call_soon_threadsafe(self._heard_from, state)

    def _lost(self, error: WardroundError) -> None:
        if not self._away:
            log.warning("the registry is away; serving what it last said", cause=str(error))
        self._away = True
        self._heard.set()

    def _heard_from(self, state: pb.State) -> None:
        if self._away:
            log.info("the registry is back")
        self._away = False
        self._accept(state)
        self._heard.set()

    def _accept(self, state: pb.State) -> None:
        """Keys take effect here and now, however long a bundle takes to load."""
        self._handler.keys.replace(state.keys)
        accepted = {one.model: one for one in self._state.deployments}
        for deployment in state.deployments:
            known = accepted.get(deployment.model)
            if known and deployment.generation < known.generation:
                self._stale[known.model] = "refused the registry's deployment, which is older than one already accepted"
            else:
                self._stale.pop(deployment.model, None)
                accepted[deployment.model] = deployment
        # A model that the registry no longer mentions goes on serving: no command withdraws one, so it has been lost.
        self._state = pb.State(deployments=accepted.values(), keys=state.keys, signers=state.signers)
        self._changed.set()

    async def _reconcile(self) -> None:
        self._changed.clear()
        state, catalog = self._state, self._handler.catalog
        if self._models:
            for deployment in state.deployments:
                await self._deploy(deployment)
            self._reportable.set()
            await self._unload_unused()
        # A replica with nothing to serve is ready only if its registry says that there is nothing.
        catalog.ready = catalog.ready or bool(catalog.routes) or (self._heard.is_set() and not self._away)
        running = pb.Replica(models=self._running.values())
        await asyncio.to_thread(self._cache.remember, state, running, set(self._loaded))

    async def _deploy(self, deployment: pb.Deployment) -> None:
        catalog, model = self._handler.catalog, deployment.model
        before = self._running.get(model, pb.Running())
        running = pb.Running(model=model, generation=deployment.generation, fault=self._stale.get(model, ""))
        if model not in catalog.routes:
            catalog.pending[model] = before.fault or "it is loading"

        async def attempt(reference: pb.Reference, report: bool = True) -> Version | None:
            try:
                return await self._version(reference, deployment.generation) if reference.digest else None
            except (WardroundError, OSError) as error:
                if report:
                    running.fault = f"version {reference.version}: {error}"
                    if isinstance(error, BundleError):
                        running.refused.CopyFrom(reference)
                return None

        earlier = deployment.history[-1] if deployment.history else pb.Reference()
        stable = (
            await attempt(deployment.stable) or await attempt(before.stable, False) or await attempt(earlier, False)
        )
        if stable:
            # The new stable version answers as soon as it can; the rest load behind it.
            def swap(candidate: Version | None) -> None:
                previous = self._loaded.get(earlier.digest)
                route = Route(stable, previous if previous is not stable else None)
                if candidate and stable.digest == deployment.stable.digest:
                    rollout = deployment.rollout
                    route = replace(
                        route, candidate=candidate, share=deployment.share, rollout=rollout.id, stage=rollout.stage
                    )
                catalog.routes[model] = route

            swap(self._loaded.get(deployment.candidate.digest))
            catalog.pending.pop(model, None)
            swap(candidate := await attempt(deployment.candidate))
            await attempt(earlier, False)
            swap(candidate)
            for field, version in ((running.stable, stable), (running.candidate, candidate)):
                if version:
                    field.CopyFrom(pb.Reference(model=model, version=version.number, digest=version.digest))
        else:
            catalog.pending[model] = running.fault
        running.highest_version = max(before.highest_version, running.stable.version, running.candidate.version)
        if running.fault and running.fault != before.fault:
            log.error("the deployment is not in effect", model=model, cause=running.fault)
        elif (running.stable, running.candidate) != (before.stable, before.candidate):
            log.info("serving", model=model, stable=running.stable.version, candidate=running.candidate.version or None)
        self._running[model] = running

    async def _version(self, reference: pb.Reference, generation: int) -> Version:
        digest = reference.digest
        if digest in self._loaded and self._loaded[digest].number == reference.version:
            return self._loaded[digest]
        self._refused = {key: one for key, one in self._refused.items() if one[0] > time.monotonic()}
        if refusal := self._refused.get((digest, generation)):
            raise refusal[1].with_traceback(None)
        trusted = [*self._state.signers, *self._trust, self._registry.credentials.signer]
        try:
            found = await asyncio.to_thread(self._cache.bundle, reference, trusted, self._registry)
            self._loaded[digest] = await load(self._handler.pool, *found)
        except BundleError as error:
            self._refused[digest, generation] = time.monotonic() + RETRY_SECONDS, error
            raise
        return self._loaded[digest]

    async def _unload_unused(self) -> None:
        routes = self._handler.catalog.routes.values()
        used = {one.digest for route in routes for one in (route.stable, route.candidate, route.previous) if one}
        for digest in self._loaded.keys() - used:
            await self._handler.pool.unload(digest)
            self._handler.later.add(self._handler.metrics.forget, self._loaded.pop(digest))
