"""The one handler behind every protocol: admit a call, choose a version, score its cases, and keep the record."""

import asyncio
import re
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any

import structlog

from wardround.errors import InputError, RefusedError, TooLargeError, WardroundError
from wardround.web.problems import OverloadedError
from wardround_inference import limits
from wardround_inference.answer import Answer, new_id
from wardround_inference.catalog import Catalog, Route, Version, describe
from wardround_inference.deferred import Deferred
from wardround_inference.keys import ANYONE, Grant, Keys
from wardround_inference.metrics import Metrics
from wardround_inference.pool import Job, Pool
from wardround_inference.records import Records
from wardround_inference.wire import Order

if TYPE_CHECKING:
    from wardround.arrays import Array

log = structlog.get_logger()
_REQUEST_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")
ROWS_PER_JOB = 64
CALLER_GONE = 499


class InternalError(WardroundError):
    """A fault of the service or of a network, not of the caller."""

    http_status = 500
    grpc_code = "INTERNAL"


@dataclass(slots=True)
class Call:
    """One request, whatever its protocol."""

    protocol: str
    id: str
    routing_key: str = ""
    grant: Grant = ANYONE
    route: Route | None = None
    version: Version | None = None
    routed: bool = False
    """The service chose the version, not the caller."""
    held: int = 0
    began: float = field(default_factory=perf_counter)

    def __post_init__(self) -> None:
        if not _REQUEST_ID.fullmatch(self.id):
            self.id = new_id()


@dataclass(frozen=True, slots=True)
class Cases:
    """Encoded files, pixel arrays or rows. With `original`, tensors that go to an imported network as is."""

    items: Sequence["bytes | Array | dict[str, Any]"]
    original: bool = False


