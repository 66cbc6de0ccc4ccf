"""A site's side of a study. It answers only the steps in the study's plan, and under privacy it adds the noise."""

import math
import resource
import sys
import time
from pathlib import Path

from wardround.arrays import Arrays
from wardround.errors import ForbiddenError
from wardround.federation.privacy import gaussian, noise_sigma
from wardround.federation.task import Contribution, Task
from wardround.intake.cases import Dataset
from wardround.study.holdings import Advance, Holdings
from wardround.study.plan import plan
from wardround.study.schema import Study
from wardround.study.steps import calibrate, closed_form, describe, guard, local_round, prepare, ranges, scoring

KINDS = {
    "describe": describe.KIND,
    "prepare": prepare.KIND,
    "head": closed_form.KIND,
    "train": local_round.TRAIN,
    "validate": local_round.VALIDATE,
    "ranges": ranges.KIND,
    "scores": calibrate.KIND,
    "moments": guard.MOMENTS,
    "distances": guard.DISTANCES,
    "evaluate": scoring.KIND,
}


class StudyWork:
    def __init__(self, study: Study, dataset: Dataset, salt: bytes, folder: Path, site: str = "") -> None:
        self._study, self._plan = study, plan(study)
        self._held = Holdings(study, dataset, salt, folder, site)

    def compute(self, task: Task, state: Arrays, advance: Advance) -> Contribution:
        release, name = self._plan.get(task.step), task.step.partition("/")[0]
        if release is None or (task.kind, task.round, task.alone) != (name, release.round, release.alone):
            raise ForbiddenError(f"the approved study has no such step as {task.step!r}")
        kind, privacy = KINDS[name], self._study.privacy
        bounds = kind.sensitivity(self._study)
        if privacy and not set(task.slots) <= set(bounds):
            raise ForbiddenError(f"the step {task.step!r} asks for more than the study's privacy allows")
        began, spent = time.monotonic(), time.process_time()
        answer = kind.answer(self._held, task, state, advance)
        sent = sum(math.prod(slot.shape) * slot.bits // 8 for slot in task.slots.values())
        self._held.usage += time.monotonic() - began, time.process_time() - spent, 0, sent
        self._held.usage[2] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
            1 if sys.platform == "darwin" else 1024
        )
        if missing := set(task.slots) - set(answer.arrays):
            raise ForbiddenError(f"the step {task.step!r} has no such sum as {min(missing)!r}")
        arrays = {name: answer.arrays[name] for name in task.slots}
        for name in arrays:
            if privacy and bounds[name]:
                sigma = bounds[name] * noise_sigma(privacy.epsilon, privacy.delta, release.share / len(arrays))
                arrays[name] = arrays[name] + sigma * gaussian(arrays[name].shape)
        return Contribution(arrays, answer.state)
