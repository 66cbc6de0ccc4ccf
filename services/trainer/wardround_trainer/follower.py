"""Does what the hub's latest order for one study asks, as far as the site allows, and tells the hub why not."""

import asyncio
import contextlib
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Executor
from typing import NamedTuple, TypeVar

import grpc
import structlog

from wardround.arrays import Array
from wardround.errors import DatasetError, ForbiddenError, UnavailableError, WardroundError
from wardround.federation.charter import Step
from wardround.federation.fixed import ALIGN, MAX_BYTES, Layout, RangeError
from wardround.federation.masks import Mask
from wardround.federation.status import News, Reason
from wardround.rpc.v1 import federation_pb2 as pb
from wardround_trainer import metrics
from wardround_trainer.folder import SiteFolder
from wardround_trainer.hub import Download, Hub
from wardround_trainer.party import MakeWork, Party
from wardround_trainer.policy import SiteError
from wardround_trainer.record import Record, Standing

log = structlog.get_logger()
T = TypeVar("T")

RETRY_LINK, RETRY_FAULT = 2, 60
"""Seconds. A change to the site's settings, or a new order, ends either wait at once."""
_KINDS: dict[type[Exception], Reason] = {RangeError: "range", ForbiddenError: "policy", DatasetError: "dataset"}


class OvertakenError(Exception):
    """The work in hand is no longer wanted."""


class Workshop(NamedTuple):
    make_work: MakeWork
    computer: Executor
    """Runs one job at a time, for all the sites of this process."""
    elsewhere: Callable[[], str] | None = None


