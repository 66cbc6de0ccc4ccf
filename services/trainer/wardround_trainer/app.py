"""The trainer: keeps each of its sites connected to the hub, and gives every offered study a follower."""

import asyncio
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import grpc
import structlog

from wardround.errors import UnavailableError, WardroundError
from wardround.federation.charter import STUDY_ID
from wardround.federation.spares import keep_freed_chunks
from wardround.rpc.status import error_from
from wardround.rpc.v1 import federation_pb2 as pb
from wardround_trainer import metrics
from wardround_trainer.folder import SiteFolder
from wardround_trainer.follower import Follower, Workshop
from wardround_trainer.hub import Hub
from wardround_trainer.party import MakeWork
from wardround_trainer.record import Record

log = structlog.get_logger()

POLL = 0.25
"""Seconds between looks at the site's settings."""
MAX_PAUSE = 5


async def train(folders: Sequence[SiteFolder], make_work: MakeWork, elsewhere: Callable[[], str] | None = None) -> None:
    """Runs until it is cancelled, as the folders' only trainer. Sites take turns, since each would use every core.

    With `elsewhere`, it hears offers but leaves the work to another trainer. It says what is in the way, if anything.
    """
    keep_freed_chunks()
    computer = ThreadPoolExecutor(1, "compute")
    try:
        await asyncio.gather(*(Site(folder, Workshop(make_work, computer, elsewhere)).run() for folder in folders))
    finally:
        computer.shutdown(wait=False, cancel_futures=True)


class Site:
    def __init__(self, folder: SiteFolder, workshop: Workshop) -> None:
        self._folder, self._name = folder, folder.credentials().identity.name
        self._follow: Callable[[Record], Follower] = lambda record: Follower(folder, record, self._current, workshop)
        self._followers: dict[str, Follower] = {}
        self._hub: Hub | None = None
        self._link: asyncio.Task[None] | None = None
        self._pause, self._trouble = 0.0, ""

    def _current(self) -> Hub:
        if not self._hub:
            raise UnavailableError("the site is not connected")
        return self._hub

    async def run(self) -> None:
        try:
            await asyncio.gather(self._connect(), self._watch_settings())
        finally:
            for follower in self._followers.values():
                follower.stop()

    async def _connect(self) -> None:
        while True:
            self._link = link = asyncio.create_task(self._attend())
            try:
                await asyncio.wait([link])
            finally:
                link.cancel()
            if not link.cancelled():
                link.result()
            self._pause = min(self._pause * 1.5 + 0.05, MAX_PAUSE)
            await asyncio.sleep(self._pause)

    async def _attend(self) -> None:
        credentials = self._folder.credentials()
        metrics.EXPIRES.labels(self._name).set(credentials.expires)
        self._hub = hub = Hub(credentials, self._folder.settings().proxy)
        try:
            records = self._folder.records()
            believed_open = [each.folder.name for each in records if each.news().state in ("gathering", "running")]
            async for order in hub.attend(believed_open, self._welcomed):
                await self._hear(order)
        except (grpc.RpcError, WardroundError, OSError) as failure:
            cause = str(
                error_from(failure, f"the hub at {credentials.address}")
                if isinstance(failure, grpc.RpcError)
                else failure
            )
            if credentials.expires < time.time():
                cause = "this site's certificate has expired; get a new token, and run: wardround site join --again"
            if cause != self._trouble:
                log.warning("not connected; trying again", site=self._name, cause=cause)
                self._trouble = cause
        finally:
            self._hub = None
            metrics.CONNECTED.labels(self._name).set(0)
            await hub.close()

    def _welcomed(self) -> None:
        self._pause, self._trouble = 0, ""
        metrics.CONNECTED.labels(self._name).set(1)
        log.info("connected", site=self._name)

    async def _hear(self, order: pb.Order) -> None:
        if not re.fullmatch(STUDY_ID, order.study):
            return
        follower = self._followers.get(order.study)
        record = follower.record if follower else Record(self._folder.studies / order.study)
        if not follower and not record.offered():
            if not order.charter:
                return
            record.offer(order.charter)
            log.info("a study was offered", site=self._name, study=order.study)
        if order.charter and order.charter != record.text:
            log.error("the hub changed a study after offering it, and is ignored", site=self._name, study=order.study)
            await self._current().tell(pb.Reply(place=pb.Place(study=order.study), standing=pb.Standing(reason="keys")))
            return
        if not follower:
            follower = self._followers[order.study] = self._follow(record)
        follower.hear(order)

    async def _watch_settings(self) -> None:
        seen, issued = self._folder.stamp(), self._folder.credentials_file.stat().st_mtime_ns
        while True:
            await asyncio.sleep(POLL)
            before, seen = seen, self._folder.stamp()
            # A connection keeps the certificate that it began with, and the hub stops accepting that one.
            if issued != (issued := self._folder.credentials_file.stat().st_mtime_ns) and self._link:
                self._link.cancel()
            for study, follower in list(self._followers.items()):
                if follower.task.done():
                    self._followers.pop(study).task.result()
                    continue
                follower.save_news()
                if seen != before:
                    follower.wake.set()
