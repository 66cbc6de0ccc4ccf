"""One open study: its life from gathering to its end, its status, and the orders that its sites get."""

import asyncio
import errno
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

import structlog

from wardround.errors import RefusedError, WardroundError
from wardround.federation.charter import Charter
from wardround.federation.status import DISK_FULL, News, Point, Status
from wardround.federation.task import Cohort, Progress
from wardround.rpc.v1.federation_pb2 import Order
from wardround_aggregator.floor import Floor
from wardround_aggregator.links import Links
from wardround_aggregator.record import Record
from wardround_aggregator.sites import Sites

log = structlog.get_logger()

RETRY_SECONDS = 5
PUBLISHING = "publishing"
"""The stage from which a study can no longer be cancelled."""


@dataclass(frozen=True)
class Outcome:
    version: int | None = None
    result: str | None = None


Conduct = Callable[[Charter, Cohort, Path], Awaitable[Outcome]]
"""Runs a study over its sites. The folder is its own, and outlives a crash."""


@dataclass
class Told:
    """What one link has carried of one study."""

    charter: bool = False
    roster: bool = False
    need: object = None
    progress: Progress | None = None
    points: int = 0


class Run:
    def __init__(self, record: Record, status: Status, links: Links, conduct: Conduct) -> None:
        record.tidy()
        self.floor = Floor(record, links)
        self.ended = asyncio.Event()
        self._record, self._status, self._links = record, status, links
        self._history = record.history.read()
        self._stages = {point.stage for point in self._history}
        self._progress = Progress(status.stage, status.done)
        self._cancelled = False
        self._work = asyncio.create_task(self._conduct(conduct))
        self._work.add_done_callback(self._end)

    async def _conduct(self, conduct: Conduct) -> Outcome:
        """A full disk is met as a crash is: once there is room, the study runs again and what it stored is replayed."""
        floor, record = self.floor, self._record
        while True:
            try:
                await floor.gather()
                self._status = self._status.model_copy(update={"state": "running"})
                record.scratch.mkdir(exist_ok=True)
                return await conduct(floor.charter, Sites(floor, record, self._report), record.scratch)
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                    raise
                log.error("the disk is full; the study waits", study=self._status.id)
                self._report(Progress(DISK_FULL, self._progress.done))
                await asyncio.sleep(RETRY_SECONDS)

    def _end(self, work: asyncio.Task[Outcome]) -> None:
        ending: dict[str, object]
        if work.cancelled():
            ending = {"state": "cancelled"} if self._cancelled else {}
        elif isinstance(error := work.exception(), WardroundError | OSError):
            ending = {"state": "failed", "error": str(error)}
        elif error:
            log.error("study crashed", study=self._status.id, exc_info=error)
            ending = {"state": "failed", "error": f"{type(error).__name__}: {error}; the aggregator's log has more"}
        else:
            state = "finished" if work.result().version is None else "published"
            ending = {"state": state, "stage": state, "done": 1.0, **vars(work.result())}
        if not ending:
            return
        continuable = ending["state"] in ("failed", "cancelled")
        ending |= {"checkpoint": continuable and self._record.has_checkpoint(), "left": tuple(sorted(self.floor.left))}
        self._status = self.status().model_copy(update=ending)
        self.ended.set()
        self._links.ring(self._status.sites)
        log.info("study ended", study=self._status.id, state=self._status.state, error=self._status.error)
        self._record.save_status(self._status)
        self._record.tidy(ended=True, continuable=continuable)

    async def cancel(self) -> None:
        if self._progress.stage == PUBLISHING:
            raise RefusedError(f"{self._status.id} is already being published")
        self._cancelled = True
        await self.pause()

    async def pause(self) -> None:
        """Stop working. The study carries on when the aggregator next starts."""
        self._work.cancel()
        await asyncio.wait([self._work])

    def _report(self, progress: Progress) -> None:
        self._progress = progress
        if progress.scores and progress.stage not in self._stages:
            scores = {name: float(score) for name, score in progress.scores.items() if abs(score) < float("inf")}
            self._record.history.append(point := Point(stage=progress.stage, scores=scores), durably=False)
            self._stages.add(progress.stage)
            self._history.append(point)
        self._links.ring(self._status.sites)

    def status(self) -> Status:
        if self._status.ended:
            return self._status
        floor, progress = self.floor, self._progress
        live = {
            "stage": progress.stage,
            "done": min(1.0, progress.done + progress.span * floor.share_done()),
            "step": floor.opening.step.name if floor.opening else None,
            "waiting": floor.waiting(),
            "short_of_quorum": floor.short_of_quorum(),
            "scores": self._history[-1].scores if self._history else {},
            "history": tuple(self._history),
        }
        return self._status.model_copy(update=live)

    def order(self, site: str, told: Told) -> Order | None:
        """Whatever this link has not carried yet."""
        floor, order = self.floor, Order()
        if not told.charter:
            order.charter, told.charter = floor.text, True
        if floor.roster and not told.roster:
            order.roster.extend(floor.roster.values())
            told.roster = True
        if told.progress is not self._progress:
            order.news = news(self._status.model_copy(update=vars(self._progress) | {"history": self._history}), told)
            told.progress, told.points = self._progress, len(self._history)
        need = floor.phase, floor.opening and floor.opening.ticket
        if told.need != need and site in floor.awaited():
            floor.ask(site, order)
            told.need = need
        if not order.ListFields():
            return None
        order.study = self._status.id
        return order


def news(status: Status, told: Told) -> str:
    points = tuple(status.history[told.points :])
    return News(
        state=status.state, stage=status.stage, done=status.done, first=told.points, points=points
    ).model_dump_json()
