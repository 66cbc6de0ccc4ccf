"""Sends the registry each diagnosis and each rollout observation, in batches, off the request's path."""

import asyncio
import time
from pathlib import Path

import structlog
from google.protobuf.message import DecodeError

from wardround.errors import NotFoundError, WardroundError
from wardround.files import write_atomically
from wardround.rpc.registry import Registry
from wardround.rpc.v1 import registry_pb2 as pb
from wardround_inference.answer import Answer, made_at, new_id
from wardround_inference.catalog import Route

log = structlog.get_logger()
INTERVAL = 0.5
BATCH = 5000
SPOOL_FILES = 50_000
"""While the registry is away, a batch goes to disk every few seconds: this is over a day of them."""
_KINDS = {"ok": pb.Answer.OK, "abstained": pb.Answer.ABSTAINED, "error": pb.Answer.FAILED}


class Records:
    def __init__(self, registry: Registry, spool: Path) -> None:
        self._registry, self._spool = registry, spool
        spool.mkdir(exist_ok=True)
        self._spooled = sorted(spool.glob("*.v1"))
        self._batches = [pb.Records()]
        self._sending = asyncio.Lock()

    def diagnosed(self, answer: Answer) -> None:
        version = answer.version
        self._batch().diagnoses.add(
            id=answer.id,
            version={"model": version.model, "version": version.number, "digest": version.digest},
            answer=_summary(answer),
            score=answer.verdict()[1],
            at=time.time(),
        )

    def observed(self, route: Route, given: Answer, other: Answer | None) -> None:
        """`given` went to the caller."""
        canary = given.version is route.candidate
        stable, candidate = (other, given) if canary else (given, other)
        self._batch().observations.add(
            id=given.id,
            model=route.stable.model,
            rollout=route.rollout,
            stage=route.stage,
            stable=stable and _summary(stable),
            candidate=candidate and _summary(candidate),
            canary=canary,
        )

    async def outcome(self, diagnosis: str, labels: list[str], models: list[str]) -> None:
        """`models` are those that the caller may report on; empty for all."""
        if (made := made_at(diagnosis)) is None:
            raise NotFoundError("no diagnosis has that id, which is 26 capital letters and digits")
        await self.flush()
        while True:
            try:
                await asyncio.to_thread(self._registry.record_outcome, diagnosis, labels, models)
                return
            except NotFoundError:
                # The replica that made it may not have sent its batch yet.
                if abs(time.time() - made) > 6 * INTERVAL:
                    raise
                await asyncio.sleep(INTERVAL / 2)

    async def keep_sending(self) -> None:
        while True:
            await asyncio.sleep(INTERVAL)
            await asyncio.shield(self.flush())

    async def flush(self) -> None:
        async with self._sending:
            batches, self._batches = [batch for batch in self._batches if batch.ListFields()], [pb.Records()]
            if batches or self._spooled:
                await asyncio.to_thread(self._send, batches)

    def _batch(self) -> pb.Records:
        if len(self._batches[-1].diagnoses) + len(self._batches[-1].observations) >= BATCH:
            self._batches.append(pb.Records())
        return self._batches[-1]

    def _send(self, batches: list[pb.Records]) -> None:
        try:
            while batches:
                self._registry.call("Record", batches[0], 10)
                batches.pop(0)
            for path in self._spooled[:20]:
                self._resend(path)
                self._spooled.remove(path)
        except WardroundError:
            for batch in batches:
                self._keep(batch)

    def _resend(self, path: Path) -> None:
        try:
            self._registry.call("Record", pb.Records.FromString(path.read_bytes()), 10)
            path.unlink()
        except FileNotFoundError:
            pass  # another replica on this home sent it
        except (OSError, DecodeError) as error:
            log.error("spooled records cannot be read", file=path.name, cause=str(error))

    def _keep(self, batch: pb.Records) -> None:
        path = self._spool / f"{new_id()}.v1"
        try:
            if len(self._spooled) >= SPOOL_FILES:
                raise OSError("the spool is full")
            write_atomically(path, batch.SerializeToString())
            self._spooled.append(path)
        except OSError as error:
            log.error("diagnoses were not recorded", count=len(batch.diagnoses), cause=str(error))


def _summary(answer: Answer) -> pb.Answer:
    return pb.Answer(kind=_KINDS[answer.status], labels=answer.labels, seconds=answer.seconds)
