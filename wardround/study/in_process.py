"""A cohort whose sites are objects in this process, for data that is already in one place, as in an import."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from wardround.arrays import Arrays
from wardround.federation.task import Progress, Task, Total, Work


class InProcess:
    def __init__(self, works: Mapping[str, Work], watch: Callable[[Progress], None] = lambda _: None) -> None:
        self._works, self._watch = works, watch
        self._states: dict[str, Arrays] = {site: {} for site in works}
        self._checkpoint: Arrays | None = None
        self._progress = Progress("starting", 0)

    @property
    def sites(self) -> Sequence[str]:
        return tuple(self._works)

    async def sum(self, task: Task) -> Total:
        answers = self._ask(task).values()
        return Total(
            {name: np.sum([answer[name] for answer in answers], axis=0) for name in task.slots}, tuple(self._works)
        )

    async def each(self, task: Task) -> Mapping[str, Arrays]:
        return self._ask(replace(task, alone=True))

    async def save(self, checkpoint: Arrays) -> None:
        self._checkpoint = checkpoint

    async def load(self) -> Arrays | None:
        return self._checkpoint

    def report(self, progress: Progress) -> None:
        self._progress = progress
        self._watch(progress)

    def _ask(self, task: Task) -> dict[str, Arrays]:
        answers: dict[str, Arrays] = {}
        for site, work in self._works.items():
            given = work.compute(task, self._states[site], self._advance)
            self._states[site] = self._states[site] if given.state is None else given.state
            answers[site] = {
                name: given.arrays[name].astype(f"float{slot.bits}").reshape(slot.shape)
                for name, slot in task.slots.items()
            }
        return answers

    def _advance(self, share: float) -> None:
        self._watch(replace(self._progress, done=self._progress.done + share * self._progress.span))
