"""The state that watchers are sent. It is read once for all of them, whichever registry changed it."""

import threading
import time
from collections.abc import Callable, Iterator

from wardround.errors import UnauthenticatedError
from wardround.rpc.identity import Identity, Role
from wardround.rpc.v1 import registry_pb2 as pb
from wardround_registry import chain, keys, members, models
from wardround_registry.store import Store, read_settings

HEARTBEAT_SECONDS = 10


class Feed:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._reading = threading.Lock()
        self._news = threading.Condition()
        self._state, self._head, self._read = pb.State(), chain.Link(-1), 0.0

    def refresh(self) -> None:
        """Memberships also end by the clock, so the state is read now and then even if nothing was changed."""
        with self._reading, self._store.read() as tx:
            head = chain.head(tx.db)
            if head == self._head and time.monotonic() < self._read + HEARTBEAT_SECONDS:
                return
            hub = read_settings(tx.db).get("hub_signers", "")
            state = pb.State(
                deployments=[each for each in models.deployments(tx) if each.HasField("stable")],
                keys=[key for key in keys.listing(tx, pb.Nothing()).keys if keys.usable(key, tx.now)],
                signers=[self._store.authority.signer, *hub.split()],
                members=members.active_ids(tx),
            )
            with self._news:
                self._head, self._read = head, time.monotonic()
                if state != self._state:
                    self._state = state
                    self._news.notify_all()

    def wake(self) -> None:
        with self._news:
            self._news.notify_all()

    def watch(self, who: Identity, wanted: Callable[[], bool]) -> Iterator[pb.State]:
        """Whoever makes `wanted` false calls `wake`."""
        self.refresh()
        state = None
        while True:
            with self._news:
                if state is self._state and wanted():
                    self._news.wait(HEARTBEAT_SECONDS)
                state = self._state
            if not wanted():
                return
            if who.member and who.member not in state.members:
                raise UnauthenticatedError(f"the membership of {who.name} has been revoked, or has expired")
            yield pb.State(
                deployments=map(_for_a_site, state.deployments) if who.role == Role.SITE else state.deployments,
                signers=state.signers,
                keys=state.keys if who.role == Role.INFERENCE else (),
                members=state.members if who.role == Role.AGGREGATOR else (),
            )


def _for_a_site(deployment: pb.Deployment) -> pb.Deployment:
    """A site follows what is stable, and runs rollouts of its own."""
    return pb.Deployment(
        model=deployment.model,
        generation=deployment.generation,
        stable=deployment.stable,
        history=deployment.history,
        withdrawn=deployment.withdrawn,
    )