class Handler:
    def __init__(self, pool: Pool, keys: Keys, access_log: bool = True) -> None:
        self.pool, self.keys, self.access_log = pool, keys, access_log
        self.catalog = Catalog()
        self.later = Deferred()
        self.metrics = Metrics(self.catalog, pool)
        self.records: Records | None = None
        self.draining = False
        self._held = 0
        self._log = log.bind()

    @property
    def ready(self) -> bool:
        catalog = self.catalog
        return catalog.ready and not self.draining and (bool(catalog.routes) or not catalog.pending)

    def check_room(self) -> None:
        if self.pool.full:
            raise OverloadedError("the queue is full; try again shortly")

    def hold(self, call: Call, size: int) -> None:
        """Counts bytes that stay in memory until the call finishes."""
        call.held += size
        self._held += size
        if self._held > limits.HELD_BYTES:
            raise OverloadedError("too many large requests are under way; try again shortly")

    def route(self, call: Call, model: str) -> Route:
        call.grant.check(model)
        return self.catalog.route(model, call.grant.models)

    def choose(self, call: Call, model: str, version: str = "") -> Version:
        """Nothing may be awaited between this and `diagnose`, or the version could be unloaded meanwhile."""
        call.route, call.routed = self.route(call, model), not version
        call.version = call.route.named(version) if version else call.route.pick(call.routing_key)
        return call.version

    def models(self, call: Call) -> list[dict[str, Any]]:
        routes = sorted(self.catalog.routes.items())
        return [describe(route, route.stable) for name, route in routes if call.grant.allows(name)]

    async def diagnose(self, call: Call, cases: Cases, explain: bool = False) -> list[Answer]:
        """An answer for each case, which may be that case's error. `call.version` says who answered."""
        route, version = call.route, call.version
        assert route
        assert version
        limits.check_batch(len(cases.items), version.batch_limit)
        if explain and version.takes_images and not version.has_maps:
            raise RefusedError(f"version {version.number} of {version.model} has no heat maps")
        self.check_room()
        self.later.add(self.metrics.time, version, call.protocol, {"receive": perf_counter() - call.began})
        answers = first = await self._score(call, version, cases, explain)
        if call.routed and route.candidate:
            if version is route.candidate and any(_failed(answer) for answer in answers):
                # A canary's fault counts against it, and the caller gets the stable version's answer.
                call.version = self.choose(call, version.model, "stable")
                answers = await self._score(call, call.version, cases, explain)
            self._compare(route, cases, first)
        self.later.add(self._note_answers, call, answers)
        return answers

    async def diagnose_all(self, call: Call, cases: Cases, explain: bool = False) -> list[Answer]:
        """For a protocol that has no place for one case's error."""
        answers = await self.diagnose(call, cases, explain)
        for index, answer in enumerate(answers):
            if error := answer.score.get("error"):
                kind = {413: TooLargeError, 500: InternalError}.get(error[0], InputError)
                raise kind(f"case {index + 1}: {error[1]}" if len(answers) > 1 else error[1])
        return answers

    async def record_outcome(self, call: Call, diagnosis: str, labels: list[str]) -> None:
        if self.records is None:
            raise RefusedError("outcomes are kept by a registry, and this service runs on bundle files alone")
        self.later.run()
        await self.records.outcome(diagnosis, labels, sorted(call.grant.models))

    def finish(self, call: Call, status: int) -> None:
        self._held -= call.held
        self.later.add(self._note_request, call, status, perf_counter() - call.began)

    def _note_answers(self, call: Call, answers: list[Answer]) -> None:
        for answer in answers:
            self.metrics.series(self.metrics.cases, answer.version, call.protocol, answer.status).inc()
            if answer.status != "error":
                answer.version.drift.add(answer.score)
                if self.records:
                    self.records.diagnosed(answer)

    def _note_request(self, call: Call, status: int, seconds: float) -> None:
        """Error messages can quote a patient's values, so the log has only their status."""
        version = call.version
        self.metrics.series(self.metrics.requests, version, call.protocol, status).inc()
        if status < 300 and call.held:
            self.metrics.time(version, call.protocol, {"total": seconds})
        # Overload and rate limits are only counted: logging them would add to the load.
        if self.access_log and status not in (429, 503):
            self._log.info(
                "request",
                request_id=call.id,
                protocol=call.protocol,
                model=version and version.model,
                version=version and version.number,
                key=call.grant.name or None,
                status=status,
                ms=round(seconds * 1000, 2),
            )

    async def _score(self, call: Call, version: Version, cases: Cases, explain: bool) -> list[Answer]:
        jobs = _jobs(version, cases, explain)
        # A rollout compares its two versions' times, so both must then run alike.
        compared = bool(call.route and call.route.candidate)
        jobs[0][0].order["alone"] = len(jobs) == 1 and self.pool.idle and not compared
        for job, _ in jobs:
            job.together = version.together if job.order["kind"] == "file" and not compared else 1
            self.pool.submit(job)
        answers: list[Answer] = []
        try:
            for job, count in jobs:
                reply = await job.reply
                answers += _answers(version, reply, count)
                if "at" in reply:
                    log.error("a job failed", request_id=call.id, cause=reply["error"][1], at=reply["at"])
                stages = {stage: reply[stage] for stage in ("decode", "network") if stage in reply}
                self.later.add(self.metrics.time, version, call.protocol, {"queue": job.started - job.queued, **stages})
        finally:
            for job, _ in jobs:
                job.reply.cancel()
        return answers

    def _compare(self, route: Route, cases: Cases, answers: list[Answer]) -> None:
        """Has the rollout's other version score the same cases, when there is time to spare."""
        records, now = self.records, self.catalog.routes.get(route.stable.model)
        if records is None or now is None or route.candidate is None or now.rollout != route.rollout:
            return
        other = route.stable if answers[0].version is route.candidate else route.candidate

        def observe(given: list[Answer], done: asyncio.Future[dict[str, Any]] | None) -> None:
            others = (
                _answers(other, done.result(), len(given)) if done and not done.cancelled() else [None] * len(given)
            )
            for answer, second in zip(given, others, strict=True):
                if (second or answer.version is route.candidate) and (answer.status != "error" or _failed(answer)):
                    records.observed(route, answer, second)

        comparable = now.candidate is route.candidate and other.takes_images == answers[0].version.takes_images
        start = 0
        for job, count in _jobs(other, cases, False):
            given, start = answers[start : start + count], start + count
            job.spare = True
            if comparable and self.pool.has_spare_room(job):
                self.pool.submit(job).add_done_callback(partial(observe, given))
            else:
                observe(given, None)


def internal(call: Call, error: Exception) -> InternalError:
    """Logs where a fault happened, but not its message, which may quote the input."""
    at = traceback.format_tb(error.__traceback__)
    log.error("internal error", request_id=call.id, kind=type(error).__name__, at=at)
    return InternalError(f"internal error; the log has it under {call.id}")


def _failed(answer: Answer) -> bool:
    return answer.score.get("error", (0,))[0] >= 500


def _answers(version: Version, reply: dict[str, Any], count: int) -> list[Answer]:
    scores = reply.get("scores") or [{"error": reply["error"]}] * count
    return [Answer(new_id(), version, score, reply.get("network", 0) / count) for score in scores]


def _jobs(version: Version, cases: Cases, explain: bool) -> list[tuple[Job, int]]:
    """Each job, and how many cases it holds. Images spread over the threads; rows are too cheap to send one by one."""
    items: Any = cases.items
    order: Order = {"digest": version.digest, "kind": "file", "explain": explain}
    if isinstance(items[0], bytes):
        return [(Job(order, file), 1) for file in items]
    if isinstance(items[0], dict):
        groups = [items[start : start + ROWS_PER_JOB] for start in range(0, len(items), ROWS_PER_JOB)]
        return [(Job({**order, "kind": "rows", "rows": rows}, b""), len(rows)) for rows in groups]
    order["kind"] = "tensors" if cases.original else "pixels"
    arrays = [array[None] for array in items] if cases.original else items
    return [(Job({**order, "shape": one.shape, "dtype": one.dtype.str}, one.tobytes()), 1) for one in arrays]
