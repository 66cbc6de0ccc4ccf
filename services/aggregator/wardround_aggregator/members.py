"""Who may call the aggregator, as the registry has it."""

import asyncio
import threading
from collections.abc import Callable, Mapping

import structlog

from wardround.errors import ForbiddenError, WardroundError
from wardround.federation.attest import fingerprint
from wardround.rpc.identity import Identity, Role
from wardround.rpc.registry import Registry

log = structlog.get_logger()


class Members:
    """While the registry is away, the last list stands."""

    def __init__(self, registry: Registry, simulated: Mapping[str, str] | None) -> None:
        """`simulated` gives the fingerprints of sites that take the place of the real ones."""
        self._registry, self._simulated = registry, simulated
        self._ids: set[str] = set()
        self._turn = asyncio.Lock()
        self.sites: Mapping[str, str] = simulated or {}
        self.changed: Callable[[Mapping[str, str]], None] = lambda _sites: None

    async def refresh(self) -> None:
        async with self._turn:
            active = [member for member in await asyncio.to_thread(self._registry.members) if member.state == "active"]
            self._ids = {member.id for member in active}
            if self._simulated is None:
                self.sites = {site.name: fingerprint(site.public_key) for site in active if site.role == Role.SITE}
                self.changed(self.sites)

    async def check_person(self, identity: Identity) -> None:
        if identity.member and identity.member not in self._ids:
            await self.refresh()
            if identity.member not in self._ids:
                raise ForbiddenError(f"{identity.name} is no longer a member of this hub")

    async def follow(self) -> None:
        """Watching also renews the aggregator's own certificate. The thread ends when the registry is closed."""
        loop, states = asyncio.get_running_loop(), asyncio.Queue[set[str]]()

        def watch() -> None:
            for state in self._registry.watch(lambda error: log.warning("registry is away", error=str(error))):
                if not loop.is_closed():
                    loop.call_soon_threadsafe(states.put_nowait, set(state.members))

        threading.Thread(target=watch, name="members", daemon=True).start()
        while True:
            stale = await states.get() != self._ids
            while stale:
                try:
                    await self.refresh()
                    stale = False
                except WardroundError:
                    await asyncio.sleep(1)
