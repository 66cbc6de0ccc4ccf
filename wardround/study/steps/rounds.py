"""Train by rounds: the hub's side. It checkpoints after each, and can stop early and keep the best."""

import asyncio
from dataclasses import dataclass

import numpy as np

from wardround.arrays import Array, Arrays
from wardround.errors import StudyError
from wardround.evaluation.histograms import mean_auc
from wardround.federation.task import Cohort, Progress, Slot, Task
from wardround.learning.blueprint import STATISTICS, WEIGHTS
from wardround.study.schema import Study
from wardround.study.steps.describe import Summary
from wardround.study.steps.local_round import CONTROL, Round, learning_rate
from wardround.study.steps.step import histogram_slot, statistic

CURVE, BEST, STRATEGY = "curve", "best/", "strategy/"
"""The checkpoint's keys. The curve has a row for each round: its training loss, and the validation AUC after it."""
PLATEAU_ROUNDS = 2
BEGIN, END = 0.04, 0.82


@dataclass(frozen=True)
class Rounds:
    study: Study
    summary: Summary
    sites: Cohort

    async def run(self, checkpoint: Arrays) -> Arrays:
        """The final weights and statistics, and the curve."""
        training = self.study.training
        state = {CURVE: np.zeros((0, 2)), **checkpoint}
        if training.strategy.corrects_drift:
            state.setdefault(CONTROL, np.zeros_like(state[WEIGHTS]))
        while (index := len(state[CURVE])) < training.rounds and stale(state[CURVE]) < (training.patience or np.inf):
            span = (END - BEGIN) / training.rounds
            stage = f"training, round {index + 1} of {training.rounds}"
            self.sites.report(Progress(stage, BEGIN + index * span, _latest(state[CURVE]), span))
            state = await self._round(state)
            await self.sites.save(state)
        if not self.study.privacy:
            task = self._task("validate", state, {"histogram": histogram_slot(self.study)})
            state = self._scored(state, (await self.sites.sum(task)).arrays)
        kept = {name: state.get(BEST + name, state[name]) for name in (WEIGHTS, STATISTICS)}
        return {**kept, CURVE: state[CURVE]}

    def _task(self, kind: str, state: Arrays, slots: dict[str, Slot]) -> Task:
        training, index = self.study.training, len(state[CURVE])
        plateaus = sum(stale(state[CURVE][: end + 1]) % (PLATEAU_ROUNDS + 1) == PLATEAU_ROUNDS for end in range(index))
        settings = Round(
            intake=self.summary.intake,
            index=index,
            whole=self.summary.cases[0] if training.strategy.weighting == "samples" else len(self.sites.sites),
            slowed=0.5**plateaus if training.schedule == "plateau" else 1,
        )
        inputs = {name: state[name] for name in (WEIGHTS, STATISTICS, CONTROL) if name in state}
        step = f"train/{index}" if kind == "train" else kind
        return Task(step, kind, slots, settings.model_dump_json(), inputs, round=True, sampled=kind == "train")

    async def _round(self, state: Arrays) -> dict[str, Array]:
        strategy = self.study.training.strategy
        total = await (self._private_change(state) if self.study.privacy else self._change(state))
        if (share := float(total["share"][0])) <= 0:
            raise StudyError("no site that took part in this round has a training case")
        after = self._scored(state, total)
        own = {name.removeprefix(STRATEGY): value for name, value in state.items() if name.startswith(STRATEGY)}
        after[WEIGHTS], own_after = await asyncio.to_thread(strategy.step, state[WEIGHTS], total[WEIGHTS] / share, own)
        after[STATISTICS] = (state[STATISTICS] + total.get(STATISTICS, 0) / share).astype(np.float32)
        if CONTROL in total:
            after[CONTROL] = state[CONTROL] + total[CONTROL]
        after[CURVE] = np.vstack([after[CURVE], [total["loss"][0] / share, np.nan]])
        return after | {STRATEGY + name: value for name, value in own_after.items()}

    async def _change(self, state: Arrays) -> Arrays:
        """The sum of the sites' changes, each already weighted by its share."""
        strategy, change = self.study.training.strategy, Slot(state[WEIGHTS].shape, bits=32, scale=22)
        slots = {WEIGHTS: change, STATISTICS: statistic(len(state[STATISTICS])), "share": Slot((1,), scale=40)}
        slots |= {"loss": statistic(1), "histogram": histogram_slot(self.study)}
        task = self._task("train", state, slots | ({CONTROL: change} if strategy.corrects_drift else {}))
        if not strategy.alone:
            return (await self.sites.sum(task)).arrays
        # What a site claims as its share is no more to be trusted than its change.
        answers = [a for site, a in sorted((await self.sites.each(task)).items()) if site != self.study.hold_out]
        middles = {name: strategy.middle(np.stack([answer[name] for answer in answers])) for name in slots}
        counts = sum(answer["histogram"] for answer in answers)
        return middles | {"share": np.array([1 / len(self.sites.sites)]), "histogram": np.asarray(counts)}

    async def _private_change(self, state: Arrays) -> Arrays:
        """One step down the noisy sum of every patient's clipped gradient."""
        training = self.study.training
        total = await self.sites.sum(self._task("train", state, {"gradient": statistic(len(state[WEIGHTS]))}))
        rate = learning_rate(training, (len(state[CURVE]) + 0.5) / training.rounds)
        change = (total.arrays["gradient"] * (-rate / self.summary.patients[0])).astype(np.float32)
        share = len(total.sites) / len(self.sites.sites)
        return {WEIGHTS: change, "share": np.array([share]), "loss": np.array([np.nan])}

    def _scored(self, state: Arrays, total: Arrays) -> dict[str, Array]:
        """Sites score the weights that they are sent, so a round's validation AUC comes with the next round's sum."""
        after = {**state, CURVE: state[CURVE].copy()}
        if len(after[CURVE]) and "histogram" in total and (area := mean_auc(total["histogram"])) is not None:
            after[CURVE][-1, 1] = area
            if self.study.training.patience and not stale(after[CURVE]):
                after |= {BEST + name: state[name] for name in (WEIGHTS, STATISTICS)}
        return after


def stale(curve: Array) -> int:
    """How many rounds have been scored since the best."""
    areas = curve[:, 1][np.isfinite(curve[:, 1])]
    return len(areas) - 1 - int(areas.argmax()) if len(areas) else 0


def _latest(curve: Array) -> dict[str, float]:
    known = {name: column[np.isfinite(column)] for name, column in zip(("loss", "auc"), curve.T, strict=True)}
    return {name: float(column[-1]) for name, column in known.items() if len(column)}
