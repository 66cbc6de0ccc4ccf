"""A running registry: its two listeners, and the threads that watch for changes, steer rollouts and tidy up."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import grpc

from wardround.errors import WardroundError
from wardround.rpc import tls
from wardround.rpc.registry import Registry
from wardround.storage.database import Database, sqlite_url
from wardround.storage.objects import Objects, open_objects
from wardround_registry import controller, members, tidying
from wardround_registry.authority import AUTHORITY_SECONDS
from wardround_registry.feed import Feed
from wardround_registry.follower import Follower
from wardround_registry.log import warn
from wardround_registry.service import Observer, Service
from wardround_registry.settings import Settings
from wardround_registry.store import ITSELF, MIGRATIONS, Store, read_settings
from wardround_registry.tables import settings as settings_table

LOOPBACK = "127.0.0.1:0"
MOST_CALLS = 1024
"""At once. Each watching replica or site holds one."""


def open_storage(folder: Path, settings: Settings) -> tuple[Database, Objects]:
    objects = open_objects(settings.objects_url or folder / "objects")
    return Database(settings.database_url or sqlite_url(folder / "registry.db"), MIGRATIONS), objects


class Server:
    def __init__(
        self,
        folder: Path,
        settings: Settings,
        listen: str = LOOPBACK,
        enrol: str | None = None,
        observe: Observer = lambda _call, _status, _seconds: None,
    ) -> None:
        """`listen` and `enrol` are HOST:PORT, where port 0 takes a free one."""
        self._stopping = threading.Event()
        with ExitStack() as stack:
            database, objects = open_storage(folder, settings)
            stack.callback(database.close)
            self.store = Store(database, objects)
            settings.save(folder)
            self._stack = stack
            # This key never leaves the process that holds the authority's, so a short life would gain nothing.
            self._credentials = self.store.authority.credentials(ITSELF, AUTHORITY_SECONDS)
            feed = Feed(self.store)
            service = Service(self.store, feed, observe)
            self.address = self._serve(service.registry(), listen, MOST_CALLS, mutual=True)
            self.enrolment_address = self._serve(service.enrolment(), enrol, 32, mutual=False) if enrol else ""
            stack.callback(service.end_watches)
            # Polling is how a change made by another registry on this database is noticed.
            self._repeat(feed.refresh, 0.25, self.store.changed)
            self._repeat(lambda: controller.steer(self.store), 0.25)
            self._repeat(lambda: tidying.tidy(self.store, settings.keep_days), 600)
            self._stack = stack.pop_all()

    def advertise(self, address: str, enrolment_address: str) -> None:
        """The addresses that invitations will carry."""
        wanted = {
            "address": members.check_address(address),
            "enrolment_address": members.check_address(enrolment_address),
        }
        with self.store.write() as tx:
            if not wanted.items() <= read_settings(tx.db).items():
                for name, value in wanted.items():
                    tx.put(settings_table, name=name, value=value)
                tx.audit("advertise", "registry", address)

    def follow(self, hub: Registry) -> None:
        """Takes the client over, and closes it at the end."""
        follower = Follower(self.store, hub)
        listener = threading.Thread(target=follower.listen, daemon=True)
        listener.start()
        self._stack.callback(listener.join, 5)
        self._repeat(follower.reconcile, 1, follower.news)
        self._stack.callback(hub.close)

    def stop(self) -> None:
        """Calls under way are given time to finish."""
        self._stack.close()

    def _serve(self, handler: grpc.GenericRpcHandler, address: str, calls: int, mutual: bool) -> str:
        options = [*tls.SERVER_OPTIONS, ("grpc.max_receive_message_length", 16 << 20 if mutual else 16 << 10)]
        server = grpc.server(ThreadPoolExecutor(calls), [handler], options=options, maximum_concurrent_rpcs=calls)
        port = tls.listen(server, address, lambda: self._credentials, mutual)
        server.start()
        self._stack.callback(lambda: server.stop(10).wait())
        host = address.rpartition(":")[0]
        return f"{'127.0.0.1' if host in ('0.0.0.0', '[::]') else host}:{port}"

    def _repeat(self, work: Callable[[], None], seconds: float, early: threading.Event | None = None) -> None:
        wake = early or threading.Event()

        def loop() -> None:
            pause, failing = seconds, ""
            while wake.wait(pause) is not None and not self._stopping.is_set():
                wake.clear()
                start = time.monotonic()
                try:
                    work()
                    failing = ""
                except Exception as error:  # noqa: BLE001  a full disk or a lost database must not end the thread
                    if str(error) != failing and not self._stopping.is_set():
                        warn("background work failed", cause=str(error), exc_info=not isinstance(error, WardroundError))
                    failing = str(error)
                # Work that has grown heavy, such as judging a long rollout, takes at most a tenth of a core.
                pause = max(seconds, min(10 * (time.monotonic() - start), 5))

        thread = threading.Thread(target=loop, daemon=True)
        thread.start()
        for step in (lambda: thread.join(10), wake.set, self._stopping.set):
            self._stack.callback(step)
