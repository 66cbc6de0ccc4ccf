"""The queue of jobs, and the worker processes that empty it. A worker that dies is replaced, and its jobs run again."""

import asyncio
import socket
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any

import structlog
from pydantic_core import from_json

from wardround.errors import BundleError
from wardround_inference import limits
from wardround_inference.launch import Child, launch
from wardround_inference.wire import LENGTHS, Order, frame

log = structlog.get_logger()
LOST = (OSError, asyncio.IncompleteReadError)
"""How a worker's death shows on its sockets."""


@dataclass(slots=True, eq=False)
class Job:
    order: Order
    payload: bytes
    reply: asyncio.Future[dict[str, Any]] = field(default_factory=asyncio.Future)
    """Cancelling it drops the job, unless a worker has it already."""
    queued: float = field(default_factory=perf_counter)
    started: float = 0
    spare: bool = False
    """Shadow work, which runs only when no caller waits."""
    together: int = 1
    """How many jobs with this very order may run as one."""

    def settle(self, reply: dict[str, Any]) -> None:
        if not self.reply.done():
            self.reply.set_result(reply)


class _Line:
    """One socket to a worker, which carries one order at a time."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    @classmethod
    async def open(cls, end: socket.socket) -> "_Line":
        return cls(*await asyncio.open_unix_connection(sock=end))

    async def ask(self, order: object, *payloads: bytes) -> dict[str, Any]:
        if self.writer.is_closing():
            raise ConnectionResetError
        self.writer.writelines((frame(order, sum(map(len, payloads))), *payloads))
        size, _ = LENGTHS.unpack(await self.reader.readexactly(LENGTHS.size))
        reply: dict[str, Any] = from_json(await self.reader.readexactly(size))
        return reply


class Pool:
    def __init__(self, children: list[Child], runtime: str, queue: int | None = None) -> None:
        self.threads = sum(len(child.lanes) for child in children)
        self.capacity = queue or limits.QUEUE_PER_THREAD * self.threads
        self.runtime, self.restarts = runtime, 0
        self.loaded: dict[str, dict[str, str]] = {}
        self.workers = [_Worker(self, child) for child in children]
        self._waiting: deque[Job] = deque()
        self._spare: deque[Job] = deque()
        self._idle: deque[asyncio.Future[None]] = deque()
        self._unfinished: Counter[str] = Counter()
        self._spare_running = 0
        self.tasks = [asyncio.create_task(worker.keep_alive()) for worker in self.workers]

    @property
    def depth(self) -> int:
        return len(self._waiting)

    @property
    def idle(self) -> bool:
        return not self._unfinished.total()

    @property
    def full(self) -> bool:
        return len(self._waiting) >= self.capacity

    def has_spare_room(self, job: Job) -> bool:
        return len(self._spare) < 64 and sum(len(one.payload) for one in (*self._spare, job)) <= limits.SPARE_BYTES

    def submit(self, job: Job) -> asyncio.Future[dict[str, Any]]:
        (self._spare if job.spare else self._waiting).append(job)
        self._unfinished[job.order["digest"]] += 1
        job.reply.add_done_callback(lambda _: self._finished(job))
        self._wake()
        return job.reply

    async def load(self, digest: str, path: Path) -> dict[str, Any]:
        """Loads and warms a bundle in every worker, beside the threads that are answering."""
        order = {"digest": digest, "path": str(path), "runtime": self.runtime}
        self.loaded[digest] = order
        replies = await asyncio.gather(*(worker.manage(order) for worker in self.workers))
        if failed := [reply["error"][1] for reply in replies if "error" in reply]:
            await self.unload(digest)
            raise BundleError(failed[0])
        return replies[0]

    async def unload(self, digest: str) -> None:
        """Waits for the callers who were promised this version."""
        for job in self._spare:
            if job.order["digest"] == digest:
                job.reply.cancel()
        while self._unfinished[digest]:
            await asyncio.sleep(0.02)
        self._unfinished.pop(digest, None)
        self.loaded.pop(digest, None)
        await asyncio.gather(*(worker.manage({"digest": digest}) for worker in self.workers))

    async def close(self) -> None:
        for task in self.tasks:
            task.cancel()
        await asyncio.wait(self.tasks)

    async def take(self) -> list[Job]:
        while True:
            # Shadow work never has more than half the threads, so a caller who arrives now finds one free.
            spare = self._spare if self._spare_running < max(1, self.threads // 2) else None
            if queue := self._waiting or spare:
                job = queue.popleft()
                if not job.reply.done():
                    job.started = perf_counter()
                    self._spare_running += job.spare
                    return [job, *self._company(job)]
            else:
                self._idle.append(asyncio.Future())
                try:
                    await self._idle[-1]
                except asyncio.CancelledError:
                    self._wake()
                    raise

    def _company(self, first: Job) -> Iterator[Job]:
        """This thread's share of the like jobs that are already waiting. Nobody waits for a batch to fill."""
        room = limits.TOGETHER_BYTES - len(first.payload)
        for _ in range(min(first.together - 1, len(self._waiting) // self.threads)):
            job = self._waiting[0]
            if (job.order, job.together) != (first.order, first.together) or (room := room - len(job.payload)) < 0:
                return
            job.started = first.started
            yield self._waiting.popleft()

    def _finished(self, job: Job) -> None:
        self._unfinished[job.order["digest"]] -= 1
        if not job.started:
            with suppress(ValueError):  # a thread has just passed over it
                (self._spare if job.spare else self._waiting).remove(job)
        if job.spare and job.started:
            self._spare_running -= 1
            self._wake()

    def _wake(self) -> None:
        # The thread that rested last has the warmest cache.
        while self._idle and (self._waiting or self._spare):
            if not (idle := self._idle.pop()).done():
                return idle.set_result(None)


class _Worker:
    def __init__(self, pool: Pool, child: Child) -> None:
        self.pool, self.child = pool, child
        self._control: asyncio.Future[_Line] = asyncio.Future()
        self._managing = asyncio.Lock()
        self._held: dict[_Line, list[Job]] = {}
        self._suspects: list[Job] = []

    async def manage(self, order: dict[str, str]) -> dict[str, Any]:
        async with self._managing:
            line = await asyncio.shield(self._control)
            try:
                return await line.ask(order)
            except LOST:
                if "path" in order:
                    self.pool.loaded.pop(order["digest"], None)
                return {"error": (500, "the worker died while it loaded the network")}

    async def keep_alive(self) -> None:
        while True:
            lines = [await _Line.open(end) for end in (self.child.control, *self.child.lanes)]
            try:
                await self._run(lines[0], lines[1:])
            except* LOST:
                self._suspects += [job for jobs in self._held.values() for job in jobs]
                self._held.clear()
            finally:
                self.child.process.kill()
                status = self.child.process.wait()
                for line in lines:
                    line.writer.close()
            log.error("worker died; starting another", status=status, jobs=len(self._suspects))
            if self._control.done():
                self._control = asyncio.Future()
            elif not self._suspects:
                await asyncio.sleep(1)
            self.pool.restarts += 1
            self.child = launch(len(self.child.lanes))

    async def _run(self, control: _Line, lanes: list[_Line]) -> None:
        if self.pool.restarts:
            for order in list(self.pool.loaded.values()):
                if "error" in (reply := await control.ask(order)):
                    log.error("a version did not load again", digest=order["digest"], cause=reply["error"][1])
        self._control.set_result(control)
        async with asyncio.TaskGroup() as group:
            group.create_task(self._watch())
            await self._clear_suspects(lanes[0])
            for lane in lanes:
                group.create_task(self._work(lane))

    async def _clear_suspects(self, lane: _Line) -> None:
        """Runs the jobs that a dead worker held, one at a time. One that kills it again, alone, is the cause."""
        while self._suspects:
            job = self._suspects.pop()
            if job.reply.done():
                continue
            reply = {"error": (400, "the input crashed its decoder, or needs more memory or time than there is")}
            try:
                reply = await asyncio.wait_for(lane.ask(job.order, job.payload), limits.JOB_SECONDS)
            finally:
                job.settle(reply)

    async def _work(self, lane: _Line) -> None:
        while True:
            self._held[lane] = await self.pool.take()
            await _do(lane, self._held[lane])
            del self._held[lane]

    async def _watch(self) -> None:
        """Notices a worker that died while idle, or that is stuck."""
        while self.child.process.poll() is None:
            await asyncio.sleep(0.2)
            for first, *company in self._held.values():
                if perf_counter() - first.started > limits.JOB_SECONDS:
                    if not company:
                        first.settle({"error": (400, f"the input took over {limits.JOB_SECONDS} s to read")})
                    raise TimeoutError
        raise ConnectionResetError


async def _do(lane: _Line, jobs: list[Job]) -> None:
    """Runs the jobs as one. If that fails, each runs alone, so that only the one at fault gets the error."""
    if len(jobs) > 1:
        payloads = [job.payload for job in jobs]
        reply = await lane.ask({**jobs[0].order, "sizes": list(map(len, payloads))}, *payloads)
        if "scores" in reply:
            shares = {stage: reply[stage] / len(jobs) for stage in ("decode", "network")}
            for job, score in zip(jobs, reply["scores"], strict=True):
                job.settle({"scores": [score], **shares})
    for job in jobs:
        if not job.reply.done():
            job.settle(await lane.ask(job.order, job.payload))
