"""The trainer: keeps each of its sites connected to the hub, and gives every offered study a follower."""

import asyncio
import re
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor

import grpc
import structlog

from wardround.errors import UnavailableError, WardroundError
from wardround.federation.charter import STUDY_ID
from wardround.rpc.status import error_from
from wardround.rpc.v1 import federation_pb2 as pb
from wardround_trainer import metrics
from wardround_trainer.folder import SiteFolder
from wardround_trainer.follower import Follower
from wardround_trainer.hub import Hub
from wardround_trainer.party import MakeWork
from wardround_trainer.record import Record

log = structlog.get_logger()

POLL = 0.25
"""Seconds between looks at the site's settings."""
MAX_PAUSE = 5


async def train(folders: Sequence[SiteFolder], make_work: MakeWork) -> None:
    """Runs until it is cancelled, as the folders' only trainer. Sites take turns, since each would use every core."""
    computer = ThreadPoolExecutor(1, "compute")
    try:
        await asyncio.gather(*(Site(folder, make_work, computer).run() for folder in folders))
    finally:
        computer.shutdown(wait=False, cancel_futures=True)


class Site:
    def __init__(self, folder: SiteFolder, make_work: MakeWork, computer: Executor) -> None:
        self._folder, self._name = folder, folder.credentials().identity.name
        self._follow: Callable[[Record], Follower] = lambda record: Follower(
            folder, record, self._current, make_work, computer
        )
        self._followers: dict[str, Follower] = {}
        self._hub: Hub | None = None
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
        """Each try reads the credentials again, so a renewed certificate or a new proxy needs no restart."""
        while True:
            credentials = self._folder.credentials()
            self._hub = hub = Hub(credentials, self._folder.settings().proxy)
            try:
                records = self._folder.records()
                believed_open = [each.folder.name for each in records if each.news().state in ("gathering", "running")]
                async for order in hub.attend(believed_open, self._welcomed):
                    await self._hear(order)
            except (grpc.RpcError, WardroundError, OSError) as failure:
                error = (
                    error_from(failure, f"the hub at {credentials.address}")
                    if isinstance(failure, grpc.RpcError)
                    else failure
                )
                if str(error) != self._trouble:
                    log.warning("not connected; trying again", site=self._name, cause=str(error))
                    self._trouble = str(error)
            finally:
                self._hub = None
                metrics.CONNECTED.labels(self._name).set(0)
                await hub.close()
            self._pause = min(self._pause * 1.5 + 0.05, MAX_PAUSE)
            await asyncio.sleep(self._pause)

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
        seen = self._folder.stamp()
        expires = metrics.EXPIRES.labels(self._name)
        expires.set_function(lambda: self._folder.credentials().expires)
        while True:
            await asyncio.sleep(POLL)
            before, seen = seen, self._folder.stamp()
            for study, follower in list(self._followers.items()):
                if follower.task.done():
                    self._followers.pop(study).task.result()
                    continue
                follower.save_news()
                if seen != before:
                    follower.wake.set()
