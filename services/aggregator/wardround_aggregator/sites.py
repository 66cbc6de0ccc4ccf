"""The `Cohort` that a study sees: sums that are stored and replayed, and checkpoints."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import structlog

from wardround.arrays import Array, Arrays
from wardround.federation.charter import Step
from wardround.federation.task import Progress, Task, Total
from wardround_aggregator import metrics
from wardround_aggregator.floor import Floor
from wardround_aggregator.opening import Opening
from wardround_aggregator.record import EARLY, LATE, ROUND, Record

log = structlog.get_logger()


class Sites:
    def __init__(self, floor: Floor, record: Record, report: Callable[[Progress], None]) -> None:
        self._floor, self._record, self._report = floor, record, report
        self._turn = asyncio.Lock()
        self._training = record.has_checkpoint()
        self._unsaved: tuple[str, Total] | None = None

    @property
    def sites(self) -> Sequence[str]:
        return tuple(self._floor.charter.members)

    async def sum(self, task: Task) -> Total:
        return await self._total(task, alone=False)

    async def each(self, task: Task) -> Mapping[str, Arrays]:
        total = await self._total(task, alone=True)
        parts: dict[str, dict[str, Array]] = {site: {} for site in total.sites}
        for path, array in total.arrays.items():
            site, _, name = path.partition("/")
            parts[site][name] = array
        return parts

    async def save(self, checkpoint: Arrays) -> None:
        async with self._turn:
            self._unsaved = None
            await asyncio.to_thread(self._record.save_checkpoint, checkpoint)

    async def load(self) -> Arrays | None:
        return await asyncio.to_thread(self._record.checkpoint)

    def report(self, progress: Progress) -> None:
        self._report(progress)

    async def _total(self, task: Task, alone: bool) -> Total:
        async with self._turn:
            # Sites keep one contribution, so the last total must be on disk before they are asked for another.
            # A round's total is not written sooner, because a checkpoint usually makes it needless.
            if self._unsaved:
                await asyncio.to_thread(self._record.save_total, ROUND, *self._unsaved)
                self._unsaved = None
            self._training |= task.round
            if total := await asyncio.to_thread(self._record.total, task.step):
                return total
            # Masks cancel only if every site got the same bytes, on either side of a crash. A round's follow from the
            # checkpoint, but a network that is built or exported again may be laid out differently.
            inputs = task.inputs
            if inputs and not (task.round and self._record.has_checkpoint()):
                inputs = await asyncio.to_thread(self._record.first_inputs, task.step, inputs)
            total = await self._ask(self._floor.charter.step(replace(task, alone=alone)), inputs)
            if task.round:
                self._unsaved = task.step, total
            else:
                # "prepare" hands the sites something that they keep, so a study that continues this one repeats it.
                period = LATE if self._training or task.kind == "prepare" else EARLY
                await asyncio.to_thread(self._record.save_total, period, task.step, total)
            return total

    async def _ask(self, step: Step, inputs: Arrays) -> Total:
        floor = self._floor
        settled = floor.closing.survivors if floor.closing.step == step.name else ()
        opening = Opening(step, floor.digest, inputs, self._record.folder, settled)
        try:
            await floor.collect(opening)
            total = await asyncio.to_thread(opening.total)
        finally:
            floor.opening = None
            opening.discard()
        seconds = time.monotonic() - opening.opened
        metrics.STEP_SECONDS.labels(floor.charter.study.name, step.kind).observe(seconds)
        for site in {*step.sites} - {*total.sites}:
            metrics.DROPOUTS.labels(site).inc()
        log.info("summed", study=floor.charter.id, step=step.name, sites=total.sites, seconds=round(seconds, 3))
        return total