class Follower:
    def __init__(self, folder: SiteFolder, record: Record, hub: Callable[[], Hub], workshop: Workshop) -> None:
        self.record, self._folder, self._hub, self._workshop = record, folder, hub, workshop
        self._party, self._study = Party(folder, record, workshop.make_work), record.folder.name
        self._order, self._roster = pb.Order(), list[pb.Joining]()
        self._download: Download | None = None
        self._standing = record.standing()
        self._news, self._points = record.news(), len(record.history.read())
        self._news_saved = self._news
        self.wake = asyncio.Event()
        self._stopped = False
        self.task = asyncio.create_task(self._follow())

    def hear(self, order: pb.Order) -> None:
        self._roster = list(order.roster) or self._roster
        if order.news:
            with contextlib.suppress(ValueError, OSError):
                self._news = News.model_validate_json(order.news)
                for point in self._news.points[max(0, self._points - self._news.first) :]:
                    self.record.history.append(point, durably=False)
                    self._points += 1
        if order.WhichOneof("need"):
            self._order = order
        if order.WhichOneof("need") or order.charter:
            self.wake.set()

    def save_news(self) -> None:
        """Called again and again, so a full disk only delays it."""
        if self._news is not self._news_saved:
            with contextlib.suppress(OSError):
                self.record.save_news(news := self._news)
                self._news_saved = news

    def stop(self) -> None:
        self._stopped = True
        self.task.cancel()

    async def _follow(self) -> None:
        while not self._order.HasField("end"):
            self.wake.clear()
            pause = await self._attempt(self._order)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self.wake.wait()
        if self._news.state in ("gathering", "running"):
            self._news = self._news.model_copy(update={"state": "cancelled", "stage": "no longer known to the hub"})
        await asyncio.to_thread(self.record.forget)
        self.save_news()

    async def _attempt(self, order: pb.Order) -> float | None:
        """Gives the seconds after which to try again."""
        place = order.contribute.place if order.HasField("contribute") else order.confirm.place
        try:
            try:
                standing = await self._obey(order)
            except (grpc.RpcError, grpc.aio.UsageError, asyncio.InvalidStateError, UnavailableError, OvertakenError):
                raise
            except Exception as error:  # noqa: BLE001  Whatever it says stays here: it may name a file or a patient.
                standing = self._fault(error)
            if standing != self._standing:
                with contextlib.suppress(OSError):  # a full disk is a fault that the hub should still hear of
                    self.record.save_standing(standing)
                    self._standing = standing
            if not standing.reason:
                return RETRY_LINK if self._workshop.elsewhere else None
            await self._tell(standing.reason, ticket=b"" if standing.reason == "withdrawn" else place.ticket)
            return RETRY_LINK if self._workshop.elsewhere else RETRY_FAULT
        except OvertakenError:
            return 0
        except asyncio.CancelledError:  # also how gRPC ends a call when its channel is closed
            if self._stopped:
                raise
            return RETRY_LINK
        except (grpc.RpcError, grpc.aio.UsageError, asyncio.InvalidStateError, UnavailableError, OSError) as error:
            if isinstance(error, grpc.aio.AioRpcError) and error.code() == grpc.StatusCode.FAILED_PRECONDITION:
                self._finish(order)
                return None
            return RETRY_LINK

    def _fault(self, error: Exception) -> Standing:
        known = (reason for kind, reason in _KINDS.items() if isinstance(error, kind))
        reason = error.kind if isinstance(error, SiteError) else next(known, "work")
        expected = isinstance(error, WardroundError | OSError)
        standing = Standing(reason=reason, message=str(error) if expected else f"{type(error).__name__}: {error}")
        if standing != self._standing:
            metrics.FAULTS.labels(self._party.site, reason).inc()
            # The message goes to `site studies` and not to the log, which may be shipped elsewhere.
            trace = {} if expected else {"trace": "".join(traceback.format_tb(error.__traceback__))}
            log.warning(
                "cannot go on; see `wardround site studies`",
                site=self._party.site,
                study=self._study,
                kind=reason,
                **trace,
            )
        return standing

    def _consent(self) -> Reason | None:
        settings = self._folder.settings()
        decision = settings.decisions.get(self.record.digest.hex())
        return (
            "withdrawn"
            if decision == "withdrawn"
            else "approval"
            if settings.policy.approval and not decision
            else None
        )

    async def _obey(self, order: pb.Order) -> Standing:
        if (consent := self._consent()) == "withdrawn":
            await asyncio.to_thread(self.record.forget)
            return Standing(reason=consent)
        self._party.check()
        if consent or not order.WhichOneof("need"):
            return Standing(reason=consent)
        if self._workshop.elsewhere:
            if obstacle := self._workshop.elsewhere():
                raise SiteError("work", obstacle)
            return Standing()
        if order.HasField("join"):
            joining = await self._off_loop(
                order, lambda advance: self._party.join(lambda done, total: advance(done / max(total, 1)))
            )
            await self._hub().tell(pb.Reply(place=pb.Place(study=self._study), joining=joining))
        else:
            if not self._party.met:
                await asyncio.to_thread(self._party.meet, self._roster)
                await asyncio.to_thread(self._party.check)
            if order.HasField("contribute"):
                await self._contribute(order)
            else:
                await self._hub().tell(await asyncio.to_thread(self._party.confirm, order.confirm))
        self._finish(order)
        return Standing()

    def _finish(self, order: pb.Order) -> None:
        if self._order is order:
            self._order, self._download = pb.Order(), None

    async def _contribute(self, order: pb.Order) -> None:
        party, asked = self._party, order.contribute
        step, digest = party.read_step(asked.step)
        if asked.place.offset % ALIGN:
            raise SiteError("version", "the hub asked to resume an upload in the middle of a block")
        if party.answers.holds(step, digest):
            buffer = await asyncio.to_thread(party.answers.replay, step, party.site)
        else:
            buffer = await self._answer(order, step, digest)
        mask = Mask(Layout(step.slots), party.seeds(step), asked.place.offset)
        await self._hub().upload(asked.place, buffer, mask, lambda: self._check_wanted(order, sending=True))

    async def _answer(self, order: pb.Order, step: Step, digest: bytes) -> Array:
        party, asked = self._party, order.contribute
        if asked.input_bytes > MAX_BYTES:
            raise SiteError("policy", f"the inputs of {step.name} are over the limit of {MAX_BYTES >> 20} MB")
        if not self._download or self._download.ticket != asked.place.ticket:
            self._download = Download(asked)
        await self._hub().download(self._study, self._download)
        parcel, self._download = self._download.buffer, None
        with metrics.COMPUTE_SECONDS.labels(party.site, party.charter.study.name).time():
            answer = await self._off_loop(order, lambda advance: party.compute(step, parcel, asked.counted, advance))
        self._check_wanted(order)
        await asyncio.to_thread(party.answers.keep, step, digest, answer, asked.counted, party.site)
        return answer.buffer

    def _check_wanted(self, order: pb.Order, sending: bool = False) -> None:
        """Work goes on through a new connection or a restart of the hub, as long as the step is the same."""
        latest = self._order
        same = (latest.WhichOneof("need"), latest.contribute.step) == (order.WhichOneof("need"), order.contribute.step)
        if self._stopped or self._consent() or not (latest is order if sending else same):
            raise OvertakenError

    async def _off_loop(self, order: pb.Order, job: Callable[[Callable[[float], None]], T]) -> T:
        done, checked = 0.0, time.monotonic()

        def advance(share: float) -> None:
            nonlocal done, checked
            done = min(max(share, 0), 1)
            if time.monotonic() > checked + 0.2:
                checked = time.monotonic()
                self._check_wanted(order)

        async def report() -> None:
            while True:
                await asyncio.sleep(0.5)
                ticket = self._order.contribute.place.ticket
                with contextlib.suppress(grpc.RpcError, grpc.aio.UsageError, UnavailableError):
                    await self._tell("computing" if ticket else "offered", done, ticket)

        # Reading a dataset must not wait behind another study's training.
        executor = None if order.HasField("join") else self._workshop.computer
        reporting = asyncio.create_task(report())
        try:
            return await asyncio.get_running_loop().run_in_executor(executor, job, advance)
        finally:
            reporting.cancel()

    async def _tell(self, reason: Reason, done: float = 0, ticket: bytes = b"") -> None:
        place = pb.Place(study=self._study, ticket=ticket)
        await self._hub().tell(pb.Reply(place=place, standing=pb.Standing(reason=reason, done=done)))
