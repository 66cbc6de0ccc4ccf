"""Hands a site's folder back and forth between its resident trainer, which only hears offers, and its training Job.

Both mount the one folder, so the replay state and the privacy budget never move. Its lock admits one at a time.
"""

import asyncio
import time
from contextlib import AbstractContextManager, suppress

import structlog
from prometheus_client import Gauge

from wardround.errors import RefusedError, WardroundError
from wardround_trainer import metrics
from wardround_trainer.app import train
from wardround_trainer.folder import SiteFolder
from wardround_trainer.party import MakeWork
from wardround_trainer.placement import Placer, Standing
from wardround_trainer.record import Record

log = structlog.get_logger()
POLL_SECONDS, PATIENCE_SECONDS = 1, 120
UNPLACED = Gauge("wardround_training_unplaced", "One while the training Job cannot run.", registry=metrics.REGISTRY)


def has_work(folder: SiteFolder) -> bool:
    settings = folder.settings()
    unless_decided = None if settings.policy.approval else "approved"
    return any(
        _open(record) and settings.decisions.get(record.digest.hex(), unless_decided) == "approved"
        for record in folder.records()
    )


async def take(folder: SiteFolder) -> AbstractContextManager[object]:
    """Waits for the other trainer to let go."""
    while True:
        with suppress(RefusedError):
            return folder.exclusively()
        await asyncio.sleep(0.1)


async def stand_by(folder: SiteFolder, make_work: MakeWork, placer: Placer) -> None:
    """The resident's side. It runs until it is cancelled."""
    obstacle, standing, since = "", Standing("idle"), time.monotonic()

    async def listen() -> None:
        with await take(folder):
            await train([folder], make_work, lambda: obstacle)

    listening: asyncio.Task[None] | None = None
    async with asyncio.TaskGroup() as group:
        while True:
            try:
                now = await asyncio.to_thread(lambda: placer.step(has_work(folder)))
            except WardroundError as error:
                now = Standing("stuck", str(error))
            if now != standing:
                standing, since = now, time.monotonic()
                log.info("training job", state=now.state, detail=now.detail)
            overdue = now.state == "starting" and time.monotonic() > since + PATIENCE_SECONDS
            job = placer.placing.name
            blocked = overdue or now.state in ("no room", "stuck")
            obstacle = f"the Job {job} is waiting: {now.detail} (kubectl describe job {job})" if blocked else ""
            UNPLACED.set(blocked)
            if now.state != "running":
                listening = listening or group.create_task(listen())
            elif listening:
                listening.cancel()
                listening = None
            await asyncio.sleep(POLL_SECONDS)


async def work_off(folder: SiteFolder, make_work: MakeWork) -> None:
    """The Job's side. It ends when no approved study is open."""
    with await take(folder):
        async with asyncio.TaskGroup() as group:
            training = group.create_task(train([folder], make_work))
            while has_work(folder):
                await asyncio.sleep(POLL_SECONDS)
            training.cancel()
        for record in folder.records():
            if not _open(record):  # its follower may have been cancelled just before it did this
                record.forget()


def _open(record: Record) -> bool:
    return record.news().state in ("gathering", "running")
