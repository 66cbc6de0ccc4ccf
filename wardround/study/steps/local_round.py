"""A site's side of a training round: score the weights that came, train on from them, and give the change."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from wardround.arrays import Array, Arrays
from wardround.evaluation.histograms import log_odds
from wardround.federation.task import Contribution, Task
from wardround.learning.blueprint import STATISTICS, WEIGHTS, Blueprint
from wardround.study.holdings import Advance, Holdings
from wardround.study.recipe import Training
from wardround.study.steps.step import Kind, Settings, score_bins

if TYPE_CHECKING:
    from wardround.learning.fit import Batch, Fitter

CONTROL = "control"
WARM_UP = 0.15
CURVE_CASES = 96
"""Where validation decides nothing during training, this many pictures a site are enough to draw its curve."""


class Round(Settings):
    index: int = Field(ge=0)
    whole: float = Field(gt=0)
    """What the sites' sizes add up to: training cases or, under equal weighting, sites."""
    slowed: float = 1


def learning_rate(training: Training, progress: float) -> float:
    if training.schedule != "cosine":
        return training.learning_rate
    cooled = max(progress - WARM_UP, 0) / (1 - WARM_UP)
    return training.learning_rate * min(progress / WARM_UP, (1 + math.cos(math.pi * cooled)) / 2)


def _fitter(held: Holdings) -> "Fitter":
    from wardround.learning.fit import fitter

    return fitter(Blueprint.of(held.study), held.study.training)


def _validate(held: Holdings, task: Task, _state: Arrays, _advance: Advance) -> Contribution:
    study, intake = held.study, Round.model_validate_json(task.settings).intake
    decides = study.training.patience or study.training.schedule == "plateau" or intake.kind == "table"
    cases = held.parts["val"][: None if decides else CURVE_CASES]
    logits = _fitter(held).logits(task.inputs, (held.top_inputs(c, intake, "validation") for c in held.chunks(cases)))
    counts = score_bins(study).tally(log_odds(logits, study.labels), held.truth[cases], held.weights[cases])
    return Contribution({"histogram": counts})


def _train(held: Holdings, task: Task, state: Arrays, advance: Advance) -> Contribution:
    settings, study, start = Round.model_validate_json(task.settings), held.study, task.inputs
    cases, strategy = held.parts["train"], study.training.strategy
    if study.privacy:
        truth, weights = held.truth.astype(np.float32), held.weights.astype(np.float32)
        chunks = held.chunks(cases, advance)
        batches = ((held.top_inputs(c, settings.intake, settings.index), truth[c], weights[c]) for c in chunks)
        return Contribution({"gradient": _fitter(held).clipped_gradient(start, batches, study.privacy.clip)})
    arrays = dict(_validate(held, task, state, advance).arrays)
    own = state.get(CONTROL, 0)
    shift = start[CONTROL] - own if strategy.corrects_drift else None
    fitted = _fitter(held).fit(start, _batches(held, settings, advance), study.seed // 2 + 97 * settings.index, shift)
    share = (len(cases) if strategy.weighting == "samples" else min(len(cases), 1)) / settings.whole
    arrays |= {name: (fitted.arrays[name] - start[name]) * np.float32(share) for name in (WEIGHTS, STATISTICS)}
    arrays |= {"share": np.array([share]), "loss": np.array([share * fitted.loss])}
    if fitted.gradient is None:
        return Contribution(arrays)
    return Contribution(arrays | {CONTROL: (fitted.gradient - own) * share}, {CONTROL: fitted.gradient})


def _batches(held: Holdings, settings: Round, advance: Advance) -> Iterator["Batch"]:
    """This round's stretch of one endless stream of shuffled epochs."""
    from wardround.learning.fit import Batch

    study, cases = held.study, held.parts["train"]
    if not len(cases):
        return
    training, truth = study.training, held.truth[cases]
    size, balance = min(training.batch, len(cases)), _balance(truth, study.labels.exclusive)
    steps = max(1, round(training.epochs * len(cases) / size))
    first, offset = divmod(settings.index * steps * size, len(cases))

    def epoch(index: int) -> Array:
        random = np.random.default_rng([study.seed, index])
        if training.balance == "oversample":
            return random.choice(len(cases), len(cases), p=balance.sum(axis=1) / balance.sum())
        return random.permutation(len(cases))

    stream = np.concatenate([epoch(first + index) for index in range((offset + steps * size) // len(cases) + 1)])
    weights = balance if training.balance == "weights" else np.ones_like(balance)
    for step, picked in enumerate(stream[offset : offset + steps * size].reshape(steps, size)):
        rate = learning_rate(training, (settings.index + (step + 0.5) / steps) / training.rounds) * settings.slowed
        inputs = held.top_inputs(cases[picked], settings.intake, settings.index * steps + step)
        yield Batch(inputs, truth[picked].astype(np.float32), weights[picked].astype(np.float32), rate)
        advance((step + 1) / steps)


def _balance(truth: Array, exclusive: bool) -> Array:
    """Weights for each case and finding, under which this site's classes count alike."""
    prevalence = (truth.sum(axis=0) + 1) / (len(truth) + 2)
    weights: Array = np.where(truth, 0.5 / prevalence, 0.5 / (1 - prevalence))
    if exclusive:
        weights[:] = (truth / prevalence).mean(axis=1, keepdims=True)
    return weights


TRAIN = Kind(_train, lambda study: {"gradient": study.privacy.clip} if study.privacy else {})
VALIDATE = Kind(_validate)
