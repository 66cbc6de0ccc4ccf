"""A real hub and real sites in this process, over real sockets, so that a test can hold a site up or stop the hub."""

import asyncio
import json
import queue
import socket
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import count

import pytest
import uvloop

from loadtests.federation.consortium import furnish, invite
from tests import toy
from wardround.home import Home
from wardround_cli.hub import run_hub
from wardround_cli.site import run_site
from wardround_cli.studies import studies_of
from wardround_trainer.app import train
from wardround_trainer.joining import join
from wardround_trainer.policy import OPEN

_loop = uvloop.new_event_loop()
threading.Thread(target=_loop.run_forever, daemon=True).start()


class Running:
    def __init__(self, service):
        async def start():
            return asyncio.create_task(service)

        self._task = asyncio.run_coroutine_threadsafe(start(), _loop).result()

    def stop(self):
        async def stop():
            self._task.cancel()
            with suppress(asyncio.CancelledError):
                await self._task

        asyncio.run_coroutine_threadsafe(stop(), _loop).result()


class Site:
    """`before(task)` runs ahead of each computation, and may wait, raise, or give a contribution of its own."""

    def __init__(self, name, folder):
        self.name, self.folder, self.computed, self._running = name, folder, Counter(), None
        self.before = lambda task: None

    def start(self, whole=False):
        """`whole` is `site run`, with the site's own registry."""
        site = self

        class Watched(toy.Work):
            def compute(self, task, state, advance):
                site.computed[task.step] += 1
                return site.before(task) or super().compute(task, state, advance)

        self._running = Running(
            run_site(Home(self.folder.path.parent), lambda: None, make_work=Watched)
            if whole
            else train([self.folder], Watched)
        )

    def stop(self):
        if self._running:
            self._running.stop()
        self._running = None

    def hold(self, step):
        """Gives an event that lets the site go on."""
        go = threading.Event()
        self.before = lambda task: task.step == step and go.wait(30) and None
        return go


class Hub:
    def __init__(self, folder):
        self.folder, self.home, self.port = folder, folder / "hub", 0
        self.sites, self._numbers = [], count(100)

    def start(self):
        ready = queue.Queue()
        service = run_hub(Home(self.home), "127.0.0.1", self.port, None, ready.put, conduct_with=lambda _: toy.conduct)
        self._running = Running(service)
        self.port = int(ready.get(timeout=30).rpartition(":")[2])
        self.studies = studies_of(Home(self.home))

    def stop(self):
        self._running.stop()

    def site(self, policy=OPEN, patients=20, address="", whole=False):
        name = f"site-{next(self._numbers)}"
        self.sites.append(site := Site(name, furnish(self.folder / name, policy, patients)))
        join(site.folder, invite(self.home, name), address)
        site.start(whole)
        return site

    def submit(self, sites, federation=(), **study):
        return self.studies.submit(
            toy.study(federation={"sites": [s.name for s in sites], **dict(federation)}, **study)
        ).id

    def until(self, study, wanted):
        """The first status of which `wanted` holds."""
        deadline = time.monotonic() + 30
        while not wanted(status := self.studies.status(study)):
            assert time.monotonic() < deadline, status.model_dump(exclude={"history"})
            time.sleep(0.05)
        return status

    def result(self, study):
        status = self.until(study, lambda status: status.ended)
        assert status.state == "finished", status
        return json.loads(status.result)

    def clear(self):
        for status in self.studies.statuses():
            if not status.ended:
                self.studies.cancel(status.id)
        while self.sites:
            self.sites.pop().stop()


@pytest.fixture(scope="module")
def module_hub(tmp_path_factory):
    (hub := Hub(tmp_path_factory.mktemp("consortium"))).start()
    yield hub
    hub.stop()


@pytest.fixture
def hub(module_hub):
    yield module_hub
    module_hub.clear()


@contextmanager
def unreliable(port, every):
    """A relay to `port` that cuts a connection once it has carried `every` bytes. Gives its address and its counts."""
    carried = Counter()

    def pump(source, sink):
        passed = 0
        with suppress(OSError), source:
            while passed < every and (data := source.recv(1 << 16)):
                sink.sendall(data)
                passed += len(data)
                carried["bytes"] += len(data)
            carried["cuts"] += passed >= every
            sink.shutdown(socket.SHUT_RDWR)

    def accept():
        with suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=pump, args=pair, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}", carried
